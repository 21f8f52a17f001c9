// The address is the page's state: #view?parameters. The server draws each view, and escapes users' text in it.
import { clearProblem, complain, setStatus, text } from "./api.js";

const PROGRESS_MS = 500;
const view = document.querySelector("#view");
let turn = new AbortController();

export const newId = () => crypto.randomUUID().slice(0, 13);
const tab = newId();

export function address() {
  const [, name, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { name: /^[a-z]+$/.test(name) ? name : "library", parameters: new URLSearchParams(query) };
}

export const addressOf = (name, parameters) => `#${name}?${new URLSearchParams(parameters)}`.replace(/\?$/, "");

/** Keeps something with this entry of the history, for Back and for a reload. */
export const remember = (state, url) => history.replaceState({ ...history.state, ...state }, "", url);

/** A URL with the view's whole question, so that the server can answer even if it has forgotten the results. */
export function withQuestion(path) {
  const [base, own] = path.split("?");
  const { parameters } = address();
  parameters.delete("marks");
  const all = [...new URLSearchParams(own), ...parameters, ["visit", history.state.visit], ["tab", tab]];
  return `${base}?${new URLSearchParams(all)}`;
}

export function go(url, { replace = false, focus = true } = {}) {
  rememberScroll();
  history[replace || url === location.hash ? "replaceState" : "pushState"](null, "", url);
  return show({ focus });
}

/** Draws the view that the address names. A later call takes the place of one that is under way. */
export async function show({ focus = true } = {}) {
  turn.abort();
  const { signal } = (turn = new AbortController());
  if (!history.state?.visit) remember({ visit: newId() });
  const { pages = 0, scroll = 0 } = history.state;
  document.dispatchEvent(new Event("addresschange"));
  clearProblem();
  view.ariaBusy = true;
  const watcher = setInterval(() => showProgress(signal), PROGRESS_MS);
  let failure = null;
  const content = await text(withQuestion(`views/${address().name}`), { signal }).catch((error) => {
    failure = error;
    return "";
  });
  clearInterval(watcher);
  if (signal.aborted) return;
  view.innerHTML = content;
  for (let page = 0; page < pages && view.querySelector("[data-more]"); page++) {
    await extend(view.querySelector("[data-more]"));
    if (signal.aborted) return;
  }
  view.ariaBusy = false;
  setStatus("");
  const heading = view.querySelector("h2");
  document.title = heading ? `${heading.textContent} · clipmatch` : "clipmatch";
  if (focus) focusOn(heading);
  scrollTo(0, scroll);
  document.dispatchEvent(new Event("viewchange"));
  if (failure) complain(failure);
}

export async function showMore(button) {
  const added = await extend(button);
  if (!added) return;
  remember({ pages: (history.state.pages ?? 0) + 1 });
  focusOn(added);
  document.dispatchEvent(new Event("viewchange"));
}

/** Puts what follows in the place of a "Show more" button, and returns the first of it. */
async function extend(button) {
  button.disabled = true;
  try {
    const content = document.createRange().createContextualFragment(await text(withQuestion(button.dataset.more)));
    const first = content.firstElementChild;
    if (!button.isConnected) return null;
    button.replaceWith(content);
    return first;
  } catch (error) {
    button.disabled = false;
    complain(error);
    return null;
  }
}

async function showProgress(signal) {
  const words = await text(`progress?tab=${tab}`, { signal }).catch(() => "");
  if (!signal.aborted && view.ariaBusy === "true") setStatus(words || "Working …");
}

function focusOn(element) {
  if (!element) return;
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

function rememberScroll() {
  if (view.ariaBusy !== "true") remember({ scroll: scrollY });
}

history.scrollRestoration = "manual";
addEventListener("popstate", () => show());
addEventListener("scrollend", rememberScroll);
document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
});
