import { ask, byId, on, post, reporting, showProblem } from "./server.js";

const drop = byId("drop");

async function enter(request) {
  showProblem(null);
  byId("opening").hidden = false;
  try {
    location.assign((await (await request).json()).page);
  } finally {
    byId("opening").hidden = true;
  }
}

function upload(file) {
  if (!file) return;
  const most = Number(drop.dataset.mostMb);
  if (file.size > most * 1e6) {
    throw new Error(`The file is over the limit of ${most.toLocaleString("en")} MB. Raise it with --max-upload.`);
  }
  return enter(ask(`files?${new URLSearchParams({ name: file.name })}`, { method: "POST", body: file }));
}

on("click", "#choose", () => byId("file").click());
on("change", "#file", (input) => upload(input.files[0]));
on("click", "#example", () => enter(post("example")));
on("click", "[data-close]", async (button) => {
  await ask(`files/${button.dataset.close}`, { method: "DELETE" });
  location.reload();
});

document.addEventListener("dragover", (event) => {
  event.preventDefault();
  drop.classList.add("over");
});
document.addEventListener("dragleave", () => drop.classList.remove("over"));
document.addEventListener(
  "drop",
  reporting((event) => {
    event.preventDefault();
    drop.classList.remove("over");
    if (event.dataTransfer.items[0]?.webkitGetAsEntry()?.isDirectory) throw new Error("Drop a file, not a folder.");
    return upload(event.dataTransfer.files[0]);
  }),
);
