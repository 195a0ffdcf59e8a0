// The card of the effect. Every word on it comes from the answer, so none can be of another question.

import { Card, RUN } from "./cards.js";
import { LETTERS, badge, byId, element, shape } from "./dom.js";
import { label, range, scale } from "./drawing.js";
import { save, saveFigure } from "./saving.js";
import { inLight, ink } from "./theme.js";
import { worldNames } from "./words.js";

const CONTRASTS = { difference: "A − B", ratio: "A ÷ B", effectiveness: "1 − A ÷ B" };

let answer, scenario, isRough;

export const effectCard = new Card({
  id: "effect",
  needs: [...RUN, "outcome", "scale"],
  routes: (asked) => (asked.outcome && asked.do.trim() !== asked.against.trim() ? ["rough_effect", "effect"] : []),
  show(reply, asked, route) {
    [answer, scenario, isRough] = [reply, asked, route === "rough_effect"];
    drawEffect();
  },
});

export function drawEffect() {
  if (!scenario) return;
  if (!answer) {
    const words = scenario.outcome ? "Write an intervention to see its effect." : "The model has no number to estimate an effect on.";
    return byId("estimate").replaceChildren(element("p", { className: "quiet" }, words));
  }
  const { estimate, interval, means, doubt } = answer.words;
  const rows = worldNames(scenario).map((name, world) =>
    element("tr", {}, element("th", { scope: "row" }, badge(world), " ", name), element("td", {}, means[world])));
  byId("estimate").replaceChildren(
    element("table", { id: "means" }, element("caption", {}, subject()), ...rows),
    element("p", { className: "headline" }, element("b", { id: "number" }, estimate), " ", element("span", { className: "quiet" }, contrast())),
    element("p", { id: "interval" }, `95% interval ${interval}`),
    bar(byId("estimate").clientWidth),
    element("p", { className: "doubt", hidden: !doubt || isRough }, `The interval may be too narrow. ${doubt}`),
    element("p", { className: "quiet" }, notes().join(" ")));
}

const subject = () => `Mean of ${answer.words.outcome} ${answer.words.when}`.trim();
const contrast = () => `${answer.words.scale}, ${CONTRASTS[answer.words.scale]}`;

function notes() {
  const { runs, notes } = answer.words;
  return isRough ? [`A first look, from ${runs} paired runs. More are under way.`] : [`Paired runs: ${runs}.`, ...notes];
}

function bar(width) {
  const { numbers: { estimate, low, high }, noEffect } = answer;
  const place = scale(range([estimate, low, high, noEffect]), [30, width - 30]);
  const x = (value) => Math.max(0, Math.min(place(Number(value)), width));
  const across = (x1, x2, stroke, thickness) => shape("line", { x1, x2, y1: 11, y2: 11, stroke, "stroke-width": thickness });
  return shape("svg", { width, height: 36, "aria-hidden": true },
    across(0, width, ink("grid"), 1),
    shape("line", { x1: x(noEffect), x2: x(noEffect), y1: 2, y2: 20, stroke: ink("quiet") }),
    label("no effect", x(noEffect), 32, "middle"),
    ...(low === null || high === null ? [] : [across(x(low), x(high), ink("accent"), 3)]),
    ...(estimate === null ? [] : [shape("circle", { cx: x(estimate), cy: 11, r: 4.5, fill: ink("accent") })]));
}

export function listenToEffect() {
  byId("effect-csv").onclick = () => save("effect.csv", answer.csv);
  byId("effect-svg").onclick = () => {
    const { estimate, interval, means, doubt } = answer.words;
    const worlds = worldNames(scenario).map((name, world) => `${LETTERS[world]}: ${name} (mean ${means[world]})`);
    const lines = [`${estimate} (95% interval ${interval}): ${contrast()}`, ...worlds, ...notes(), doubt, `Seed ${scenario.seed}.`];
    inLight(() => saveFigure("effect", subject(), bar(720), [], lines.filter(Boolean)));
  };
}
