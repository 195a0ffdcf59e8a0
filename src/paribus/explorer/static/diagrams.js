// The card of diagrams. One opens no smaller than can be read, and scrolls if it is then too large.

import { Card } from "./cards.js";
import { byId, element } from "./dom.js";
import { ZOOM_STEP, listenForGestures } from "./gestures.js";
import { save } from "./saving.js";

const [LEAST_READABLE, LEAST_ZOOM, MOST_ZOOM] = [0.85, 0.05, 5];

const picture = element("img", { draggable: false });
let diagrams = [];
let zoom = 1;

const chosen = () => diagrams[byId("diagram").selectedIndex];

export const diagramsCard = new Card({
  id: "structure",
  needs: ["do", "outcome"],
  routes: () => ["diagrams"],
  show(reply) {
    const title = byId("diagram").value;
    diagrams = reply;
    byId("diagram").replaceChildren(...diagrams.map((each) => new Option(each.title, each.title, false, each.title === title)));
    open();
  },
});

function open() {
  Object.assign(picture, { src: chosen().address, alt: chosen().title });
  byId("drawing").replaceChildren(picture);
  zoomTo(Math.max(LEAST_READABLE, fitting()), 0, 0);
  byId("drawing").scrollTo(0, 0);
}

function fitting() {
  const tallest = parseFloat(getComputedStyle(byId("drawing")).maxHeight);
  return Math.min(1, (byId("drawing").offsetWidth - 1) / chosen().width, (tallest - 1) / chosen().height);
}

// About a point, in pixels from the frame's centre.
function zoomTo(wanted, x, y) {
  if (!chosen()) return false;
  const frame = byId("drawing");
  const [before, across, down] = [zoom, frame.clientWidth / 2 + x, frame.clientHeight / 2 + y];
  const [left, top] = [frame.scrollLeft + across, frame.scrollTop + down];
  zoom = Math.max(LEAST_ZOOM, Math.min(wanted, MOST_ZOOM));
  Object.assign(picture, { width: chosen().width * zoom, height: chosen().height * zoom });
  frame.scrollTo((left * zoom) / before - across, (top * zoom) / before - down);
  return zoom !== before;
}

export function listenToDiagrams() {
  const zoomBy = (factor, x = 0, y = 0) => zoomTo(zoom * factor, x, y);
  const fit = () => chosen() && zoomTo(fitting(), 0, 0);
  listenForGestures(byId("drawing"), { zoom: zoomBy, pan: (x, y) => byId("drawing").scrollBy(-x, -y), fit });
  byId("diagram").onchange = open;
  byId("diagram-in").onclick = () => zoomBy(ZOOM_STEP);
  byId("diagram-out").onclick = () => zoomBy(1 / ZOOM_STEP);
  byId("diagram-fit").onclick = fit;
  byId("diagram-svg").onclick = () => save("diagram.svg", Uint8Array.from(atob(picture.src.split(",")[1]), (each) => each.charCodeAt(0)));
}
