// The card of curves against time, with each one's values at the clock's step.

import { Card, RUN } from "./cards.js";
import { clock, latest } from "./clock.js";
import { LETTERS, byId, element, shape } from "./dom.js";
import { cursor, label, line, range, scale, ticks, timeTicks } from "./drawing.js";
import { keyEntry, symbol } from "./markers.js";
import { saveAnswer, saveFigure } from "./saving.js";
import { inLight, ink, themed } from "./theme.js";
import { count, distinctly, worldNames } from "./words.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [56, 12, 8, 20];
const SYMBOLS_AT = [0.15, 0.4, 0.65, 0.9];

const hidden = new Set(); // the names of the curves that were clicked away
let answer, bands, scenario, stepAt;
let hasDraws = false;

export const curvesCard = new Card({
  id: "time",
  needs: [...RUN, "chart"],
  routes: () => (hasDraws ? ["curves", "bands"] : ["curves"]),
  show(reply, asked, route) {
    [answer, bands, scenario] = route === "bands" ? [answer, reply, asked] : [reply, null, asked];
    drawCurves();
  },
});

// The flat end of a long run is left off, unless people are coloured by something that may go on changing.
function lastShown() {
  const isCut = [scenario.chart, ""].includes(byId("colour").value) && !bands?.ends.length;
  return isCut ? answer.frames.find((step) => step >= answer.flatFrom) : answer.frames.at(-1);
}

export function drawCurves() {
  if (!answer) return;
  const last = lastShown();
  clock.span(answer.frames.filter((step) => step <= last), answer.frames.at(-1), answer.dates);
  const { svg, x, left, right } = chart(byId("curves").clientWidth, byId("curves").clientHeight);
  svg.append(cursor(x, TOP, byId("curves").clientHeight - BOTTOM));
  byId("curves").replaceChildren(svg);
  stepAt = scale([left, right], [0, last]);
  byId("curve-note").textContent = notes().join(" ");
  drawKey();
}

function chart(width, height) {
  const last = Math.max(lastShown(), 1);
  const upToLast = ({ steps, values }) => ({ steps, values: values.filter((_, i) => steps[i] <= last) });
  const curves = answer.curves
    .map((curve, i) => ({ ...themed(curve), look: curve, worlds: curve.worlds.map(upToLast), ends: bands?.ends[i] ?? [] }))
    .filter((curve) => !hidden.has(curve.name));
  const values = curves.flatMap((curve) => [...curve.worlds.flatMap((each) => each.values), ...curve.ends.flat(2)]);
  const extent = range(answer.countsPeople ? [0, ...values] : values);
  const levels = ticks(extent, height / 34, answer.countsPeople ? 1 : 0);
  const words = inWords(levels);
  const [left, right] = [Math.max(LEFT, ...words.map((each) => 7 * each.length + 8)), width - RIGHT];
  const [x, y] = [scale([0, last], [left, right]), scale(extent, [height - BOTTOM, TOP])];
  const svg = shape("svg", { width, height },
    ...levels.flatMap((level, i) => [
      shape("line", { x1: left, x2: right, y1: y(level), y2: y(level), stroke: ink("grid") }),
      label(words[i], left - 6, y(level) + 4, "end"),
    ]),
    ...timeTicks(last, width / 90).map(({ step, words }) => label(words, x(step), height - 4, x(step) > right - 20 ? "end" : "middle")),
    ...curves.flatMap((curve) => curve.ends.map((ends, world) => band(ends, x, y, curve.line, world))),
    ...curves.flatMap((curve) => curve.worlds.map((points, world) => line(points, x, y, curve.line, world))),
    ...curves.flatMap((curve) => (curve.marker ? curve.worlds.flatMap((points) => symbols(curve.look, points, x, y)) : [])));
  return { svg, x, left, right };
}

// Four digits may be a year, which takes no comma.
function inWords(values) {
  const areAmounts = answer.countsPeople || values.some((value) => Math.abs(value) >= 1e4);
  return distinctly(values).map((words) => (areAmounts && /^-?\d+$/.test(words) ? count(Number(words)) : words));
}

function band([lows, highs], x, y, colour, world) {
  const edge = (values) => values.flatMap((value, i) => (Number.isFinite(value) ? [`${x(bands.steps[i]).toFixed(1)},${y(value).toFixed(1)}`] : []));
  const style = world ? { "fill-opacity": 0.07, stroke: colour, "stroke-opacity": 0.5, "stroke-dasharray": "2 3" } : { "fill-opacity": 0.2 };
  return shape("polygon", { class: "band", points: [...edge(lows), ...edge(highs).reverse()].join(" "), fill: colour, ...style });
}

function symbols(look, { steps, values }, x, y) {
  const places = SYMBOLS_AT.map((share) => Math.floor(share * values.length));
  return places.filter((i) => Number.isFinite(values[i])).map((i) => symbol(look, x(steps[i]), y(values[i])));
}

function notes() {
  const last = answer.frames.at(-1);
  return [
    `${answer.countsPeople ? "Counts in" : "In"} one run. A is solid, and B dashed.`,
    bands?.ends.length && `Bands hold 90% of ${count(bands.runs)} runs, each at a draw of the parameters.`,
    lastShown() < last && `The curves then stay flat until ${clock.dates ? "" : "step "}${clock.nameOf(last)}.`,
    answer.leftOut && `${count(answer.leftOut)} more are only in the CSV.`,
  ].filter(Boolean);
}

const lookOf = (curve) => ({ ...curve, marker: curve.marker || "_" });

// The buttons are kept, so that one that has the focus keeps it.
function drawKey() {
  const buttons = byId("curve-key").children;
  while (buttons.length > answer.curves.length) buttons[buttons.length - 1].remove();
  answer.curves.forEach((curve, i) => {
    const button = buttons[i] ?? byId("curve-key").appendChild(element("button", { className: "plain", title: "Hide or show" }));
    const values = curve.worlds.map(({ steps, values }) => values[latest(steps)]);
    const words = inWords(values);
    const readings = words.flatMap((word, world) => [element("small", {}, ` ${LETTERS[world]} `), element("b", {}, word)]);
    button.replaceChildren(keyEntry(lookOf(curve), curve.name, ...readings));
    button.ariaPressed = String(!hidden.has(curve.name));
    button.onclick = () => {
      if (!hidden.delete(curve.name)) hidden.add(curve.name);
      drawCurves();
    };
  });
}

function saveChart() {
  const names = worldNames(scenario).map((name, world) => `${LETTERS[world]}: ${name}`);
  const key = answer.curves.filter((curve) => !hidden.has(curve.name)).map(lookOf);
  inLight(() => saveFigure("curves", scenario.chart, chart(720, 320).svg, key, [...names, ...notes(), `Seed ${scenario.seed}.`]));
}

export function listenToCurves(model) {
  hasDraws = Boolean(model.drawnFrom);
  byId("curves").onpointerdown = byId("curves").onpointermove = (event) => {
    if (!event.buttons || !answer) return;
    clock.pause();
    clock.goTo(Math.min(stepAt(event.clientX - byId("curves").getBoundingClientRect().left), lastShown()));
  };
  byId("curves-svg").onclick = saveChart;
  byId("curves-csv").onclick = (event) => saveAnswer(event.target, "curves_csv", scenario, "curves.csv");
  clock.addEventListener("move", () => answer && drawKey());
}
