// Takes files and folders that are dropped, pasted or chosen, and asks about them in the present mode.
import { clearProblem, complain, request, setStatus } from "./api.js";
import { address, addressOf, go, newId } from "./router.js";

const SUFFIXES = document.body.dataset.suffixes.split(" ");
const isHidden = (path) => path.split("/").some((part) => part.startsWith("."));
const isMedia = (path) => !isHidden(path) && SUFFIXES.some((suffix) => path.toLowerCase().endsWith(suffix));
const byName = (one, other) => one.name.localeCompare(other.name, undefined, { numeric: true });

/** The media in a folder, or a file of any kind, as a list of {name, file}. */
async function filesOf(entry, isChosen = true) {
  const name = entry.fullPath.slice(1);
  if (entry.isFile) {
    return isChosen || isMedia(name) ? [{ name, file: await new Promise((...ends) => entry.file(...ends)) }] : [];
  }
  const reader = entry.createReader();
  const found = [];
  for (let batch; (batch = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    for (const child of batch) found.push(...(await filesOf(child, false)));
  }
  return found;
}

/** `arriving` may be a promise of the list. */
async function take(arriving) {
  const { name: current } = address();
  const mode = document.querySelector(`[data-mode][data-view="${current}"]`) ? current : "search";
  const drop = newId();
  clearProblem();
  try {
    const clips = (await arriving).sort(byName);
    if (!clips.length) throw new Error("The folder holds no videos, images or sounds.");
    for (const [number, { name, file }] of clips.entries()) {
      setStatus(clips.length > 1 ? `Reading ${name} (${number + 1} of ${clips.length}) …` : `Reading ${name} …`);
      await request(`drops/${drop}?${new URLSearchParams({ name })}`, { method: "POST", body: file });
    }
    await go(addressOf(mode, { drop }));
  } catch (error) {
    setStatus("");
    complain(error);
  }
}

function takeTransfer({ items }) {
  const lists = [...items]
    .filter((item) => item.kind === "file")
    .map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry?.isDirectory ? filesOf(entry) : [{ name: file.name, file }];
    });
  if (lists.length) take(Promise.all(lists).then((each) => each.flat()));
}

document.addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
document.addEventListener("dragleave", () => document.body.classList.remove("dragging"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  takeTransfer(event.dataTransfer);
});
document.addEventListener("paste", (event) => takeTransfer(event.clipboardData));
document.addEventListener("change", ({ target }) => {
  if (target.type !== "file" || target.form) return;
  const chosen = [...target.files].map((file) => ({ name: file.webkitRelativePath || file.name, file }));
  take(target.webkitdirectory ? chosen.filter(({ name }) => isMedia(name)) : chosen);
  target.value = ""; // or choosing the same file again would be no change
});
