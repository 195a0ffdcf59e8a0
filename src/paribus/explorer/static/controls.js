// The boxes, lists and sliders. The scenario is whatever they hold.

import { byId } from "./dom.js";
import { choose, control } from "./sliders.js";

const BOXES = ["do", "against"];
const LINES = ["seed", "person"];
const LISTS = ["outcome", "scale", "colour", "chart"];

export class Controls {
  #params = new Map();

  // `onChange` hears when the user wants an answer, and `onEdit` of each key that they press before that.
  constructor(model, onChange, onEdit) {
    this.opening = model.opening;
    for (const each of model.sliders) this.#params.set(each.name, { ...each, ...control(each, onChange) });
    byId("sliders").replaceChildren(...[...this.#params.values()].map((each) => each.row));
    for (const [list, choices] of Object.entries(model.choices)) byId(list).append(...choices.map((each) => new Option(each, each)));
    byId("do").placeholder = `such as: ${model.example}`;
    byId("drawn").hidden = !model.drawnFrom;
    byId("drawn").textContent = `Those with an empty box are drawn from ${model.drawnFrom}. A value holds one fixed.`;

    for (const id of [...LINES, ...LISTS]) byId(id).onchange = onChange;
    for (const id of [...BOXES, ...LINES, "sliders"]) byId(id).oninput = onEdit;
    for (const id of BOXES) {
      byId(id).onkeydown = (event) => {
        if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) onChange();
      };
    }
    byId("apply").onclick = onChange;
    byId("reseed").onclick = () => {
      byId("seed").value = Math.floor(Math.random() * 1e6);
      onChange();
    };
    byId("reset").onclick = () => {
      this.write({ ...this.read(), params: {}, seed: this.opening.seed });
      onChange();
    };
  }

  // Of the parameters, it has those that were moved, or were stated when the explorer started.
  read() {
    const params = {};
    for (const { name, value, drawn, read } of this.#params.values()) {
      const number = read() === "" ? null : Number(read());
      if (number !== (drawn ? null : value) || Object.hasOwn(this.opening.params, name)) params[name] = number;
    }
    const texts = [...BOXES, ...LISTS].map((id) => [id, byId(id).value]);
    return { ...Object.fromEntries([...texts, ...LINES.map((id) => [id, byId(id).value.trim()])]), params };
  }

  // Whatever is left out is as at the opening. Gives the names of any parameters that the model lacks.
  write(stated) {
    const scenario = { ...this.opening, ...stated };
    for (const id of [...BOXES, ...LINES]) byId(id).value = scenario[id];
    choose(byId("outcome"), scenario.outcome); // which may be any expression
    for (const id of LISTS) {
      byId(id).value = scenario[id];
      byId(id).value ||= this.opening[id];
    }
    const given = new Map(Object.entries(stated.params));
    for (const { name, value, drawn, write } of this.#params.values()) write(String(given.get(name) ?? (drawn ? "" : value)));
    return [...given.keys()].filter((name) => !this.#params.has(name));
  }
}
