// Files for the user to keep. A figure carries its titles and its key, so that it can stand alone.

import { byId, element, shape, showError } from "./dom.js";
import { label } from "./drawing.js";
import { stamp, symbol } from "./markers.js";
import { Refusal, ask } from "./server.js";
import { ink } from "./theme.js";

const [MARGIN, LINE, ICON] = [14, 19, 18]; // in CSS pixels
const FAMILY = "system-ui, sans-serif";
const LINK_LIFE = 60_000; // milliseconds in which the browser can begin a download

export function download(name, contents) {
  const href = URL.createObjectURL(new Blob([contents], { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), LINK_LIFE);
}

// Under the model's title.
export function save(name, contents) {
  download(`${byId("title").textContent.replace(/[^\p{L}\p{N}]+/gu, "_") || "paribus"}-${name}`, contents);
}

// Asks the server for a button, which says meanwhile that it is at work. A refusal gives nothing.
export async function askFor(button, route, scenario) {
  if (button.ariaBusy === "true") return null;
  button.ariaBusy = "true";
  showError(byId("keep-error"), "");
  try {
    return await ask(route, scenario);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    showError(byId("keep-error"), error.message);
    byId("keep-error").scrollIntoView({ block: "nearest" });
    return null;
  } finally {
    button.ariaBusy = "false";
  }
}

export async function saveAnswer(button, route, scenario, name) {
  const text = await askFor(button, route, scenario);
  if (text) save(name, text);
}

// Lays pieces of text, each with any `look` before it, in lines of a width. Gives them with `x` and `y`, and the `bottom`.
function flowed(pieces, left, top, width, font = `12px ${FAMILY}`) {
  const pen = Object.assign(element("canvas").getContext("2d"), { font });
  let [x, y] = [0, top + LINE];
  const placed = pieces.map(({ look, text }) => {
    const length = pen.measureText(`${text} `).width + (look ? ICON + 8 : 0);
    if (x && x + length > width) [x, y] = [0, y + LINE];
    x += length;
    return { look, text, font, x: left + x - length, y };
  });
  return { placed, bottom: placed.length ? y : top };
}

const wordsOf = (text) => text.split(" ").filter(Boolean).map((each) => ({ text: each }));

// An SVG, under a title and above a key and some sentences.
export function saveFigure(name, title, svg, looks, sentences) {
  const [width, height] = ["width", "height"].map((side) => Number(svg.getAttribute(side)));
  const top = MARGIN + 1.5 * LINE;
  const key = flowed(looks.map((look) => ({ look, text: look.name })), MARGIN, top + height, width);
  const parts = key.placed.flatMap(({ look, text, x, y }) => [symbol(look, x + 6, y - 4, 5), label(text, x + ICON, y, "start", { "font-size": 12 })]);
  let { bottom } = key;
  for (const sentence of sentences) {
    const lines = Map.groupBy(flowed(wordsOf(sentence), MARGIN, bottom, width).placed, (word) => word.y);
    for (const [y, words] of lines) parts.push(label(words.map((word) => word.text).join(" "), MARGIN, (bottom = y)));
  }
  svg.setAttribute("x", MARGIN);
  svg.setAttribute("y", top);
  const figure = shape("svg", { width: width + 2 * MARGIN, height: bottom + MARGIN, "font-family": FAMILY },
    shape("rect", { width: "100%", height: "100%", fill: ink("card") }),
    label(title, MARGIN, MARGIN + 12, "start", { fill: ink("ink"), "font-size": 14, "font-weight": 600 }),
    svg, ...parts);
  save(`${name}.svg`, new XMLSerializer().serializeToString(figure));
}

// A PNG of canvases side by side, each with its `title` and `key`, above rows that have a `heading` and `entries`.
export function savePanels(panels, density, rows) {
  const [side, height] = [panels[0].canvas.width / density, panels[0].canvas.height / density];
  const lefts = panels.map((_, i) => MARGIN + i * (side + MARGIN));
  const width = lefts.at(-1) + side + MARGIN;
  const titles = panels.map(({ title }, i) => flowed(wordsOf(title), lefts[i], 4, side, `600 13px ${FAMILY}`));
  const lowest = (blocks) => Math.max(...blocks.map((block) => block.bottom));
  const top = lowest(titles) + 8;
  const keys = panels.map(({ key }, i) => flowed(key.map(({ look, words }) => ({ look, text: `${look.name}: ${words}` })), lefts[i], top + height, side));
  const blocks = [...titles, ...keys];
  for (const { heading, entries } of rows) {
    const pieces = [...wordsOf(heading), ...entries.map(({ look, words }) => ({ look, text: `${words} ${look.name}` }))];
    blocks.push(flowed(pieces, MARGIN, lowest(blocks) + 2, width - 2 * MARGIN));
  }
  const canvas = element("canvas", { width: width * density, height: (lowest(blocks) + MARGIN) * density });
  const pen = Object.assign(canvas.getContext("2d"), { fillStyle: ink("card") });
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.scale(density, density);
  panels.forEach((panel, i) => pen.drawImage(panel.canvas, lefts[i], top, side, height));
  for (const { look, text, font, x, y } of blocks.flatMap((block) => block.placed)) {
    if (look) stamp(pen, look, x + 7, y - 4, 5);
    Object.assign(pen, { font, fillStyle: ink("ink") }).fillText(text, x + (look ? ICON : 0), y);
  }
  canvas.toBlob((blob) => save("worlds.png", blob));
}
