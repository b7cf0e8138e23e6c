// Talking to the app. Whatever goes wrong ends as a sentence in #problem.

export const FILE = document.body.dataset.file;

export const byId = (id) => document.getElementById(id);

export function showProblem(message) {
  byId("problem").textContent = message ?? "";
  byId("problem").hidden = !message;
}

export const STOPPED = "The app has stopped. Start it again with outcrop app: your verdicts are kept.";

export async function ask(path, options) {
  const response = await fetch(path, options).catch(() => Promise.reject(new Error(STOPPED)));
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const post = (path, body) =>
  ask(path, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });

export async function parsed(request) {
  const template = document.createElement("template");
  template.innerHTML = await (await request).text();
  return document.adoptNode(template.content);
}

export const reporting = (action) => async (event) => {
  try {
    await action(event);
  } catch (error) {
    showProblem(error.message);
  }
};

// Listens on the document, so that it also serves the parts that are drawn again.
export function on(type, selector, action) {
  const handle = (event) => {
    const target = event.target.closest?.(selector);
    return target && action(target, event);
  };
  document.addEventListener(type, reporting(handle));
}
