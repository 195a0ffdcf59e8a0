// The page's colours, light or dark, for what is drawn by script.

const root = document.documentElement;
const WHITE = "#FFFFFF";

export const ink = (name) => getComputedStyle(root).getPropertyValue(`--${name}`).trim();

// On a dark ground, white would outshine every other state, and the darkest lines would be lost.
export function themed(look) {
  if (getComputedStyle(root).colorScheme !== "dark") return look;
  return { ...look, fill: look.fill === WHITE ? ink("hollow") : look.fill, line: lightened(look.line) };
}

function lightened(colour) {
  const parts = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  const darkness = 1 - (0.3 * parts[0] + 0.59 * parts[1] + 0.11 * parts[2]) / 255;
  const share = Math.max(0, darkness - 0.45);
  return `rgb(${parts.map((part) => Math.round(part + share * (255 - part) * 1.3))})`;
}

// A figure that is saved is for paper.
export function inLight(draw) {
  root.classList.add("light");
  try {
    return draw();
  } finally {
    root.classList.remove("light");
  }
}
