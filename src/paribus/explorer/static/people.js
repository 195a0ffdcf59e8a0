// The card of the two worlds' people, with their keys and who differs between them.

import { Card, RUN } from "./cards.js";
import { clock, latest } from "./clock.js";
import { LETTERS, byId, element } from "./dom.js";
import { Frames } from "./frames.js";
import { ZOOM_STEP, listenForGestures } from "./gestures.js";
import { keyEntry } from "./markers.js";
import { MARKS, paint, personAt } from "./panel.js";
import { savePanels } from "./saving.js";
import { inLight, ink } from "./theme.js";
import { Viewport, unseen } from "./viewport.js";
import { count, people, percent, worldNames } from "./words.js";

const WORLDS = [0, 1];
const DIFFERENCES = { lower: "lower in A", higher: "higher in A", other: "otherwise different", alone: "in one world only" };
const EVENTS = { ...DIFFERENCES, lower: "saved", higher: "harmed" };
const MEANINGS = { lower: "have it only in B", higher: "have it only in A" };

const viewport = new Viewport();
let frames, scenario;

export const peopleCard = new Card({
  id: "people",
  needs: [...RUN, "colour", "outcome"],
  routes: ({ colour }) => (colour ? ["people"] : []),
  show(buffer, asked) {
    [frames, scenario] = [buffer && new Frames(buffer), asked];
    worldNames(asked).forEach((name, world) => (byId(`name-${world}`).textContent = name));
    MARKS.forEach((mark, code) => {
      if (!mark || !frames) return;
      const words = (frames.fate.isEvent ? EVENTS : DIFFERENCES)[mark];
      Object.assign(byId(`find-${mark}`), { hidden: !frames.fate.counts[code], textContent: `Next ${words}` });
    });
    drawPeople();
  },
});

export function drawPeople() {
  if (!frames) return;
  for (const world of WORLDS) {
    const canvas = byId(`world-${world}`);
    paint(canvas, viewOf(world), canvas.clientWidth, canvas.clientHeight, devicePixelRatio);
    canvas.classList.toggle("zoomed", viewport.zoom !== 1);
    byId(`key-${world}`).replaceChildren(...keyOf(world).map(({ look, words }) => keyEntry(look, `${look.name}: `, element("b", {}, words))));
  }
  const { heading, entries } = marked();
  byId("marked").replaceChildren(element("span", {}, heading), ...entries.map(({ look, words }) => keyEntry(look, element("b", {}, words), ` ${look.name}`)));
  byId("people-note").textContent = notes().join(" ");
  byId("map-all").hidden = !WORLDS.some((world) => unseen(frames, world, frameNow()).strays);
}

const frameNow = () => latest(frames.steps);
const isSample = () => frames.ids.length < frames.everyone;

function marksNow() {
  const which = ["fate", "value"].indexOf(byId("mark").value);
  return which < 0 ? new Uint8Array(frames.ids.length) : frames.at("marks", which, frameNow());
}

function viewOf(world) {
  const { clientWidth, clientHeight } = byId(`world-${world}`);
  const [codes, marks] = [frames.at("codes", world, frameNow()), marksNow()];
  const showsAll = !byId("only-marked").checked || byId("mark").value === "nobody";
  const shown = frames.order.filter((i) => codes[i] !== frames.absent && (showsAll || marks[i]));
  const chosen = frames.ids.indexOf(byId("person").value.trim());
  return { frames, codes, marks, shown, chosen, ...viewport.place(frames, world, frameNow(), clientWidth, clientHeight) };
}

function tally(codes, length) {
  const counts = new Array(length).fill(0);
  for (const code of codes) if (code < length) counts[code]++;
  return counts;
}

// A sample's counts would not be the population's, so it gives shares.
function keyOf(world) {
  const counts = tally(frames.at("codes", world, frameNow()), frames.key.length);
  const present = counts.reduce((a, b) => a + b, 0);
  const entries = frames.key.map((look, code) => ({ look, words: isSample() ? percent(counts[code] / present || 0) : count(counts[code]) }));
  const places = frames.placesAt(world, frameNow());
  const shaded = places ? tally(places.codes, places.key.length) : [];
  return [...entries, ...shaded.map((each, code) => ({ look: places.key[code], words: count(each) }))];
}

function presentInEither() {
  const [first, second] = WORLDS.map((world) => frames.at("codes", world, frameNow()));
  return first.filter((code, i) => code !== frames.absent || second[i] !== frames.absent).length;
}

