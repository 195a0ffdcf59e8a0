// Joins the controls to the cards, and fetches their answers in order of urgency.

import { readAddress, writeAddress } from "./address.js";
import { markAll } from "./cards.js";
import { clock } from "./clock.js";
import { Controls } from "./controls.js";
import { curvesCard, drawCurves, listenToCurves } from "./curves.js";
import { diagramsCard, listenToDiagrams } from "./diagrams.js";
import { byId, showError } from "./dom.js";
import { moveCursors } from "./drawing.js";
import { drawEffect, effectCard, listenToEffect } from "./effect.js";
import { drawPeople, listenToPeople, peopleCard } from "./people.js";
import { drawPerson, listenToPerson, personCard } from "./person.js";
import { listenToRecipes } from "./recipes.js";
import { takeOver } from "./restarts.js";
import { ask } from "./server.js";

const PATIENCE = 400; // milliseconds for which curves under way are worth waiting, while a slider moves on
const STAGES = [[curvesCard], [peopleCard], [personCard, effectCard, diagramsCard]];
const CARDS = STAGES.flat();

let controls;
let asked; // the scenario that was last applied
let awaited = null; // the curves under way, and since when

const mark = () => markAll(CARDS, controls.read(), asked);
const remember = () => writeAddress({ ...controls.read(), mark: byId("mark").value, step: clock.wanted });

function apply() {
  asked = controls.read();
  refresh(asked);
  remember();
  return asked;
}

async function refresh(scenario) {
  const patience = awaited ? awaited.since + PATIENCE - performance.now() : 0;
  if (patience > 0) {
    mark();
    await Promise.race([awaited.curves, pause(patience)]);
    if (asked !== scenario) return;
  }
  for (const card of CARDS) card.turnTo(scenario);
  for (const cards of STAGES) {
    const drawn = Promise.all(cards.map((card) => card.answer(scenario, mark)));
    mark();
    if (cards.includes(curvesCard)) await curvesPainted(drawn);
    else await drawn;
    if (asked !== scenario || CARDS.some((card) => card.obstacle)) return;
  }
}

async function curvesPainted(curves) {
  const own = (awaited = { curves, since: performance.now() });
  await curves;
  if (awaited === own) awaited = null;
  // On few cores, more work would hold the new curves back. A hidden tab is never painted.
  await Promise.race([new Promise(requestAnimationFrame).then(() => pause(0)), pause(500)]);
}

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

function followAddress() {
  const { mark: marking, step, ...stated } = readAddress();
  const unknown = controls.write(stated);
  showError(byId("address-error"), unknown.length ? `The address also sets ${unknown.join(", ")}, which this model has no slider for.` : "");
  byId("mark").value = marking ?? "fate";
  byId("mark").value ||= "fate";
  clock.goTo(Number(step));
  apply();
}

function choose(id) {
  byId("person").value = id;
  drawPeople();
  apply();
}

function redraw() {
  for (const draw of [drawCurves, drawPeople, drawEffect, drawPerson]) draw();
}

function listen(model) {
  clock.listen();
  clock.addEventListener("move", moveCursors);
  clock.addEventListener("move", remember);
  listenToCurves(model);
  listenToPeople(choose);
  listenToEffect();
  listenToPerson(choose);
  listenToDiagrams();
  listenToRecipes(apply);
  for (const id of ["colour", "person", "mark"]) byId(id).addEventListener("change", redraw);
  byId("mark").addEventListener("change", remember);
  addEventListener("hashchange", followAddress);
  addEventListener("resize", redraw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
}

function start(model) {
  document.title = [model.title, "Paribus"].filter(Boolean).join(" · ");
  byId("title").textContent = model.title;
  byId("equations").textContent = model.equations;
  byId("people").hidden = byId("history").hidden = !model.opening.colour;
  byId("time").hidden = !model.opening.chart;
  controls = new Controls(model, apply, () => {
    mark();
    remember();
  });
  listen(model);
  takeOver();
  followAddress();
}

ask("description", {}).then(start, (error) => showError(byId("page-error"), error.message));
