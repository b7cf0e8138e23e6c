// The page of one file: start jobs, follow them, and draw what they give.

import "./export.js";
import { showResult } from "./review.js";
import { FILE, STOPPED, byId, on, post, reporting, showProblem } from "./server.js";
import { showSetup, toggleSetup } from "./setup.js";

let events;

function showStep({ stage, done, total }) {
  const bar = byId("progress").querySelector("progress");
  const count = `${done.toLocaleString("en")} of ${total.toLocaleString("en")}`;
  byId("stage").textContent = total > 1 ? `${stage}: ${count}` : `${stage}…`;
  if (total > 1) bar.value = done / total;
  else bar.removeAttribute("value");
}

async function showEnd({ state, problem }) {
  showStep({ stage: "Drawing", done: 0, total: 1 });
  try {
    await Promise.all([showSetup(), showResult()]);
  } finally {
    setState(state);
  }
  showProblem(problem);
}

function setState(state) {
  document.body.dataset.state = state;
  byId("progress").hidden = state !== "running";
  byId("cancelled").hidden = state !== "cancelled";
}

function follow() {
  let wasRead = false;
  events = new EventSource(`${FILE}/progress`);
  events.onmessage = reporting(({ data }) => {
    const news = JSON.parse(data);
    if (news.state !== "running") {
      events.close();
      return showEnd(news);
    }
    showStep(news);
    if (news.is_read && !wasRead) {
      wasRead = true;
      return showSetup();
    }
  });
  events.onerror = () => {
    events.close();
    setState("failed");
    showProblem(STOPPED);
  };
}

async function start(action, fields) {
  events?.close();
  showProblem(null);
  showStep({ stage: "Starting", done: 0, total: 1 });
  setState("running");
  try {
    if (action) await post(`${FILE}/${action}`, fields);
  } catch (error) {
    setState("failed");
    throw error;
  }
  events?.close();
  follow();
}

on("submit", "#setup form", (form, event) => {
  event.preventDefault();
  toggleSetup(false);
  return start("run", [...new FormData(form)]);
});
on("click", "#cancel", () => post(`${FILE}/cancel`));
on("change", "#sensitivity", ({ value }) => {
  const sensitivity = Number((2 ** value).toPrecision(3));
  return start("cut", sensitivity === 1 ? [] : [["cut.sensitivity", String(sensitivity)]]);
});
on("change", "#top", ({ value }) => start("cut", [["cut.top", value]]));
on("click", "#automatic", () => start("cut", []));

reporting(async () => {
  await showSetup();
  await start();
})();
