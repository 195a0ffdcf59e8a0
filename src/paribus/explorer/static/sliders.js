// A control for each parameter. A slider has a box beside it, which also takes values beyond its ends.

import { element } from "./dom.js";
import { DAY } from "./words.js";

// Gives its `row`, and ways to `read` and `write` its text. A parameter that is drawn has none until it is held fixed.
export function control({ name, kind, value, levels, low, high, step, drawn, origin }, onChange) {
  const id = `param-${name}`;
  const row = (...parts) => element("div", { className: "slider" }, element("label", { htmlFor: id }, name), ...parts);
  if (kind === "switch") {
    const box = element("input", { id, type: "checkbox", onchange: onChange });
    return { row: row(box), read: () => String(Number(box.checked)), write: (text) => (box.checked = Boolean(Number(text))) };
  }
  if (kind === "choice") {
    const list = element("select", { id, onchange: onChange }, ...levels.map((level) => new Option(level, level)));
    return { row: row(list), read: () => list.value, write: (text) => choose(list, text) };
  }
  const { box, ...typed } = origin ? dateBox(id, origin) : numberBox(id, drawn);
  const slider = element("input", { id: `slider-${name}`, type: "range", min: low, max: high, step, ariaLabel: name });
  const write = (text) => {
    typed.write(text);
    slider.value = typed.read() || value;
  };
  box.onchange = () => {
    slider.value = typed.read() || value;
    onChange();
  };
  slider.oninput = () => {
    typed.write(slider.value);
    onChange();
  };
  const range = drawn ? [element("span", { className: "quiet" }, drawn)] : [];
  return { row: kind === "range" ? row(box, slider, ...range) : row(box), read: typed.read, write };
}

function numberBox(id, isDrawn) {
  const box = element("input", { id, type: "number", step: "any", placeholder: isDrawn ? "drawn" : "" });
  return { box, read: () => box.value, write: (text) => (box.value = text) };
}

// Its text is the days from `origin`. The box shows no part of a day, so one that was written is kept beside it.
function dateBox(id, origin) {
  const box = element("input", { id, type: "date" });
  const days = () => (box.valueAsNumber - Date.parse(origin)) / DAY;
  let written = "";
  return {
    box,
    read: () => (!box.value ? "" : written && Math.floor(written) === days() ? written : String(days())),
    write(text) {
      written = text;
      box.valueAsNumber = text && Number.isFinite(Number(text)) ? Date.parse(origin) + Math.floor(text) * DAY : NaN;
    },
  };
}

// Adds the choice if the list lacks it.
export function choose(list, text) {
  if (text && ![...list.options].some((option) => option.value === text)) list.append(new Option(text, text));
  list.value = text;
}
