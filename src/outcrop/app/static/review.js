// The result, and judging its rows by key or by click. The report's own script draws it.

import { FILE, ask, byId, on, parsed, post, reporting, showProblem } from "./server.js";

const REST = 900; // milliseconds without a verdict before the charts catch up
const FINDINGS = '[data-section="findings"]';
const CHARTS = '[data-section="map"], [data-section="scores"]';

const root = byId("result");
let shown = "queue";
let verdicts = new Map();
let page, catchingUp;
let draws = 0;

const fetchResult = () => parsed(ask(`${FILE}/result?shown=${shown}`));

function controls(row, slot) {
  slot.replaceChildren(byId("verdict-buttons").content.cloneNode(true));
  slot.querySelector(`[data-verdict="${verdicts.get(row)}"]`)?.setAttribute("aria-pressed", "true");
}

// Puts the app's own parts among the report's, and brings both to life.
function draw(fresh, row) {
  const lists = fresh.querySelector("#lists");
  const focused = document.activeElement.id;
  verdicts = new Map(JSON.parse(lists?.dataset.verdicts ?? "[]"));
  if (lists) {
    const none = lists.querySelector(".none");
    fresh.querySelector(`${FINDINGS} > h2`).after(lists);
    fresh.querySelector(`${FINDINGS} > .empty`)?.replaceChildren(none.textContent);
  }
  if (fresh.querySelector(".outcrop")) {
    fresh.querySelector(".outcrop > header").append(fresh.querySelector("#cut"));
    root.replaceChildren(fresh);
  } else {
    for (const part of [".headline", FINDINGS, "#export"]) root.querySelector(part)?.replaceWith(fresh.querySelector(part));
  }
  page = Outcrop.mount(root, { controls: lists ? controls : undefined, row });
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

export async function showResult() {
  const turn = ++draws;
  const fresh = await fetchResult();
  if (turn === draws) draw(fresh);
}

async function catchUp() {
  const turn = draws;
  const fresh = await fetchResult();
  if (turn !== draws) return;
  const charts = fresh.querySelectorAll(CHARTS);
  root.querySelectorAll(CHARTS).forEach((chart, i) => chart.replaceWith(charts[i]));
  page = Outcrop.mount(root, page.options);
}

const places = () => new Map([...root.querySelectorAll("tr[data-row]")].map((line) => [line.dataset.row, line.offsetTop]));

// Rows glide from their old places, so that the eye can follow the new ranking.
function glide(before) {
  if (matchMedia("(prefers-reduced-motion)").matches) return;
  for (const line of root.querySelectorAll("tr[data-row]")) {
    const top = before.get(line.dataset.row);
    const start = top === undefined ? { opacity: 0 } : { translate: `0 ${top - line.offsetTop}px` };
    line.animate([start, { opacity: 1, translate: "0 0" }], { duration: 220, easing: "ease-out" });
  }
}

// The row to select after a verdict. In the queue that is the new first, unless a row has come back.
function nextAfter(row, isOutlier) {
  if (shown === "queue") return isOutlier === null ? row : undefined;
  page.findings?.select(row);
  page.findings?.step(1);
  return page.findings?.row;
}

async function judge(row, isOutlier) {
  // A key that is pressed before the list is ready would judge a row that nobody has seen.
  if (!Number.isInteger(row) || root.ariaBusy || document.body.dataset.state === "running") return;
  root.ariaBusy = "true";
  clearTimeout(catchingUp);
  draws++;
  try {
    const verdict = { edition: byId("lists").dataset.edition, row, is_outlier: isOutlier };
    const fresh = await parsed(post(`${FILE}/verdicts?shown=${shown}`, verdict));
    const before = places();
    showProblem(null);
    draw(fresh, nextAfter(row, isOutlier));
    page.findings?.select(page.findings.row);
    glide(before);
    catchingUp = setTimeout(reporting(catchUp), REST);
  } finally {
    root.ariaBusy = null;
  }
}

const undo = () => judge([...verdicts.keys()].at(-1), null);

const VERDICT_KEYS = { y: () => judge(page.findings?.row, true), n: () => judge(page.findings?.row, false), u: undo };
const MOVES = { j: 1, k: -1 };

document.addEventListener(
  "keydown",
  reporting((event) => {
    const isTyping = event.target.closest("dialog, input:not([type=range]), select");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !byId("lists")) return;
    const key = event.key.toLowerCase();
    if (key in MOVES) page.findings?.step(MOVES[key]);
    if (key in VERDICT_KEYS && !event.repeat) return VERDICT_KEYS[key]();
  }),
);
on("click", "#undo", undo);
on("click", "[data-verdict]", (button) => {
  const isOutlier = button.ariaPressed === "true" ? null : button.dataset.verdict === "true";
  return judge(Number(button.closest("[data-row]").dataset.row), isOutlier);
});
on("click", "[data-list]", (button) => {
  shown = button.dataset.list;
  return showResult();
});
