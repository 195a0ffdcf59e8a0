// The parts of a chart against time. World A's line is solid, and world B's is dashed.

import { clock } from "./clock.js";
import { shape } from "./dom.js";
import { ink } from "./theme.js";
import { DAY } from "./words.js";

export const LINE_STYLES = [{ "stroke-width": 2 }, { "stroke-width": 1.5, "stroke-dasharray": "5 3" }];

// The least and the greatest of the finite values, moved apart if they are the same.
export function range(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return low < high ? [low, high] : low === high ? [low, low + Math.max(1, Math.abs(low) / 1e6)] : [0, 1];
}

export const scale = ([low, high], [start, end]) => (value) => start + ((value - low) / (high - low)) * (end - start);

export function ticks([low, high], count, leastGap = 0) {
  const rough = Math.max((high - low) / count, Math.abs(high) / 1e12);
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = Math.max(leastGap, power * [1, 2, 5, 10].find((each) => each * power >= rough));
  const first = Math.ceil(low / gap);
  return Array.from({ length: Math.floor(high / gap + 1e-9) - first + 1 }, (_, i) => Number(((first + i) * gap).toPrecision(14)) || 0);
}

// About so many steps, each with its `words`. Dates fall on the first of a month or a year, if the run has enough.
export function timeTicks(last, wanted) {
  const steps = ticks([0, last], clock.dates ? wanted / 1.3 : wanted, 1);
  const plain = steps.map((step) => ({ step, words: clock.nameOf(step) }));
  if (!clock.dates) return plain;
  const [first, final] = [0, last].map((step) => new Date(clock.timeOf(step)));
  const months = (final - first) / (30 * DAY);
  if (months < 3) return plain;
  const gap = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600].find((each) => months / each <= wanted) ?? 1200;
  const start = Math.ceil((12 * first.getUTCFullYear() + first.getUTCMonth()) / gap) * gap;
  const style = { year: "numeric", month: gap < 12 ? "short" : undefined, timeZone: "UTC" };
  return Array.from({ length: Math.ceil(months / gap) + 1 }, (_, i) => new Date(new Date(0).setUTCFullYear(0, start + i * gap)))
    .filter((date) => date >= first && date <= final)
    .map((date) => ({ step: (date - first) / (clock.dates.days * DAY), words: date.toLocaleDateString("en-GB", style) }));
}

export function label(words, x, y, anchor = "start", more = {}) {
  return shape("text", { x, y, "text-anchor": anchor, fill: ink("quiet"), "font-size": 11, ...more }, words);
}

// A missing value leaves a gap.
export function line({ steps, values }, x, y, colour, world) {
  const isFlat = (i) => values[i] === values[i - 1] && values[i] === values[i + 1];
  const moves = values.map((value, i) => {
    if (!Number.isFinite(value) || isFlat(i)) return "";
    return `${Number.isFinite(values[i - 1]) ? "L" : "M"}${x(steps[i]).toFixed(1)} ${y(value).toFixed(1)}`;
  });
  return shape("path", { d: moves.join(""), fill: "none", stroke: colour, "stroke-linejoin": "round", ...LINE_STYLES[world] });
}

// A line at the clock's step, which `moveCursors` keeps there.
export function cursor(x, top, bottom) {
  const made = shape("line", { class: "cursor", y1: top, y2: bottom, stroke: ink("ink") });
  made.follow = () => made.setAttribute("transform", `translate(${x(clock.step)})`);
  made.follow();
  return made;
}

export function moveCursors() {
  for (const each of document.querySelectorAll(".cursor")) each.follow();
}
