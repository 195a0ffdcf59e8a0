// Where each person is in a panel, on a map or in a grid. Both worlds share one zoom and one centre.

const [SMALLEST, LARGEST] = [7, 26]; // a person's token, in CSS pixels
const GRID_MARGIN = 6;
const MOST_ZOOM = 5000;
const FAN_REACH = 24; // how far those who share a place may be spread, before any zoom
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
const SLACK = 1e-6; // of the box, for rounding

export class Viewport {
  zoom = 1;
  shift = [0, 0]; // of the centre from that of the box, whose longer side is 1
  #leastZoom = 1;
  #scale = 1; // pixels to that side, as last placed
  #room = 1; // the shorter side of the panel, in the same unit, before any zoom
  #fans = new WeakMap();

  fit() {
    [this.zoom, this.#leastZoom, this.shift] = [1, 1, [0, 0]];
  }

  // Far enough out for any strays too.
  showEveryone(frames, frame) {
    const ends = ["across", "up"].map((axis) => {
      const values = [0, 1].flatMap((world) => [...frames.at(axis, world, frame)]).filter(Number.isFinite);
      return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
    });
    const box = boxOf(frames);
    this.zoom = this.#leastZoom = Math.min(1, this.#room / Math.max(...ends.map(([low, high]) => high - low)));
    this.shift = ends.map(([low, high], axis) => (low + high - box[axis]) / 2);
  }

  // About a point, in pixels from the centre. Tells whether anything changed.
  zoomBy(factor, x, y) {
    const zoom = Math.max(this.#leastZoom, Math.min(this.zoom * factor, MOST_ZOOM));
    const ratio = zoom / this.zoom;
    this.pan(x * (1 / ratio - 1), y * (1 / ratio - 1));
    this.zoom = zoom;
    this.#scale *= ratio;
    if (zoom === 1 && this.#leastZoom === 1) this.fit();
    return ratio !== 1;
  }

  pan(x, y) {
    this.shift = [this.shift[0] - x / this.#scale, this.shift[1] + y / this.#scale];
  }

  // Everyone's `x` and `y` in pixels from the panel's centre, NaN if they have none; the `size` of a token; and any `places`.
  place(frames, world, frame, width, height) {
    const [across, up] = coordinates(frames, world, frame);
    const box = boxOf(frames);
    const roomy = Math.max(SMALLEST, Math.min(0.95 * Math.sqrt((width * height) / across.length), LARGEST));
    const margin = frames.map ? 0.6 * roomy + Math.min(FAN_REACH, roomy * this.#fanOf(frames, 0, 0).widest) : GRID_MARGIN;
    const fitting = Math.min((width - 2 * margin) / box[0], (height - 2 * margin) / box[1]);
    this.#room = (Math.min(width, height) - 2 * margin) / fitting;
    const scale = (this.#scale = this.zoom * (frames.map ? fitting : Math.min(fitting, 1.4 * LARGEST * frames.columns)));
    const size = frames.map ? Math.min(roomy * Math.max(1, this.zoom) ** 0.3, LARGEST) : scale / frames.columns;
    const toX = (each) => (each - box[0] / 2 - this.shift[0]) * scale;
    const toY = (each) => (box[1] / 2 + this.shift[1] - each) * scale;
    const [x, y] = [across.map(toX), up.map(toY)];
    const places = frames.placesAt(world, frame);
    if (frames.map) {
      const { radii, angles, reaches } = this.#fanOf(frames, world, frame);
      radii.forEach((radius, i) => {
        const pixels = radius && radius * Math.min(size, (FAN_REACH * Math.max(1, this.zoom)) / reaches[i]);
        x[i] += pixels * Math.cos(angles[i]);
        y[i] += pixels * Math.sin(angles[i]);
      });
    }
    return { x, y, size, scale, places: places && { ...places, x: places.across.map(toX), y: places.up.map(toY) } };
  }

  #fanOf(frames, world, frame) {
    const [across, up] = coordinates(frames, world, frame);
    if (!this.#fans.has(frames)) this.#fans.set(frames, new Map());
    const known = this.#fans.get(frames);
    const key = `${across.byteOffset} ${up.byteOffset}`;
    if (!known.has(key)) known.set(key, fan(across, up));
    return known.get(key);
  }
}

// How many of those present have no position, and how many lie outside the box that the map fits.
export function unseen(frames, world, frame) {
  const found = { nowhere: 0, strays: 0 };
  if (!frames.map) return found;
  const [across, up] = coordinates(frames, world, frame);
  const [width, height] = boxOf(frames);
  frames.at("codes", world, frame).forEach((code, i) => {
    if (code === frames.absent) return;
    if (Number.isNaN(across[i] + up[i])) found.nowhere++;
    else if (Math.min(across[i], up[i], width - across[i], height - up[i]) < -SLACK) found.strays++;
  });
  return found;
}

function boxOf({ map, columns, ids }) {
  const sides = map ? [map.width, map.height] : [columns, Math.ceil(ids.length / columns)];
  return sides.map((side) => side / Math.max(...sides));
}

function coordinates(frames, world, frame) {
  if (frames.map) return [frames.at("across", world, frame), frames.at("up", world, frame)];
  const { columns, ids } = frames;
  const top = boxOf(frames)[1];
  const across = Float32Array.from(ids, (_, i) => ((i % columns) + 0.5) / columns);
  return [across, Float32Array.from(ids, (_, i) => top - (Math.floor(i / columns) + 0.5) / columns)];
}

// No zoom could part a household, so those who share a place go round it like a sunflower's seeds. Lengths are in tokens.
function fan(across, up) {
  const groups = Map.groupBy(across.keys(), (i) => `${across[i]} ${up[i]}`);
  const [radii, angles, reaches] = [0, 1, 2].map(() => new Float32Array(across.length));
  let widest = 0;
  for (const members of groups.values()) {
    if (members.length < 2 || Number.isNaN(across[members[0]] + up[members[0]])) continue;
    const reach = 0.6 * Math.sqrt(members.length);
    members.forEach((i, rank) => ([radii[i], angles[i], reaches[i]] = [0.6 * Math.sqrt(rank + 0.5), rank * GOLDEN_ANGLE, reach]));
    widest = Math.max(widest, reach);
  }
  return { radii, angles, reaches, widest };
}
