// A table's findings, and beside them the selected one's row and peers.

sections.findings = (section, data, page) => {
  const detail = section.querySelector(".detail");
  if (!detail) return;
  const chart = detail.querySelector(".chart");
  const inline = element("tr", { className: "inline" }, element("td", { colSpan: 5 }));
  const wordsOf = (i) => data.columns.map(({ cells }) => cells[i]).join(" ");
  const listing = new Listing(section, { onSelect: show, isEager: true, wordsOf });
  const rows = listing.lines.map((line) => Number(line.dataset.row));
  const positions = new Map(rows.map((row, i) => [row, i]));

  function show(index) {
    detail.hidden = index === null;
    if (index !== null) {
      const line = listing.lines[index];
      detail.querySelector("h3").textContent = `${listing.heads[0].textContent} ${line.cells[0].textContent}`;
      describeRow(detail, data, index);
      picture();
    }
    section.dispatchEvent(new CustomEvent("outcrop:select", { bubbles: true, detail: { row: rows[index] ?? null } }));
  }

  /** Beside the list where there is room, and else beneath the selected line. */
  function picture() {
    if (detail.hidden) return;
    const split = section.querySelector(".split");
    if (getComputedStyle(split).display === "grid") {
      inline.remove();
      split.append(detail);
    } else {
      inline.cells[0].append(detail);
      listing.lines[listing.selected].after(inline);
    }
    const cells = detail.querySelector(".cells");
    const depth = cells.querySelector("mark")?.offsetTop ?? 0;
    cells.scrollTop = depth > 0.85 * cells.clientHeight ? depth - cells.clientHeight / 2 : 0;
    const { among } = data.details[listing.selected];
    detail.querySelector("figure").hidden = !among;
    if (!among) return;
    const peers = data.pictures[among.picture];
    const thinning = peers.thinned ? `, shown by ${peers.dots.length} of them` : "";
    detail.querySelector("figcaption").textContent = peers.caption + thinning;
    (peers.levels ? drawLevels : drawDots)(chart, peers, among);
  }

  rows.forEach((row, i) => page.options.controls?.(row, listing.lines[i].querySelector(".controls")));
  page.findings = {
    get row() {
      return rows[listing.selected] ?? null;
    },
    select: (row) => positions.has(row) && listing.reveal(positions.get(row)),
    step: (by) => listing.step(by),
    label(row) {
      const cells = listing.lines[positions.get(row)]?.cells;
      return cells ? `<b>${plain(cells[0].textContent)}</b><br>${wrapped(cells[2].firstChild.textContent)}` : "";
    },
  };
  listing.select(positions.get(page.options.row) ?? 0);
  return picture;
};

function describeRow(detail, data, index) {
  const { suspects, also, cluster = "" } = data.details[index];
  const cells = new Map(data.columns.map(({ name, cells }) => [name, cells[index]]));
  const beyond = suspects.filter(([name]) => !cells.has(name));
  const pairs = [...beyond, ...cells].map(([name, text]) => {
    const tag = suspects.some(([suspect]) => suspect === name) ? "mark" : "span";
    const value = element(tag, { className: text ? "" : "blank" }, text || "blank");
    return element("div", {}, element("dt", {}, name), element("dd", {}, value));
  });
  const more = data.leftOut - beyond.length;
  detail.querySelector(".cells").replaceChildren(...pairs);
  detail.querySelector(".also").replaceChildren(...also.map((reason) => element("li", {}, `Also, ${reason}`)));
  detail.querySelector(".cluster").textContent = cluster;
  detail.querySelector(".more").textContent = more > 0 ? `and ${grouped(more)} more` : "";
}

function drawDots(chart, { dots }, { value, expected, ticks }) {
  const colour = colours(chart);
  const marks = [
    { at: value, y: 1.55, name: "this row", marker: oddMarker(colour, 14) },
    { at: expected, y: -0.55, name: "expected", marker: { symbol: "triangle-up", size: 11, color: colour.ink } },
  ].filter(({ at }) => at);
  const all = [...dots, ...marks.map(({ at }) => at[0])];
  const axis = ticks ? { tickvals: ticks.map(([at]) => at), ticktext: ticks.map(([, text]) => text) } : scaleFor(all);
  const along = axis.type === "log" ? Math.log10 : (x) => x;
  const middle = (along(Math.min(...all)) + along(Math.max(...all))) / 2;
  const peers = {
    x: dots,
    y: dots.map((_, i) => (i * 0.618) % 1), // the golden ratio spreads neighbours apart
    mode: "markers",
    marker: { color: colour.data, size: 6, opacity: 0.65 },
    hoverinfo: ticks ? "skip" : "x",
  };
  const traces = marks.map(({ at: [x, text], y, name, marker }) => ({
    x: [x],
    y: [y],
    marker,
    mode: "markers+text",
    text: [` ${name}: ${plain(text)} `],
    textposition: along(x) > middle ? "middle left" : "middle right",
    textfont: { color: colour.ink },
    cliponaxis: false,
    hoverinfo: "skip",
  }));
  draw(chart, [peers, ...traces], {
    showlegend: false,
    xaxis: { nticks: 5, tickangle: 0, ...axis },
    yaxis: { visible: false, range: [-1, 2] },
  });
}

function drawLevels(chart, { levels, counts, own }) {
  const colour = colours(chart);
  const y = levels.map((_, i) => i);
  const bars = {
    type: "bar",
    orientation: "h",
    x: counts,
    y,
    marker: { color: y.map((i) => (i === own ? colour.odd : colour.data)) },
    text: counts.map((count, i) => grouped(count) + (i === own ? "  ◆ and this row" : "")),
    textposition: "outside",
    textfont: { size: 12, color: y.map((i) => (i === own ? colour.odd : colour.muted)) },
    constraintext: "none",
    cliponaxis: false,
    hoverinfo: "skip",
  };
  const ticktext = levels.map((level) => `${plain(shortened(level, 20))} `);
  draw(chart, [bars], {
    margin: { t: 0, b: 0 },
    xaxis: { visible: false, range: [0, Math.max(1.25 * Math.max(...counts), 2.2 * counts[own], 1)] },
    yaxis: { tickvals: y, ticktext, range: [Math.max(y.length, 4) - 0.5, -0.5], showgrid: false },
  });
}
