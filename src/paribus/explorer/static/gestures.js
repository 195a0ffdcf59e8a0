// Wheel, drag, pinch and keys, as zooming and panning. Distances are in CSS pixels, from the element's centre.

const SLIP = 4; // how far a click may move
const KEY_PAN = 60;
export const ZOOM_STEP = 1.6;

// `zoom(factor, x, y)` tells whether it did anything. Unless `wheelZooms`, the wheel scrolls until Ctrl is held.
export function listenForGestures(target, { zoom, pan, fit, click, wheelZooms }) {
  const pointers = new Map();
  let travelled = 0;
  const point = (event) => {
    const { left, top, width, height } = target.getBoundingClientRect();
    return [event.clientX - left - width / 2, event.clientY - top - height / 2];
  };

  target.addEventListener("wheel", (event) => {
    if (!wheelZooms && !event.ctrlKey) return;
    const pixels = Math.max(-120, Math.min(event.deltaY * (event.deltaMode ? 40 : event.ctrlKey ? 4 : 1), 120));
    if (zoom(ZOOM_STEP ** (-pixels / 120), ...point(event)) || event.ctrlKey) event.preventDefault();
  }, { passive: false });

  target.onpointerdown = (event) => {
    if (event.button || event.offsetX > target.clientWidth || event.offsetY > target.clientHeight) return; // a scroll bar
    travelled = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, point(event));
    target.setPointerCapture(event.pointerId);
  };
  target.onpointermove = (event) => {
    const before = pointers.get(event.pointerId);
    if (!before) return;
    const now = point(event);
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    pointers.set(event.pointerId, now);
    travelled += distance(now, before);
    if (other) zoom(distance(now, other) / distance(before, other) || 1, ...other);
    else if (travelled > SLIP) pan(now[0] - before[0], now[1] - before[1]);
  };
  target.onpointerup = (event) => {
    if (pointers.delete(event.pointerId) && travelled <= SLIP) click?.(...point(event));
  };
  target.onpointercancel = (event) => pointers.delete(event.pointerId);

  const keys = {
    "+": () => zoom(ZOOM_STEP, 0, 0),
    "=": () => zoom(ZOOM_STEP, 0, 0),
    "-": () => zoom(1 / ZOOM_STEP, 0, 0),
    0: fit,
    ArrowLeft: () => pan(KEY_PAN, 0),
    ArrowRight: () => pan(-KEY_PAN, 0),
    ArrowUp: () => pan(0, KEY_PAN),
    ArrowDown: () => pan(0, -KEY_PAN),
  };
  target.onkeydown = (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  };
}

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
