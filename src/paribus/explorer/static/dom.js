// Making elements. Strings become text nodes, so nothing in a model can turn into markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function shape(tag, attributes = {}, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export const LETTERS = ["A", "B"];
export const badge = (world) => element("span", { className: world ? "badge second" : "badge" }, LETTERS[world]);

// An error's sentences wrap, but its source lines and their carets must stay lined up. An empty one is hidden.
export function showError(place, message) {
  if (place.dataset.message === message) return;
  place.dataset.message = message;
  place.hidden = !message;
  place.replaceChildren(...message.split("\n").map((line) => {
    const [, before, carets] = line.match(/^( +\| +)(\^+)$/) ?? [];
    const parts = carets ? [before, element("mark", {}, carets)] : [line];
    return element("span", { className: /^[ \d]+\| /.test(line) ? "source" : "" }, ...parts);
  }));
  const carets = place.querySelector("mark");
  if (carets) place.scrollLeft += carets.getBoundingClientRect().right + 30 - place.getBoundingClientRect().right;
}
