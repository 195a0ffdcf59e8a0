// The card of one person: each variable's value at the clock's step in both worlds, above its history.

import { Card, RUN } from "./cards.js";
import { clock, latest } from "./clock.js";
import { badge, byId, element, shape } from "./dom.js";
import { cursor, line, range, scale } from "./drawing.js";
import { saveAnswer } from "./saving.js";
import { ink, themed } from "./theme.js";
import { count, distinctly, worldNames } from "./words.js";

const MOST_CHANGES_TOLD = 12;
const [STRIP, SPARKLINE, BADGE] = [12, 32, 24]; // in pixels
const DIGITS = 6;

let answer, scenario, choose;
let readings = []; // each variable, with the cells of its present values

export const personCard = new Card({
  id: "history",
  needs: [...RUN, "person"],
  routes: ({ person }) => (person ? ["person"] : []),
  show(reply, asked) {
    [answer, scenario] = [reply, asked];
    drawPerson();
  },
});

// The variable that colours the worlds comes first, and then whatever differs, with single values before histories.
export function drawPerson() {
  byId("who").textContent = answer ? `Person ${scenario.person}` : "One person";
  readings = [];
  if (!answer) {
    return byId("variables").replaceChildren(element("p", { className: "quiet" }, "Click on anyone, or type an id, to see their two histories."));
  }
  const rank = ({ name, differs, varies }) => (name === byId("colour").value ? 0 : 1 + 2 * !differs + varies);
  const variables = answer.variables.toSorted((a, b) => rank(a) - rank(b));
  const names = worldNames(scenario).map((name, world) => element("p", { className: "quiet world" }, badge(world), " ", name));
  const heads = names.map((_, world) => element("th", { scope: "col" }, badge(world)));
  const head = element("thead", {}, element("tr", {}, element("th", { id: "person-step" }), ...heads));
  const width = byId("variables").clientWidth - 8;
  const rows = variables.map((each) => rowsOf(each, width));
  byId("variables").replaceChildren(...names, element("table", {}, head, ...rows.slice(0, 1), ...answer.relations.map(relation), ...rows.slice(1)));
  showReadings();
}

function rowsOf(variable, width) {
  const cells = variable.worlds.map(() => element("td"));
  readings.push({ variable, cells });
  const rows = [element("tr", { className: variable.differs ? "differs" : "" }, element("th", { scope: "row" }, variable.name), ...cells)];
  if (variable.varies) {
    const history = variable.key ? variable.worlds.flatMap((_, world) => episodes(variable, world, width)) : sparkline(variable, width);
    rows.push(element("tr", {}, element("td", { colSpan: 3, className: "past" }, ...history)));
  }
  return element("tbody", {}, ...rows);
}

// Other people: their source, their children and so on. An infection has a step and a layer, and may have no person.
function relation({ name, worlds }) {
  const entry = ({ id, step, layer }) => {
    const how = step === undefined ? [] : [" ", element("span", { className: "quiet" }, [when(step), layer].filter(Boolean).join(", "))];
    return element("div", {}, id === null ? "no person" : link(id), ...how);
  };
  const cells = worlds.map(({ people, count: all }) => {
    const more = all > people.length ? `and ${count(all - people.length)} more` : all ? "" : "nobody";
    return element("td", {}, ...people.map(entry), more);
  });
  const className = JSON.stringify(worlds[0]) === JSON.stringify(worlds[1]) ? "" : "differs";
  return element("tbody", {}, element("tr", { className }, element("th", { scope: "row" }, name), ...cells));
}

// The card is about to be drawn again, so the focus goes to what stays.
function link(id) {
  const onclick = () => {
    byId("variables").focus();
    choose(id);
  };
  return element("button", { className: "plain link", title: id, onclick }, id);
}

function showReadings() {
  if (!answer) return;
  byId("person-step").textContent = answer.last ? `${clock.dates ? "" : "Step "}${clock.nameOf(clock.step)}` : "";
  for (const { variable: { key, worlds, varies, namesPeople }, cells } of readings) {
    const values = worlds.map(({ steps, values }) => values[latest(steps)]);
    const words = key ? values.map((value) => key[value]?.name ?? "missing") : distinctly(values, DIGITS);
    cells.forEach((cell, world) => {
      const text = absence(world, varies) ?? (namesPeople && values[world] === null ? "nobody" : words[world]);
      if (cell.textContent !== text) cell.replaceChildren(namesPeople && text === key[values[world]]?.name ? link(text) : text);
    });
  }
}

// Why they have no value in a world, if they have none.
function absence(world, isNow) {
  const stay = answer.stays[world];
  if (!stay) return "never there";
  if (isNow && clock.step < stay[0]) return "not yet there";
  return isNow && clock.step > stay[1] ? "has left" : null;
}

const when = (step) => `${clock.dates ? "on" : "at"} ${clock.nameOf(step)}`;
const timeScale = (width) => scale([0, Math.max(answer.last, 1)], [BADGE, width - 3]);

function episodes({ key, worlds }, world, width) {
  const { steps, values, changes } = worlds[world];
  const [first, last] = answer.stays[world] ?? [Infinity, -Infinity];
  const x = timeScale(width);
  const all = steps.map((start, i) => ({ start, end: steps[i + 1] ?? answer.last + 1, look: key[values[i]] }));
  const lived = all.filter(({ start }) => start >= first && start <= last);
  const longestFirst = lived.filter((each) => each.look).sort((a, b) => b.end - b.start - (a.end - a.start)); // so that none hides a short one
  const boxes = longestFirst.map(({ start, end, look }) => {
    const { fill, line } = themed(look);
    const box = { x: x(start), y: 0.5, width: Math.max(Math.min(x(end), width - 1) - x(start), 1), height: STRIP - 1 };
    return shape("rect", { ...box, fill, stroke: line, "stroke-width": 0.5 });
  });
  const told = lived.slice(0, MOST_CHANGES_TOLD + 1).map(({ start, look }) => (look?.name ?? "missing") + (start ? ` ${when(start)}` : ""));
  const untold = changes - (all.length - lived.length) - MOST_CHANGES_TOLD;
  const ending = untold > 0 ? `, and ${count(untold)} more changes` : last < answer.last ? `, left ${when(last)}` : changes ? "" : " throughout";
  return [
    element("div", { className: "strip" }, badge(world), shape("svg", { width, height: STRIP, "aria-hidden": true }, ...boxes, cursor(x, 0, STRIP))),
    element("p", { className: "quiet story" }, lived.length ? told.join(" → ") + ending : "never there"),
  ];
}

function sparkline({ worlds }, width) {
  const known = worlds.flatMap((each) => each.values).filter(Number.isFinite);
  const extent = range(known);
  const [x, y] = [timeScale(width), scale(extent, [SPARKLINE - 2, 2])];
  const lines = worlds.map((points, world) => line(points, x, y, ink(world ? "quiet" : "accent"), world));
  const span = new Set(known).size > 1 ? `from ${distinctly(extent).join(" to ")}` : "";
  return [shape("svg", { width, height: SPARKLINE, "aria-hidden": true }, ...lines, cursor(x, 0, SPARKLINE)), element("p", { className: "quiet story" }, span)];
}

// `onChoose(id)` hears of a click on someone whom this person names, or who names them.
export function listenToPerson(onChoose) {
  choose = onChoose;
  byId("person-csv").onclick = (event) => saveAnswer(event.target, "person_csv", scenario, "person.csv");
  clock.addEventListener("move", showReadings);
}
