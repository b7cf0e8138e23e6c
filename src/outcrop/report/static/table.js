// The charts of a whole table. A click on a listed row selects its finding.

const SYMBOLS = ["circle", "square", "triangle-up", "cross", "triangle-down", "x", "star", "hexagon"];

/** The listed rows, which come first in `x` and `y`. */
function listedTraces({ listed, x, y }, isFlagged, page, colour) {
  const trace = (name, marker, wanted) => {
    const kept = listed.map((_, i) => i).filter((i) => isFlagged(i) === wanted);
    return {
      name,
      marker,
      mode: "markers",
      x: kept.map((i) => x[i]),
      y: kept.map((i) => y[i]),
      customdata: kept.map((i) => listed[i]),
      hovertext: kept.map((i) => page.findings?.label(listed[i])),
      hoverinfo: "text",
    };
  };
  const size = listed.length > 200 ? 5 : 11;
  return [
    trace("below the cut", { symbol: "diamond-open", size, color: colour.ink }, false),
    trace("outliers", oddMarker(colour, size), true),
  ];
}

async function drawLinked(chart, traces, layout, page) {
  await draw(chart, traces, { dragmode: "zoom", showlegend: true, ...layout });
  listen(chart, "plotly_click", ({ points }) => page.findings?.select(points[0].customdata));
}

sections.map = (section, data, page) => () => {
  const chart = section.querySelector(".chart");
  const colour = colours(chart);
  const groups = new Map();
  const add = (i, order, name, marker) => {
    if (!groups.has(order)) groups.set(order, { name, marker, x: [], y: [], mode: "markers", hoverinfo: "skip" });
    groups.get(order).x.push(data.x[i]);
    groups.get(order).y.push(data.y[i]);
  };
  const dot = data.x.length > 500 ? { size: 4.5, opacity: 0.5 } : { size: 7, opacity: 0.7 };
  for (let i = data.listed.length; i < data.x.length; i++) {
    const cluster = data.clusters?.[i] ?? -1;
    if (data.flagged[i]) {
      add(i, SYMBOLS.length + 1, "outliers not listed", { symbol: "diamond-open", size: 6, color: colour.odd });
    } else if (cluster >= 0 && cluster < SYMBOLS.length) {
      add(i, cluster, `cluster ${cluster}`, { ...dot, symbol: SYMBOLS[cluster], color: colour.groups[cluster] });
    } else {
      add(i, SYMBOLS.length, "other rows", { ...dot, color: data.clusters ? colour.muted : colour.data });
    }
  }
  const others = [...groups].sort(([a], [b]) => a - b).map(([, trace]) => trace);
  const room = [chart.clientWidth - 40, chart.clientHeight - 90];
  const [xaxis, yaxis] = data.titles.map((title, i) => ({
    title: { text: plain(shortened(title, Math.floor(room[i] / 7.5))) },
    showticklabels: false,
    showgrid: false,
    showline: true,
  }));
  const listed = listedTraces(data, (i) => data.flagged[i] === 1, page, colour);
  const layout = { xaxis, yaxis, margin: { l: 28, b: 28 }, legend: { itemsizing: "constant" } };
  drawLinked(chart, [...others, ...listed], layout, page);
};

sections.scores = (section, data, page) => () => {
  const chart = section.querySelector(".chart");
  const colour = colours(chart);
  const { curve, cut } = data;
  const traces = [
    { ...curve, name: "all rows", mode: "lines", line: { color: colour.data }, hoverinfo: "skip" },
    {
      name: "the cut",
      x: cut === null ? [] : [1, curve.x.at(-1)],
      y: [cut, cut],
      mode: "lines",
      line: { color: colour.ink, dash: "dash", width: 1 },
      hoverinfo: "skip",
    },
    ...listedTraces(data, (i) => cut !== null && data.y[i] >= cut, page, colour),
  ];
  const layout = {
    xaxis: { title: { text: "rank" }, type: "log", dtick: 1 },
    yaxis: { title: { text: "score" }, ...(cut === null ? {} : scaleFor([cut, Math.max(cut, curve.y[0])])) },
  };
  drawLinked(chart, traces, layout, page);
};

sections.clusters = (section, { first, second, clusters, counts }) => () => {
  const chart = section.querySelector(".chart");
  const colour = colours(chart);
  let end = 0;
  const ends = counts.map((count) => (end += count));
  const wide = clusters.map((_, i) => i).filter((i) => (counts[i] / end) * chart.clientWidth > 12);
  const area = { mode: "lines", fill: "tozeroy", hoverinfo: "y+name" };
  const traces = [
    { ...area, name: "own cluster", y: first, line: { color: colour.data }, fillcolor: colour.band },
    { name: "next nearest", y: second, mode: "markers", marker: { color: colour.ink, size: 2.5 } },
  ];
  draw(chart, traces, {
    legend: { traceorder: "normal", itemsizing: "constant" },
    xaxis: {
      title: { text: "cluster" },
      range: [0, Math.max(end - 1, 1)],
      tickvals: wide.map((i) => ends[i] - (counts[i] + 1) / 2),
      ticklabeloverflow: "allow",
      ticktext: wide.map((i) => plain(shortened(clusters[i], 16))),
      showgrid: false,
    },
    yaxis: { title: { text: "membership" }, range: [0, 1.02], tickformat: ".0%" },
  });
};
