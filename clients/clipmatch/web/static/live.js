// Keeps each part that has `data-live` up to date with its URL. With `data-until-done`, the part is a whole view
// that waits for a job.
import { text } from "./api.js";
import { show } from "./router.js";

const PERIOD_MS = 1000;
const drawn = new WeakMap();

const markupOf = (content) => Object.assign(document.createElement("template"), { innerHTML: content }).innerHTML;

async function update(part) {
  const content = await text(part.dataset.live).catch(() => null); // whatever the user does next will say why
  if (content === null || !part.isConnected) return;
  const fresh = document.createRange().createContextualFragment(content);
  const [bar, freshBar] = [part, fresh].map((each) => each.querySelector("progress"));
  if (bar && freshBar) bar.value = freshBar.value;
  if ("untilDone" in part.dataset) return freshBar || show({ focus: part.contains(document.activeElement) });
  if (markupOf(content).trim() === (drawn.get(part) ?? part.innerHTML).trim()) return;
  const focused = part.contains(document.activeElement) && document.activeElement;
  part.replaceChildren(fresh);
  drawn.set(part, part.innerHTML);
  const isSame = (control) => control.id === focused.id && control.href === focused.href;
  if (focused) [...part.querySelectorAll("a, button")].find(isSame)?.focus({ preventScroll: true });
}

async function poll() {
  if (!document.hidden) await Promise.all([...document.querySelectorAll("[data-live]")].map(update));
  setTimeout(poll, PERIOD_MS);
}

setTimeout(poll, PERIOD_MS);
