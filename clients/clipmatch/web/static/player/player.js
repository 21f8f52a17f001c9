// The player's dialog: its controls, its two clocks, and what it says of each leg.
import { Transport } from "./transport.js";
import { drawWipe } from "./wipe.js";

const LEG_WORDS = {
  paired: "In step with the query",
  moved: "Reordered: this comes earlier in the query",
  inserted: "Inserted: the query does not have this",
  missing: "Missing: the result does not have this",
  alone: "",
};
const ABSENCE_WORDS = { query: "Not in the query", found: "Missing from the result" };

const dialog = document.querySelector("#player");
const $ = (selector) => dialog.querySelector(selector);
let playing = null; // {transport, differences}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function clockOf({ reel, frameTime }) {
  if (reel.kind === "image") return "";
  const milliseconds = Math.round(frameTime * 1000);
  const clock = `${Math.floor(milliseconds / 3_600_000)}${new Date(milliseconds).toISOString().slice(13, -1)}`;
  if (!reel.recorded_at) return clock;
  return `${new Date(Date.parse(reel.recorded_at) + milliseconds).toLocaleString("sv")} · ${clock}`;
}

export function openPlayer(playlist, problem = "") {
  stop();
  const transport = new Transport(playlist, (error) => fail(playlist, transport, error));
  const [query, found] = playlist.reels;
  const hasQuery = playlist.legs.some((leg) => leg.query);
  const moves = found.kind !== "image";
  playing = { transport, differences: playlist.differences };
  for (const [number, screen] of transport.screens.entries()) {
    if (screen) $(number ? ".found .stage" : ".query .stage").append(screen.element);
  }
  $(".legs").replaceChildren(...transport.legs.map((leg, index) => legMark(leg, transport.lengths[index])));
  $(".query").hidden = $("#sound [value=query]").hidden = !hasQuery;
  $("#wiping").hidden = !hasQuery || query.kind === "sound" || found.kind === "sound";
  for (const each of [".legs", "#position", "#pause", "#back", "#forward", "#sound"]) $(each).hidden = !moves;
  $("#position").max = transport.length;
  $("#player-problem").textContent = problem;
  setWiping(false);
  if (!dialog.open) dialog.showModal();
  transport.jump(0);
  transport.setPlaying(moves);
  draw(playing);
}

/** If only the query cannot be shown, the result plays without it. */
function fail(playlist, transport, error) {
  const problem = `${error.screen?.reel.name ?? "This"} cannot be played: ${error.message}`;
  if (error.screen !== transport.screens[0]) return setText($("#player-problem"), problem);
  const legs = playlist.legs.filter((leg) => leg.found).map((leg) => ({ ...leg, kind: "alone", query: null }));
  openPlayer({ ...playlist, reels: [null, ...playlist.reels.slice(1)], legs }, problem);
}

function legMark(leg, length) {
  const mark = Object.assign(document.createElement("i"), { className: leg.kind, title: LEG_WORDS[leg.kind] });
  mark.style.flexGrow = length * 1000;
  return mark;
}

function draw(session) {
  if (session !== playing) return;
  const { transport, differences } = session;
  transport.tick();
  const { leg, screens, isBusy } = transport;
  const [query, found] = [leg.query, leg.found].map((place) => place && screens[place.reel]);
  const heard = $("#sound").value && ({ query, found }[$("#sound").value] ?? found ?? query);
  for (const screen of screens.filter(Boolean)) {
    screen.element.classList.toggle("shown", screen === query || screen === found);
    screen.element.muted = screen !== heard;
  }
  drawSide("query", query, screens[0], isBusy);
  drawSide("found", found, screens[1], isBusy);
  dialog.ariaBusy = isBusy;
  setText($("#pause"), transport.isPlaying ? "Pause" : "Play");
  setText($("#leg"), LEG_WORDS[leg.kind]);
  $("#leg").className = leg.kind;
  if (!isBusy) {
    $("#position").value = transport.position;
    $("#position").ariaValueText = clockOf(found ?? query);
    if ($("#wiping").ariaPressed === "true") {
      drawWipe($("canvas"), found && query, found ?? query, differences, $("#divider").value);
    }
  }
  requestAnimationFrame(() => draw(session));
}

function drawSide(side, screen, fallback, isBusy) {
  setText($(`.${side} .title`), (screen ?? fallback)?.reel.name ?? "");
  setText($(`.${side} .absence`), screen ? "" : ABSENCE_WORDS[side]);
  if (!isBusy) setText($(`.${side} .clock`), screen ? clockOf(screen) : "");
}

function setWiping(isWiping) {
  $("#wiping").ariaPressed = isWiping;
  dialog.classList.toggle("wiping", isWiping);
}

function stop() {
  playing?.transport.close();
  playing = null;
  for (const each of dialog.querySelectorAll("video, img, .clock")) {
    if (each.matches(".clock")) each.textContent = "";
    else each.remove();
  }
}

const togglePlaying = () => playing.transport.setPlaying(!playing.transport.isPlaying);
const toggleWiping = () => $("#wiping").hidden || setWiping($("#wiping").ariaPressed !== "true");

$("#pause").addEventListener("click", togglePlaying);
$("#back").addEventListener("click", () => playing.transport.step(-1));
$("#forward").addEventListener("click", () => playing.transport.step(1));
$("#wiping").addEventListener("click", toggleWiping);
$("#position").addEventListener("input", ({ target }) => playing.transport.seek(Number(target.value)));
$("#close").addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => dialog.open || stop());
document.addEventListener("addresschange", () => dialog.close());
dialog.addEventListener("keydown", (event) => {
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  if (direction && !event.target.matches("#divider")) playing.transport[event.shiftKey ? "jump" : "step"](direction);
  else if (event.key.toLowerCase() === "w") toggleWiping();
  else if (event.key === " " && !event.target.matches("button")) togglePlaying();
  else return;
  event.preventDefault();
});
