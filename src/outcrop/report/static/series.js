// A line with its band and events. Each zoom thins the points in view afresh, so few are ever drawn.

const STRETCHES = 700;

/** The first position in a sorted list whose value is at least `value`. */
function bisect(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The points between two times, and one to either side, as runs of positions that share a sliver of the width. */
function slivers(times, [start, end]) {
  const [from, to] = [Math.max(bisect(times, start) - 1, 0), Math.min(bisect(times, end) + 1, times.length)];
  const sliverOf = (i) => (to - from <= 3 * STRETCHES ? i : Math.floor(((times[i] - start) / (end - start)) * STRETCHES));
  const runs = [];
  for (let i = from; i < to; i++) {
    if (i === from || sliverOf(i) !== sliverOf(i - 1)) runs.push([]);
    runs.at(-1).push(i);
  }
  return runs;
}

const least = (run, values) => run.reduce((best, i) => (values[i] < values[best] ? i : best));
const greatest = (run, values) => run.reduce((best, i) => (values[i] > values[best] ? i : best));
const extremes = (run, values) => [...new Set([least(run, values), greatest(run, values)])].sort((a, b) => a - b);

/** Between seconds and an axis. Dates go as text, which Plotly does not move into the reader's time zone. */
function timeAxis(style) {
  if (!["date", "moment", "clock"].includes(style)) {
    return { to: (x) => x, from: (x) => x, layout: { separatethousands: false } };
  }
  const clamp = (seconds) => Math.min(Math.max(seconds, -6e10), 2.5e11);
  const whole = (text) => (text + "0000-01-01 00:00:00.000".slice(text.length)).slice(0, 23);
  const formats = style === "clock" ? { tickformat: "%H:%M", hoverformat: "%H:%M:%S" } : {};
  return {
    to: (seconds) => new Date(Math.round(clamp(seconds) * 1000)).toISOString().slice(0, -1),
    from: (text) => Date.parse(`${whole(text).replace(" ", "T")}Z`) / 1000,
    layout: { type: "date", ...formats },
  };
}

function seriesTraces(line, range, axis, colour) {
  const runs = slivers(line.times, range);
  const at = (points) => points.map((i) => axis.to(line.times[i]));
  const edge = (values, pick) => ({
    x: at(runs.map(([first]) => first)),
    y: runs.map((run) => values[pick(run, values)]),
    mode: "lines",
    line: { width: 0 },
    hoverinfo: "skip",
  });
  const through = (points, values) => ({ x: at(points), y: points.map((i) => values[i]) });
  const outline = (values) => through(runs.flatMap((run) => extremes(run, values)), values);
  const flagged = runs.flatMap((run) => {
    const odd = run.filter((i) => line.flagged.has(i));
    return odd.length ? extremes(odd, line.value) : [];
  });
  return [
    { ...edge(line.low, least), showlegend: false },
    { ...edge(line.high, greatest), name: "expected band", fill: "tonexty", fillcolor: colour.band, legendrank: 3 },
    {
      ...outline(line.expected),
      name: "expected",
      mode: "lines",
      line: { color: colour.muted, width: 1, dash: "dot" },
      visible: runs.length < STRETCHES,
      legendrank: 2,
    },
    {
      ...outline(line.value),
      name: plain(shortened(line.channel, 24)),
      mode: runs.length < 80 ? "lines+markers" : "lines",
      line: { color: colour.data, width: runs.length < STRETCHES ? 1.75 : 1 },
      legendrank: 1,
    },
    {
      ...through(flagged, line.value),
      name: "flagged",
      mode: "markers",
      marker: oddMarker(colour, flagged.length > 100 ? 6 : 9),
      hoverinfo: "skip",
      cliponaxis: false,
    },
  ];
}

sections.series = (section, data) => {
  const chart = section.querySelector(".chart");
  const chooser = section.querySelector("select");
  const axis = timeAxis(data.style);
  const lines = data.lines.map((line) => ({
    ...line,
    times: line.x.map((offset) => line.start + offset),
    flagged: new Set(line.flagged),
  }));
  const listing = data.events.length ? new Listing(section, { onSelect: zoomTo, pageSize: 8 }) : null;
  let zoom = null;

  function look(range) {
    zoom = range;
    paint();
  }

  function zoomTo(index) {
    const { line, span } = data.events[index];
    if (line === null) return;
    chooser.selectedIndex = line;
    const { times } = lines[line];
    const [first, last] = span.map((time) => bisect(times, time));
    const reach = Math.max(last - first, Math.min(data.reach, 60));
    const [start, end] = [times[Math.max(first - reach, 0)], times[Math.min(last + reach, times.length - 1)]];
    const margin = (end - start) / 100;
    look([Math.min(start, span[0]) - margin, Math.max(end, span[1]) + margin]);
    chart.scrollIntoView({ block: "nearest" });
  }

  async function paint() {
    const colour = colours(chart);
    const line = lines[chooser.selectedIndex];
    const range = zoom ?? [line.times[0], line.times.at(-1)];
    const events = data.events
      .map((event, index) => ({ ...event, index }))
      .filter(({ line, span }) => line === chooser.selectedIndex && span[1] >= range[0] && span[0] <= range[1]);
    const pad = (range[1] - range[0]) / 400;
    const outlines = events.map(({ span: [start, end] }) => [start - pad, start - pad, end + pad, end + pad]);
    const strips = {
      x: outlines.flatMap((corners) => [...corners.map(axis.to), null]),
      y: events.flatMap(() => [0, 1, 1, 0, null]),
      yaxis: "y2",
      mode: "none",
      fill: "toself",
      fillcolor: `${colour.odd}24`,
      hoverinfo: "skip",
      showlegend: false,
    };
    const labelled = events.length > 12 ? events.filter(({ index }) => index === listing.selected) : events;
    const annotations = labelled.map(({ span, index }) => ({
      x: axis.to((Math.max(span[0], range[0]) + Math.min(span[1], range[1])) / 2),
      y: 1,
      yref: "paper",
      yanchor: "bottom",
      text: labelled.length > 3 ? String(index) : `event ${index}`,
      showarrow: false,
      captureevents: true,
      font: { color: colour.odd, weight: 600 },
    }));
    section.querySelector("[data-whole]").disabled = zoom === null;
    await draw(chart, [...seriesTraces(line, range, axis, colour), strips], {
      dragmode: "zoom",
      hovermode: "x unified",
      annotations,
      legend: { traceorder: "normal", y: 1.07 },
      xaxis: { ...axis.layout, title: { text: plain(shortened(data.time, 44)) }, range: range.map(axis.to) },
      yaxis: { fixedrange: true },
      yaxis2: { overlaying: "y", visible: false, range: [0, 1], fixedrange: true },
    }, ["zoom2d", "pan2d"]);
    listen(chart, "plotly_clickannotation", ({ index }) => listing.select(labelled[index].index));
    listen(chart, "plotly_relayout", (change) => {
      if ("xaxis.range[0]" in change || "xaxis.range[1]" in change) look(chart.layout.xaxis.range.map(axis.from));
    });
    listen(chart, "plotly_doubleclick", () => look(null));
  }

  function scale(factor) {
    const { times } = lines[chooser.selectedIndex];
    const [start, end] = zoom ?? [times[0], times.at(-1)];
    const [middle, half] = [(start + end) / 2, ((end - start) / 2) * factor];
    look(2 * half >= times.at(-1) - times[0] ? null : [middle - half, middle + half]);
  }

  chooser.selectedIndex = data.events[0]?.line ?? 0;
  chooser.addEventListener("change", () => look(null));
  section.querySelector("[data-whole]").addEventListener("click", () => look(null));
  for (const button of section.querySelectorAll("[data-scale]")) {
    button.addEventListener("click", () => scale(Number(button.dataset.scale)));
  }
  return paint;
};
