// One file on screen. The server cuts it a few seconds at a time, so its format and first timestamp do not matter,
// and every time here is a time of the results.
import { request } from "../api.js";

const FIRST_SECONDS = 1.5; // a short piece to start quickly, and longer ones after it
const NEXT_SECONDS = 5;
const AHEAD_SECONDS = 4;
const READY_SECONDS = 0.6; // a decoder shows a frame only once it has a few more
const MAX_PIECES = 24;
const INSIDE_SECONDS = 0.002; // a seek to a frame's very start may land on the frame before
export const TOLERANCE = 0.001;

/** Resolves at an event, and rejects at an error. */
function once(target, name) {
  const listening = new AbortController();
  return new Promise((resolve, reject) => {
    target.addEventListener(name, resolve, listening);
    target.addEventListener("error", () => reject(new Error("This browser cannot show it.")), listening);
  }).finally(() => listening.abort());
}

export const screenOf = (reel) => (reel.kind === "image" ? new ImageScreen(reel) : new VideoScreen(reel));

class ImageScreen {
  time = 0;
  frameTime = 0;

  constructor(reel) {
    this.reel = reel;
    this.element = Object.assign(new Image(), { alt: reel.name, src: `image?${new URLSearchParams(reel.address)}` });
    this.loaded = this.element.decode().catch(() => {
      this.element.src = `thumbnail?${new URLSearchParams(reel.address)}`; // in a format that browsers do not know
      return this.element.decode();
    });
  }

  get size() {
    return [this.element.naturalWidth, this.element.naturalHeight];
  }

  load = () => this.loaded;
  show = () => this.loaded;
  isReady = () => true;
  frameAfter = () => undefined;
  frameBefore = async () => undefined;
  prefetch() {}
  play() {}
  pause() {}
  close() {}
}

class VideoScreen {
  #source = new MediaSource();
  #buffer = null;
  #pieces = []; // {start, end, frames}
  #lead = 0; // the element's time less ours
  #queue;
  #isPrefetching = false;
  #closing = new AbortController();

  constructor(reel) {
    this.reel = reel;
    this.element = Object.assign(document.createElement("video"), { playsInline: true, muted: true });
    this.#queue = once(this.#source, "sourceopen");
    this.element.src = URL.createObjectURL(this.#source);
  }

  get time() {
    return this.element.currentTime - this.#lead;
  }

  /** When the frame on screen begins. */
  get frameTime() {
    return this.#frameAt(this.time) ?? Math.max(this.time, 0);
  }

  get size() {
    return [this.element.videoWidth, this.element.videoHeight];
  }

  load(time) {
    return this.#load(this.#within(time), READY_SECONDS, FIRST_SECONDS);
  }

  /** Resolves when the frame of a time is on screen. */
  async show(time) {
    time = this.#within(time);
    await this.load(time);
    const frame = Math.max(this.#frameAt(time) ?? time, this.#pieceAt(time).start);
    const seeked = once(this.element, "seeked");
    this.element.currentTime = frame + this.#lead + INSIDE_SECONDS;
    await seeked;
  }

  isReady(time) {
    return this.#firstMissing(this.#within(time), READY_SECONDS / 2) === null;
  }

  prefetch(time) {
    if (this.#isPrefetching || this.#firstMissing(this.#within(time), AHEAD_SECONDS) === null) return;
    this.#isPrefetching = true;
    // After a failure it rests, and `show` reports the cause when the footage is due.
    this.#load(this.#within(time), AHEAD_SECONDS, NEXT_SECONDS, 1).then(() => (this.#isPrefetching = false), () => {});
  }

  frameAfter(time) {
    const later = this.#frames().find((frame) => frame > time + TOLERANCE);
    return later !== undefined && this.#firstMissing(time, later - time) === null ? later : this.#firstMissing(time, Infinity);
  }

  async frameBefore(time) {
    const before = time - 2 * TOLERANCE;
    if (before < 0) return undefined;
    if (!this.#pieceAt(before)) await this.#load(Math.max(time - FIRST_SECONDS, 0), FIRST_SECONDS, FIRST_SECONDS);
    return this.#frameAt(before - TOLERANCE) ?? Math.max(time - 1, 0);
  }

  play(rate) {
    if (Math.abs(this.element.playbackRate - rate) > 0.01) this.element.playbackRate = Math.min(Math.max(rate, 0.1), 10);
    if (this.element.paused && !this.element.ended) this.element.play().catch(() => {}); // a pause may overtake it
  }

  pause() {
    this.element.pause();
  }

  close() {
    this.#closing.abort();
    URL.revokeObjectURL(this.element.src);
    this.element.removeAttribute("src");
    this.element.load();
  }

  #within = (time) => Math.min(Math.max(time, 0), this.reel.duration - 3 * TOLERANCE);
  #frames = () => this.#pieces.flatMap((piece) => piece.frames);
  #pieceAt = (time) => this.#pieces.findLast(({ start, end }) => start - TOLERANCE <= time && time < end);
  #frameAt = (time) => this.#pieceAt(time)?.frames.findLast((frame) => frame <= time + TOLERANCE);

  #firstMissing(start, length) {
    const end = Math.min(start + length, this.reel.duration - TOLERANCE);
    let time = start;
    while (time < end && this.#pieceAt(time)) time = this.#pieceAt(time).end;
    return time < end ? time : null;
  }

  /** Fetches up to `count` pieces of `seconds`, until a range is whole. Loads take turns. */
  #load(start, length, seconds, count = Infinity) {
    if (this.#firstMissing(start, length) === null) return Promise.resolve();
    const loading = this.#queue.then(async () => {
      for (let time; count-- && (time = this.#firstMissing(start, length)) !== null; ) await this.#fetch(time, seconds);
    });
    this.#queue = loading.catch(() => {});
    return loading;
  }

  async #fetch(start, seconds) {
    const { address, duration } = this.reel;
    const limit = this.#pieces.find((piece) => piece.start > start)?.start ?? duration;
    const end = limit - start < seconds + READY_SECONDS ? limit : start + seconds;
    const response = await request(`preview?${new URLSearchParams({ ...address, start, end, duration })}`, this.#closing);
    const data = await response.arrayBuffer();
    this.#lead = Number(response.headers.get("Lead-Seconds"));
    this.#buffer ??= this.#source.addSourceBuffer(response.headers.get("Content-Type"));
    if (this.#pieces.length >= MAX_PIECES) await this.#forgetFarthest();
    this.#buffer.appendWindowStart = start + this.#lead - TOLERANCE; // the sound's run-up would overwrite a neighbour
    this.#buffer.appendBuffer(data);
    await once(this.#buffer, "updateend");
    const frames = response.headers.get("Frame-Times").split(",").filter(Boolean).map(Number);
    this.#pieces = [...this.#pieces, { start, end, frames }].sort((one, other) => one.start - other.start);
    // Only at the end of its stream does a decoder give up its last frames.
    if (this.#pieces.at(-1).end >= duration) this.#source.endOfStream();
    else this.#source.duration = duration + this.#lead + 1;
  }

  async #forgetFarthest() {
    const [first, last] = [this.#pieces[0], this.#pieces.at(-1)];
    const { start, end } = this.time - first.start > last.end - this.time ? this.#pieces.shift() : this.#pieces.pop();
    this.#buffer.remove(start + this.#lead - TOLERANCE, end + this.#lead - TOLERANCE);
    await once(this.#buffer, "updateend");
  }
}
