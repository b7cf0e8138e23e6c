// Downloads and the command. A download is fetched first, so that a refusal is shown and not saved.

import { FILE, ask, byId, on } from "./server.js";

on("click", "#show-export", () => byId("export").showModal());
on("click", "#close-export", () => byId("export").close());

on("submit", "#downloads", async (form, event) => {
  event.preventDefault();
  const button = event.submitter;
  byId("refusal").hidden = true;
  button.disabled = true;
  try {
    const response = await ask(`${FILE}/downloads/${button.value}?${new URLSearchParams(new FormData(form))}`);
    const link = document.createElement("a");
    const [, plain, encoded] = response.headers.get("content-disposition").match(/filename(?:="(.*)"|\*=utf-8''(.*))/);
    link.download = plain ?? decodeURIComponent(encoded);
    link.href = URL.createObjectURL(await response.blob());
    link.click();
    URL.revokeObjectURL(link.href);
  } catch (error) {
    Object.assign(byId("refusal"), { textContent: error.message, hidden: false });
  } finally {
    button.disabled = false;
  }
});

on("click", "#copy", async (button) => {
  await navigator.clipboard.writeText(byId("command").textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
});
