// The one public function.

const pages = new WeakMap();

/**
 * Bring to life the sections within `root` that are new, and release those that have left it.
 *
 * `options.controls(row, slot)` may fill a slot under each finding, and `options.row` is the one to select.
 * The page that is returned has `findings`: its `row`, `select(row)` and `step(by)`.
 */
function mount(root, options = {}) {
  if (!pages.has(root)) pages.set(root, { live: new Map() });
  const page = Object.assign(pages.get(root), { options });
  for (const [section, release] of page.live) {
    if (root.contains(section)) continue;
    release();
    page.live.delete(section);
    if (section.dataset.section === "findings") page.findings = undefined;
  }
  for (const script of root.querySelectorAll("[data-section] > script")) {
    const section = script.parentElement;
    script.remove();
    const paint = sections[section.dataset.section](section, JSON.parse(script.textContent), page);
    page.live.set(section, paint ? keepPainted(section, paint) : () => {});
  }
  return page;
}

/** Paint once the page has shown, and again when the width or the colours change. Returns how to stop. */
function keepPainted(section, paint) {
  let width, timer;
  const soon = () => {
    clearTimeout(timer);
    timer = setTimeout(paint, 30);
  };
  const resizes = new ResizeObserver(() => {
    if (section.clientWidth && section.clientWidth !== width) soon();
    width = section.clientWidth;
  });
  const dark = matchMedia("(prefers-color-scheme: dark)");
  resizes.observe(section);
  dark.addEventListener("change", soon);
  return () => {
    clearTimeout(timer);
    resizes.disconnect();
    dark.removeEventListener("change", soon);
    for (const chart of section.querySelectorAll(".js-plotly-plot")) Plotly.purge(chart);
  };
}

window.Outcrop = { mount };
