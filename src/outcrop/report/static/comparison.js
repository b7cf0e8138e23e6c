// Methods side by side.

sections.trials = (section, data) => () => {
  const chart = section.querySelector(".chart");
  const colour = colours(chart);
  const y = data.name.map((_, i) => i);
  const traces = Object.entries({ accuracy: "", precision: "/", recall: "." }).map(([name, shape], i) => ({
    type: "bar",
    orientation: "h",
    name,
    x: data[name],
    y,
    marker: { color: colour.groups[i], pattern: { shape, fillmode: "overlay", fgcolor: colour.paper, size: 6 } },
    text: data[name].map((value) => value?.toFixed(2) ?? ""),
    textposition: "outside",
    textfont: { size: 11 },
    constraintext: "none",
    hoverinfo: "skip",
  }));
  const ticktext = data.name.map((name) => name.match(/\S.{0,17}(?=\s|$)|\S+/g).map((line) => `${plain(line)} `).join("<br>"));
  chart.style.height = `${70 + 54 * y.length}px`;
  draw(chart, traces, {
    barmode: "group",
    xaxis: { range: [0, 1.16], tickvals: [0, 0.25, 0.5, 0.75, 1] },
    yaxis: { tickvals: y, ticktext, range: [y.length - 0.5, -0.5], showgrid: false },
  });
};

sections.files = (section) => {
  new Listing(section, {});
};