function marked() {
  const { fate } = frames;
  const mark = byId("mark").value;
  if (mark === "nobody") return { heading: "", entries: [] };
  const counts = mark === "fate" ? fate.counts : tally(marksNow(), MARKS.length);
  const amount = mark === "value" && isSample() ? (each) => percent(each / presentInEither() || 0) : count;
  const isEvent = mark === "fate" && fate.isEvent;
  const entries = MARKS.flatMap((each, code) => {
    if (!each || !(counts[code] || (isEvent && MEANINGS[each]))) return [];
    const name = isEvent && MEANINGS[each] ? `${EVENTS[each]} (${MEANINGS[each]})` : DIFFERENCES[each];
    return [{ look: { name, fill: ink(each), line: ink(each), marker: "o" }, words: amount(counts[code]) }];
  });
  const total = amount(counts.slice(1).reduce((a, b) => a + b));
  const what = mark === "fate" ? fate.outcome : frames.colour + (frames.steps.length > 1 ? " at this step" : "");
  return { heading: `${total} differ in ${what}${entries.length ? ":" : ""}`, entries };
}

function notes() {
  const lost = WORLDS.map((world) => unseen(frames, world, frameNow()));
  const howMany = (kind) => {
    const [first, second] = lost.map((each) => each[kind]);
    return first === second ? first && people(first) : `${people(first)} in A and ${count(second)} in B`;
  };
  const chosen = byId("person").value.trim();
  return [
    isSample() && `A random ${count(frames.ids.length)} of the ${people(frames.everyone)} ${frames.hasTurnover ? "who ever live " : ""}are drawn. Fates, curves and the effect count everyone.`,
    isSample() && chosen && !frames.ids.includes(chosen) && `Person ${chosen} is not among them.`,
    frames.hasTurnover && !frames.map && "Each keeps one place, in order of entry, which is empty while they are absent.",
    howMany("nowhere") && `Not on the map, for want of a position: ${howMany("nowhere")}.`,
    howMany("strays") && `Far from the rest: ${howMany("strays")}.`,
  ].filter(Boolean);
}

function savePicture() {
  inLight(() => {
    const panels = WORLDS.map((world) => {
      const [canvas, { clientWidth, clientHeight }] = [element("canvas"), byId(`world-${world}`)];
      paint(canvas, viewOf(world), clientWidth, clientHeight, 3);
      return { canvas, title: `${LETTERS[world]}: ${worldNames(scenario)[world]}`, key: keyOf(world) };
    });
    const when = frames.steps.length > 1 ? `, ${byId("step").textContent.replace("Step", "step")}` : "";
    const { heading, entries } = marked();
    savePanels(panels, 3, [{ heading, entries }, { heading: [`${frames.colour}${when}, seed ${scenario.seed}.`, ...notes()].join(" "), entries: [] }]);
  });
}

// `choose(id)` hears of a click on a person.
export function listenToPeople(choose) {
  const redrawing = (change) => (...given) => {
    const result = frames && change(...given);
    drawPeople();
    return result;
  };
  const zoom = redrawing((...how) => viewport.zoomBy(...how));
  const pan = redrawing((x, y) => viewport.zoom !== 1 && viewport.pan(x, y));
  const fit = redrawing(() => viewport.fit());
  for (const world of WORLDS) {
    const click = (x, y) => {
      const id = frames?.ids[personAt(viewOf(world), x, y)];
      if (id !== undefined) choose(id);
    };
    listenForGestures(byId(`world-${world}`), { zoom, pan, fit, click, wheelZooms: true });
  }
  byId("map-in").onclick = () => zoom(ZOOM_STEP, 0, 0);
  byId("map-out").onclick = () => zoom(1 / ZOOM_STEP, 0, 0);
  byId("map-fit").onclick = fit;
  byId("map-all").onclick = redrawing(() => viewport.showEveryone(frames, frameNow()));
  byId("only-marked").onchange = drawPeople;
  byId("people-png").onclick = savePicture;
  clock.addEventListener("move", drawPeople);
  MARKS.forEach((mark, code) => {
    const onclick = () => {
      const ids = frames.fate.ids[code];
      choose(ids[(ids.indexOf(byId("person").value) + 1) % ids.length]);
    };
    if (mark) byId("finders").append(element("button", { id: `find-${mark}`, hidden: true, onclick }));
  });
}
