// The shape of each state, under Matplotlib's names for them, so that figures and the page agree.

import { element, shape } from "./dom.js";
import { themed } from "./theme.js";

const around = (corners, radius, turn = 0) => Array.from({ length: corners }, (_, i) => {
  const angle = (2 * Math.PI * i) / corners + turn;
  return [radius(i) * Math.sin(angle), -radius(i) * Math.cos(angle)];
});
const plus = [[-1, -3], [1, -3], [1, -1], [3, -1], [3, 1], [1, 1], [1, 3], [-1, 3], [-1, 1], [-3, 1], [-3, -1], [-1, -1]];
const triangle = [[0, -1.25], [1.15, 0.8], [-1.15, 0.8]];
const CORNERS = {
  "^": triangle,
  v: triangle.map(([x, y]) => [x, -y]),
  "<": triangle.map(([x, y]) => [y, x]),
  ">": triangle.map(([x, y]) => [-y, x]),
  s: around(4, () => 1.2, Math.PI / 4),
  D: around(4, () => 1.2),
  d: around(4, (i) => (i % 2 ? 0.7 : 1.3)),
  p: around(5, () => 1.15),
  H: around(6, () => 1.1, Math.PI / 6),
  "*": around(10, (i) => (i % 2 ? 0.55 : 1.35)),
  P: plus.map(([x, y]) => [0.38 * x, 0.38 * y]),
  X: plus.map(([x, y]) => [0.28 * (x - y), 0.28 * (x + y)]),
  _: [[-1, -0.2], [1, -0.2], [1, 0.2], [-1, 0.2]],
};

// In an SVG, about a point.
export function symbol(look, x, y, radius = 4) {
  const { fill, line, marker } = themed(look);
  const paint = { fill, stroke: line, transform: `translate(${x} ${y})` };
  const points = CORNERS[marker]?.flat().map((each) => (radius * each).toFixed(2));
  return points ? shape("polygon", { points, ...paint }) : shape("circle", { r: 0.95 * radius, ...paint });
}

// On a canvas, about a point.
export function stamp(pen, look, x, y, radius) {
  const { fill, line, marker } = themed(look);
  pen.beginPath();
  if (CORNERS[marker]) for (const [across, down] of CORNERS[marker]) pen.lineTo(x + across * radius, y + down * radius);
  else pen.arc(x, y, 0.95 * radius, 0, 2 * Math.PI);
  pen.closePath();
  Object.assign(pen, { fillStyle: fill, strokeStyle: line, lineWidth: Math.min(radius / 4, 2) });
  pen.fill();
  pen.stroke();
}

export function keyEntry(look, ...words) {
  const icon = shape("svg", { width: 14, height: 14, "aria-hidden": true }, symbol(look, 7, 7, 5));
  return element("span", { className: "key" }, icon, ...words);
}
