// The page's state, and what each control does. The server draws the results, and escapes users' text in them.
import { play } from "./player.js";

const $ = (selector) => document.querySelector(selector);
const tab = Math.random().toString(36).slice(2);
const marks = new Map(); // "like" or "unlike", by the JSON of a stretch
let clip = null; // {name, upload}, or {name, video, start, end}
let turn = new AbortController();

const mode = () => $("#modes :checked").value;
const reply = () => $("[data-reply]")?.dataset;

async function request(url, options) {
  const response = await fetch(url, options).catch((error) => {
    throw error instanceof TypeError ? new Error("No answer. Is `clipmatch ui` still running?") : error;
  });
  if (response.ok) return response;
  const failure = await response.json().catch(() => ({ message: `${response.status} ${response.statusText}` }));
  throw Object.assign(new Error(failure.message), failure);
}

const html = async (url, options) => (await request(url, options)).text();

/** Fills the view with what `load` returns. A later call takes the place of one that is under way. */
async function show(doing, load) {
  turn.abort();
  const { signal } = (turn = new AbortController());
  $("#status").textContent = doing;
  $("#problem").textContent = "";
  $("#view").ariaBusy = true;
  let content = "";
  try {
    content = await load(signal);
  } catch (error) {
    if (!signal.aborted) complain(error);
  }
  if (signal.aborted) return;
  $("#view").innerHTML = content;
  $("#view").ariaBusy = false;
  $("#status").textContent = "";
  scrollTo(0, 0);
  showMarks();
}

function complain(error) {
  $("#problem").textContent = error.message;
  if (Number.isInteger(error.position)) {
    const box = $("#expression");
    const place = [...box.value].slice(0, error.position).join("").length;
    box.focus();
    box.setSelectionRange(place, place + 1);
  }
}

function post(question, signal) {
  const headers = { "Content-Type": "application/json" };
  return html(`replies?tab=${tab}`, { method: "POST", headers, body: JSON.stringify(question), signal });
}

function ask() {
  showMarks();
  if (!clip) return;
  const asked = clip;
  const marked = (side) => [...marks].filter(([, mark]) => mark === side).map(([stretch]) => JSON.parse(stretch));
  const by = $("#by").value ? [$("#by").value] : [];
  const question = { mode: mode(), by, like: marked("like"), unlike: marked("unlike"), earlier: reply()?.reply };
  show(`Looking for ${clip.name} …`, async (signal) => {
    if (asked.file && !asked.upload) {
      const url = `uploads?${new URLSearchParams({ name: asked.name })}`;
      asked.upload = (await (await request(url, { method: "POST", body: asked.file, signal })).json()).upload;
    }
    return post({ ...question, clip: asked.file ? { upload: asked.upload } : asked }, signal);
  });
}

function askAbout(next) {
  clip = next;
  marks.clear();
  ask();
}

function find(expression) {
  $("#expression").value = expression;
  if (expression.trim()) show("Finding …", (signal) => post({ mode: "find", expression }, signal));
}

function showMarks() {
  const buttons = document.querySelectorAll("[data-mark]");
  for (const button of buttons) button.ariaPressed = marks.get(button.dataset.clip) === button.dataset.mark;
  $("#by").hidden = mode() !== "similar";
  $("#refine").hidden = mode() !== "similar" || !(buttons.length || marks.size);
  $("#refine").disabled = !marks.size;
  $("#refine").textContent = marks.size ? `Refine by ${marks.size} marked` : "Mark results to refine";
}

const fileName = (name) => name.split(/[\\/]/).pop();
const mediaUrl = (key) => `media?${new URLSearchParams(key)}`;

// By the data attribute that a button has.
const actions = {
  ask({ ask, clip }) {
    const stretch = JSON.parse(clip);
    $(`#modes [value="${ask}"]`).checked = true;
    askAbout({ name: fileName(stretch.video), ...stretch });
  },
  browse({ browse }) {
    show("Reading the shots …", (signal) => html(`shots?${new URLSearchParams({ video: browse })}`, { signal }));
  },
  find: (data) => find(data.find),
  mark({ mark, clip }) {
    if (marks.get(clip) === mark) marks.delete(clip);
    else marks.set(clip, mark);
    showMarks();
  },
  async more({ more }, button) {
    button.disabled = true;
    try {
      const content = await html(more);
      if (button.isConnected) button.outerHTML = content;
      showMarks();
    } catch (error) {
      button.disabled = false;
      complain(error);
    }
  },
  play(data) {
    const { video, kind, legs } = JSON.parse(data.play);
    const found = { name: fileName(video), kind, url: mediaUrl({ video }) };
    const queryKind = reply()?.kind;
    if (!queryKind) return play(found, null, legs);
    const url = mediaUrl(clip.file ? { upload: clip.upload } : { video: clip.video });
    play(found, { name: clip.name, kind: queryKind, url, start: clip.start ?? 0 }, legs);
  },
};

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  const name = button && Object.keys(actions).find((each) => each in button.dataset);
  if (name) actions[name](button.dataset, button);
});

function take(file) {
  if (file) askAbout({ name: file.name, file });
}

document.addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
document.addEventListener("dragleave", () => document.body.classList.remove("dragging"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  take(event.dataTransfer.files[0]);
});
document.addEventListener("paste", (event) => take(event.clipboardData.files[0]));
$("#file").addEventListener("change", ({ target }) => {
  take(target.files[0]);
  target.value = ""; // or choosing the same file again would be no change
});
$("#modes").addEventListener("change", ask);
$("#by").addEventListener("change", ask);
$("#refine").addEventListener("click", ask);
$("#vocabulary").addEventListener("click", () => show("Reading the words …", (signal) => html("concepts", { signal })));
$("#find").addEventListener("submit", (event) => {
  event.preventDefault();
  find($("#expression").value);
});

async function listVideos() {
  const name = $("#filter").value;
  const list = await html(`videos?${new URLSearchParams({ name })}`).catch(complain);
  if (list && name === $("#filter").value) $("#videos").innerHTML = list;
}

$("#filter").addEventListener("input", listVideos);
listVideos();
