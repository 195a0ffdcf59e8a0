// The step at which the page stands. A long run has a frame only every few steps, and the page moves between those.

import { byId } from "./dom.js";
import { DAY, count } from "./words.js";

const LONGEST_PAUSE = 250; // milliseconds that count between two paints, so that a slow one does not skip ahead

class Clock extends EventTarget {
  #frames = [0];
  #last = 0;
  #wanted = 0; // kept while the run is too short for it
  #playing = null;
  dates = null; // that of the `first` step, and the `days` in each
  step = 0;

  get #frame() {
    return this.#frames.indexOf(this.step);
  }

  get #isAtEnd() {
    return this.step === this.#frames.at(-1);
  }

  get wanted() {
    return this.#wanted;
  }

  // In milliseconds, as `Date` counts them.
  timeOf(step) {
    return Date.parse(`${this.dates.first}Z`) + step * this.dates.days * DAY;
  }

  // A step's date if it has one, and else its number.
  nameOf(step) {
    if (!this.dates) return count(step);
    const timeStyle = this.dates.days < 1 ? "short" : undefined;
    return new Date(this.timeOf(step)).toLocaleString("en-GB", { dateStyle: "medium", timeStyle, timeZone: "UTC" });
  }

  // The steps that it can stand at, and the last of the run.
  span(frames, last, dates) {
    [this.#frames, this.#last, this.dates] = [frames, last, dates];
    byId("scrub").max = frames.length - 1;
    const before = this.step;
    this.#show();
    if (this.step !== before) this.dispatchEvent(new Event("move"));
  }

  goTo(step) {
    this.#wanted = Math.max(0, Math.round(step) || 0);
    this.#show();
    this.dispatchEvent(new Event("move"));
  }

  moveBy(frames) {
    this.goTo(this.#frames[Math.max(0, Math.min(this.#frame + frames, this.#frames.length - 1))]);
  }

  #show() {
    this.step = this.#frames.findLast((each) => each <= this.#wanted);
    const words = this.dates ? `${this.nameOf(this.step)}, step ${count(this.step)}` : `Step ${count(this.step)} of ${count(this.#last)}`;
    byId("step").textContent = byId("scrub").ariaValueText = words;
    byId("scrub").value = this.#frame;
  }

  pause() {
    this.#playing = null;
    byId("play").textContent = "Play";
  }

  play() {
    const run = (this.#playing = { before: performance.now(), owed: 0 });
    byId("play").textContent = "Pause";
    if (this.#isAtEnd) this.goTo(0);
    const tick = (now) => {
      if (this.#playing !== run) return;
      run.owed += (Math.max(0, Math.min(now - run.before, LONGEST_PAUSE)) / 1000) * byId("speed").value;
      if (run.owed >= 1) this.moveBy(Math.floor(run.owed));
      [run.before, run.owed] = [now, run.owed % 1];
      if (this.#isAtEnd) this.pause();
      else requestAnimationFrame(tick);
    };
    requestAnimationFrame(tick);
  }

  listen() {
    const paused = (move) => () => {
      this.pause();
      move();
    };
    byId("play").onclick = () => (this.#playing ? this.pause() : this.play());
    byId("back").onclick = paused(() => this.moveBy(-1));
    byId("forward").onclick = paused(() => this.moveBy(1));
    byId("scrub").oninput = paused(() => this.goTo(this.#frames[byId("scrub").value]));
  }
}

export const clock = new Clock();

// The position of the latest of some steps that is not after the clock's.
export const latest = (steps) => Math.max(0, steps.findLastIndex((step) => step <= clock.step));
