// The parts of a chart against time. World A's line is solid, and world B's is dashed.

import { clock } from "./clock.js";
import { shape } from "./dom.js";
import { ink } from "./theme.js";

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
