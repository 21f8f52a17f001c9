// Plays a playlist in a loop, and keeps its two sides in step. A leg has a place in the query, in the result, or in
// both. The result leads where it has one, and the query follows.
import { screenOf, TOLERANCE } from "./screen.js";

const END_SECONDS = 0.02; // a leg is left this early, so that the frame after it is never shown
const MAX_HALF_FRAME_SECONDS = 0.02;
const MAX_DRIFT_SECONDS = 0.25; // less is made up for by playing faster or slower
const CATCH_UP = 3;
const SOUND_STEP_SECONDS = 1; // a sound has no frames to step by

const lengthOf = (place) => place.end - place.start;
const leading = (leg) => leg.found ?? leg.query;

export class Transport {
  index = 0;
  isPlaying = false;
  #moves = Promise.resolve();
  #pending = 0;
  #wanted = null;

  constructor({ reels, legs, differences }, onFailure) {
    this.legs = legs;
    this.screens = reels.map((reel) => reel && screenOf(reel));
    this.lengths = legs.map((leg) => lengthOf(leading(leg)));
    this.length = this.lengths.reduce((sum, length) => sum + length);
    this.isReversed = Boolean(differences?.reversed);
    this.onFailure = onFailure;
  }

  get leg() {
    return this.legs[this.index];
  }

  get isBusy() {
    return this.#pending > 0;
  }

  get position() {
    const before = this.lengths.slice(0, this.index).reduce((sum, length) => sum + length, 0);
    return before + Math.max(this.#leader.frameTime - leading(this.leg).start, 0);
  }

  get #leader() {
    return this.screens[leading(this.leg).reel];
  }

  get #follower() {
    return this.leg.found && this.leg.query ? this.screens[0] : null;
  }

  /** Of several positions that are asked for in quick succession, only the last is gone to. */
  seek(position) {
    const isQueued = this.#wanted !== null;
    this.#wanted = position;
    if (isQueued) return;
    this.#move(() => {
      let [index, rest] = [0, this.#wanted];
      this.#wanted = null;
      while (index < this.legs.length - 1 && rest >= this.lengths[index]) rest -= this.lengths[index++];
      return this.#show(index, leading(this.legs[index]).start + Math.min(rest, this.lengths[index] - END_SECONDS));
    });
  }

  /** Goes one frame forward or back, into the next leg if need be. */
  step(direction) {
    this.setPlaying(false);
    this.#move(async () => {
      const [leader, { start, end }] = [this.#leader, leading(this.leg)];
      const now = leader.frameTime;
      let time = now + direction * SOUND_STEP_SECONDS;
      if (leader.reel.kind !== "sound") time = direction > 0 ? leader.frameAfter(now) : await leader.frameBefore(now);
      if (direction > 0 ? (time ?? end) < end - 2 * TOLERANCE : now > start + 2 * TOLERANCE && time !== undefined) {
        return this.#show(this.index, Math.max(time, start));
      }
      const next = this.legs[this.index + direction];
      if (next) await this.#show(this.index + direction, direction > 0 ? leading(next).start : leading(next).end - 3 * TOLERANCE);
    });
  }

  /** Goes to the start of the next or the previous leg. */
  jump(direction) {
    this.#move(() => this.#enter(Math.min(Math.max(this.index + direction, 0), this.legs.length - 1)));
  }

  setPlaying(isPlaying) {
    if (this.isPlaying && !isPlaying) this.#move(() => this.#show(this.index, this.#withinLeg()));
    this.isPlaying = isPlaying;
  }

  /** Call it at every animation frame. */
  tick() {
    if (this.isBusy || !this.isPlaying) return;
    const [leader, follower, place] = [this.#leader, this.#follower, leading(this.leg)];
    const [time, following] = [leader.time, (this.index + 1) % this.legs.length];
    if (time >= place.end - END_SECONDS || leader.element.ended) return this.#move(() => this.#enter(following));
    const due = follower && this.#due(time);
    const drift = follower && !this.isReversed && follower.reel.kind !== "image" ? due - follower.time : 0;
    if (!leader.isReady(time) || (follower && !follower.isReady(due)) || Math.abs(drift) > MAX_DRIFT_SECONDS) {
      return this.#move(() => this.#show(this.index, this.#withinLeg()));
    }
    leader.play(1);
    if (follower && this.isReversed) this.#dragBackwards(follower, due);
    else follower?.play((lengthOf(this.leg.query) / lengthOf(place)) * (1 + (Math.abs(drift) > 0.01 ? CATCH_UP * drift : 0)));
    leader.prefetch(time);
    follower?.prefetch(due);
    for (const next of [this.legs[following].found, this.legs[following].query]) {
      if (next) this.screens[next.reel].prefetch(next.start);
    }
  }

  close() {
    this.isPlaying = false;
    this.onFailure = () => {};
    for (const screen of this.screens) screen?.close();
  }

  #withinLeg() {
    const { start, end } = leading(this.leg);
    return Math.min(Math.max(this.#leader.time, start), end - 3 * TOLERANCE);
  }

  /** The query's time for a time of the result. */
  #due(time) {
    const { query, found } = this.leg;
    const share = Math.min(Math.max((time - found.start) / (lengthOf(found) || 1), 0), 1);
    return Math.min(query.start + (this.isReversed ? 1 - share : share) * lengthOf(query), query.end - 3 * TOLERANCE);
  }

  /** A browser cannot play backwards, so it is sent from frame to frame. */
  #dragBackwards(follower, due) {
    if (!follower.element.seeking) follower.show(due).catch(() => {});
  }

  #enter(index) {
    return this.#show(index, leading(this.legs[index]).start);
  }

  async #show(index, time) {
    for (const screen of this.screens) screen?.pause();
    this.index = index;
    const [leader, follower] = [this.#leader, this.#follower];
    const named = (screen, showing) => showing.catch((error) => Promise.reject(Object.assign(error, { screen })));
    await Promise.all([named(leader, leader.show(time)), follower && named(follower, follower.load(this.#due(time)))]);
    if (!follower) return;
    // The middle of the leader's frame is safely within the frame that answers to it.
    const frame = leader.frameTime;
    const half = Math.min(((leader.frameAfter(frame) ?? frame) - frame) / 2, MAX_HALF_FRAME_SECONDS);
    await named(follower, follower.show(this.#due(frame + half)));
  }

  /** Moves take turns, so that every press of a key counts. */
  #move(move) {
    this.#pending++;
    this.#moves = this.#moves
      .then(move)
      .catch((error) => {
        this.isPlaying = false;
        this.onFailure(error);
      })
      .finally(() => this.#pending--);
  }
}
