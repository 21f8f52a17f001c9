// Plays a result in a loop, and keeps the query in step with it from pair to pair.
// A leg is [start, end] in the result's video, and then the same in the query if the two are paired.

const dialog = document.querySelector("#player");
const position = document.querySelector("#position");
const pause = document.querySelector("#pause");
const DRIFT_SECONDS = 0.1;
const INSIDE_SECONDS = 0.001; // a seek to a frame's very start may land on the frame before
let playing = null;

function screen({ name, kind, url }) {
  const figure = document.createElement("figure");
  const caption = Object.assign(document.createElement("figcaption"), { textContent: name });
  const media = Object.assign(document.createElement(kind === "image" ? "img" : "video"), { src: url });
  media.addEventListener("error", () => {
    const text = "The file is not at hand, or this browser cannot play its format.";
    media.replaceWith(Object.assign(document.createElement("p"), { className: "notice", textContent: text }));
  });
  figure.append(caption, media);
  dialog.querySelector(".screens").append(figure);
  return kind === "image" ? null : media;
}

export function play(found, query, legs) {
  dialog.querySelector(".screens").replaceChildren();
  const follower = query && screen(query);
  const leader = screen(found);
  dialog.showModal();
  position.hidden = pause.hidden = !leader;
  if (!leader) return;
  if (follower) follower.muted = true;
  playing = { leader, follower, legs, leg: 0, queryStart: query?.start };
  seek(0);
  setPaused(false);
  requestAnimationFrame(() => follow(playing));
}

function seek(place) {
  const leg = Math.min(Math.floor(place), playing.legs.length - 1);
  const [start, end] = playing.legs[leg];
  playing.leg = leg;
  playing.leader.currentTime = start + Math.min(place - leg, 0.99) * (end - start) + INSIDE_SECONDS;
}

function setPaused(paused) {
  for (const media of [playing.leader, playing.follower]) {
    if (paused) media?.pause();
    else media?.play().catch(() => {}); // its error event tells the user
  }
  pause.textContent = paused ? "Play" : "Pause";
}

function follow(session) {
  if (!session || session !== playing) return;
  const { leader, follower, legs } = session;
  const over = leader.ended || (!leader.paused && leader.currentTime >= legs[session.leg][1]);
  if (over) {
    const next = (session.leg + 1) % legs.length;
    if (next && Math.abs(legs[next][0] - leader.currentTime) < DRIFT_SECONDS) session.leg = next;
    else seek(next);
    setPaused(false);
  }
  const [start, end, queryStart = session.queryStart, queryEnd = queryStart + end - start] = legs[session.leg];
  const share = (leader.currentTime - start) / (end - start);
  position.value = (session.leg + share) / legs.length;
  if (follower && !follower.seeking && follower.readyState) {
    const due = Math.min(queryStart + share * (queryEnd - queryStart), follower.duration);
    const drift = Math.abs(follower.currentTime - due);
    follower.playbackRate = Math.min(Math.max((queryEnd - queryStart) / (end - start), 0.1), 10);
    if (drift > (leader.paused ? INSIDE_SECONDS : DRIFT_SECONDS)) follower.currentTime = due;
  }
  requestAnimationFrame(() => follow(session));
}

pause.addEventListener("click", () => setPaused(!playing.leader.paused));
position.addEventListener("input", () => seek(position.value * playing.legs.length));
document.querySelector("#close").addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => {
  if (playing) setPaused(true);
  playing = null;
  dialog.querySelector(".screens").replaceChildren();
});
