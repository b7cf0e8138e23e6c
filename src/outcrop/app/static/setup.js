// The settings form. A hidden part is disabled too, so that it is not sent.

import { FILE, ask, byId, on, parsed } from "./server.js";

function fit(form) {
  const job = form.elements.job.value;
  const suits = (part) => part.dataset.jobs?.split(" ").includes(job) ?? true;
  const method = form.elements.method;
  if (!suits(method.selectedOptions[0])) method.value = "default";
  for (const part of form.querySelectorAll("[data-jobs], [data-method]")) {
    part.hidden = part.disabled = !suits(part) || (part.dataset.method ?? method.value) !== method.value;
  }
  for (const many of form.querySelectorAll(".many")) {
    const chosen = many.querySelector("[data-blank]");
    const ticked = [...many.querySelectorAll(":checked")].map((box) => box.value);
    chosen.textContent = ticked.join(", ") || chosen.dataset.blank;
  }
}

// Keeps what the user is typing, unless the file's columns have changed.
export async function showSetup() {
  const fresh = (await parsed(ask(`${FILE}/setup`))).querySelector("form");
  if (fresh.dataset.version === byId("setup").querySelector("form")?.dataset.version) return;
  byId("setup").replaceChildren(fresh);
  fit(fresh);
}

export function toggleSetup(isOpen) {
  byId("show-setup").setAttribute("aria-expanded", byId("setup").classList.toggle("open", isOpen));
}

on("change", "#setup form", fit);
on("click", "#show-setup", () => toggleSetup());
