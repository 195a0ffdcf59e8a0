// The report, and the command and the Python that give the page's answers.

import { byId, element } from "./dom.js";
import { askFor, download, saveAnswer } from "./saving.js";

// `apply()` applies whatever is in the boxes, and gives that scenario.
export function listenToRecipes(apply) {
  byId("report").onclick = () => saveAnswer(byId("report"), "report", apply(), "report.html");
  byId("recipes").onclick = async () => {
    const recipes = await askFor(byId("recipes"), "recipes", apply());
    if (recipes) open(recipes);
  };
  byId("recipe-close").onclick = () => byId("recipe").close();
  for (const button of document.querySelectorAll("[data-copies]")) {
    button.onclick = async () => {
      const code = byId(button.dataset.copies);
      getSelection().selectAllChildren(code);
      button.textContent = await navigator.clipboard.writeText(code.textContent).then(() => "Copied", () => "Press Ctrl+C");
    };
  }
}

function open({ commands, python, needs, unsaved }) {
  byId("command").textContent = commands;
  byId("python").textContent = python;
  byId("command-part").hidden = !commands;
  for (const button of document.querySelectorAll("[data-copies]")) button.textContent = "Copy";
  const notes = needs.length ? [`The Python needs your own ${needs.join(", ")}. `] : [];
  if (unsaved?.text) notes.push("First save the model: ", element("button", { onclick: () => download(unsaved.file, unsaved.text) }, unsaved.file));
  else if (unsaved) notes.push(`First call its save("${unsaved.file}").`);
  byId("recipe-note").replaceChildren(...notes);
  byId("recipe").showModal();
}
