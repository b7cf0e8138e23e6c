// What every section shares: making elements, and drawing with Plotly.

/** For each section's name, a function of its element, its data and its page, which brings it to life. */
const sections = {};

/** Strings among `children` become text, never markup. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const grouped = (value) => value.toLocaleString("en-US");
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** Plotly reads tags in its labels, so users' text goes through this. */
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Plain text for a tooltip, which Plotly would not wrap. */
const wrapped = (text) => (text.match(/\S.{0,43}(?=\s|$)|\S{1,44}/g) ?? []).map(plain).join("<br>");

function colours(node) {
  const style = getComputedStyle(node);
  const read = (name) => style.getPropertyValue(`--${name}`).trim();
  const names = ["ink", "muted", "line", "paper", "data", "band", "odd", "odd-wash"];
  return { ...Object.fromEntries(names.map((name) => [name, read(name)])), groups: read("groups").split(" ") };
}

const oddMarker = (colour, size = 10) => ({
  symbol: "diamond",
  size,
  color: colour.odd,
  line: { color: colour.paper, width: size < 8 ? 0 : 1 },
});

/** A log axis, where the values are positive and span so much that a plain one would hide most of them. */
function scaleFor(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return low > 0 && high > 50 * low ? { type: "log", dtick: high < 1e6 * low ? 1 : undefined } : {};
}

/** A chart has tools, and can be zoomed, only if its layout has a `dragmode`. */
function draw(node, traces, layout, tools = ["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d"]) {
  const colour = colours(node);
  const axis = {
    gridcolor: colour.line,
    linecolor: colour.line,
    zeroline: false,
    automargin: true,
    separatethousands: true,
    exponentformat: "B",
    minexponent: 5,
    fixedrange: !layout.dragmode,
    title: { standoff: 8 },
  };
  const template = {
    layout: {
      font: { family: getComputedStyle(node).fontFamily, size: 12, color: colour.muted },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      margin: { l: 8, r: 12, t: 8, b: 8 },
      hovermode: "closest",
      hoverlabel: { bgcolor: colour.paper, bordercolor: colour.muted, font: { color: colour.ink }, align: "left" },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      modebar: { bgcolor: colour.paper, color: colour.muted, activecolor: colour.ink },
      xaxis: axis,
      yaxis: axis,
    },
  };
  const config = {
    displaylogo: false,
    showTips: false,
    displayModeBar: layout.dragmode ? "hover" : false,
    // Named one by one, which leaves out the button that uploads a chart.
    modeBarButtons: [tools],
  };
  // On a touch screen, a drag over a chart must still scroll the page.
  const dragmode = matchMedia("(pointer: coarse)").matches ? false : (layout.dragmode ?? false);
  const size = { width: node.clientWidth, height: node.clientHeight };
  return Plotly.react(node, traces, { template, ...size, ...layout, dragmode }, config);
}

/** Replace a drawn chart's listener for an event. A chart that was released meanwhile has none. */
function listen(node, event, listener) {
  node.removeAllListeners?.(event);
  node.on?.(event, listener);
}
