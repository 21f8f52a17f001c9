// Marks on look-alikes. The address holds those that the results were refined by as `like` and `unlike`, and any
// later changes as `marks`, so that the results stay as they are until Refine.
import { complain, text } from "./api.js";
import { address, addressOf, go, remember } from "./router.js";

const SIDES = ["like", "unlike"];

/** "like" or "unlike", by the text of a mark. */
function marks() {
  const { parameters } = address();
  const source = parameters.has("marks") ? new URLSearchParams(parameters.get("marks")) : parameters;
  return new Map(SIDES.flatMap((side) => source.getAll(side).map((mark) => [mark, side])));
}

const queryOf = (all) => String(new URLSearchParams([...all].map(([mark, side]) => [side, mark])));

export async function toggleMark(mark, side) {
  const all = marks();
  if (!side || all.get(mark) === side) all.delete(mark);
  else all.set(mark, side);
  const { name, parameters } = address();
  parameters.set("marks", queryOf(all));
  remember({}, addressOf(name, parameters));
  await showMarks();
  if (!side) document.querySelector("#refine").focus(); // the Undo button has gone
}

export function applyMarks() {
  const { name, parameters } = address();
  const all = queryOf(marks());
  for (const key of [...SIDES, "marks"]) parameters.delete(key);
  go(addressOf(name, [...parameters, ...new URLSearchParams(all)]));
}

async function showMarks() {
  const list = document.querySelector("#marks");
  if (!list) return;
  const all = marks();
  for (const button of document.querySelectorAll("[data-mark]")) {
    button.ariaPressed = all.get(button.value) === button.dataset.mark;
  }
  if (!address().parameters.has("marks")) return;
  const content = await text(`marks?${queryOf(all)}`).catch(complain);
  if (content && queryOf(all) === queryOf(marks())) list.innerHTML = content;
}

document.addEventListener("viewchange", showMarks);
