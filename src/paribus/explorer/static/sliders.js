// A control for each parameter. A slider has a box beside it, which also takes values beyond its ends.

import { element } from "./dom.js";

// Gives its `row`, and ways to `read` and `write` its text. A parameter that is drawn has none until it is held fixed.
export function control({ name, kind, value, levels, low, high, step, drawn }, onChange) {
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
  const box = element("input", { id, type: "number", step: "any", placeholder: drawn ? "drawn" : "" });
  const slider = element("input", { id: `slider-${name}`, type: "range", min: low, max: high, step, ariaLabel: name });
  const write = (text) => {
    box.value = text;
    slider.value = box.value || value;
  };
  box.onchange = () => {
    write(box.value);
    onChange();
  };
  slider.oninput = () => {
    box.value = slider.value;
    onChange();
  };
  const range = drawn ? [element("span", { className: "quiet" }, drawn)] : [];
  return { row: kind === "range" ? row(box, slider, ...range) : row(box), read: () => box.value, write };
}

// Adds the choice if the list lacks it.
export function choose(list, text) {
  if (text && ![...list.options].some((option) => option.value === text)) list.append(new Option(text, text));
  list.value = text;
}
