// A card shows the answer to some of the scenario. It knows which, so it knows when it is out of date.

import { byId, element, showError } from "./dom.js";
import { Refusal, ask } from "./server.js";

const PLACES = ["do", "against", "params", "page"];
export const RUN = ["do", "against", "params", "seed"];

export class Card {
  #shown = null; // the subject of the answer that is drawn
  #answered = null; // the same, once no better answer is to come
  #isEmpty = true;
  #request = null;
  #failure = null;

  // `needs` are the parts of the scenario that its answer depends on. `routes(scenario)` are asked in turn, and
  // `show(answer, scenario, route)` draws each reply. With no routes, it gets null.
  constructor({ id, needs, routes, show }) {
    Object.assign(this, { needs, routes, show, section: byId(id) });
    this.status = element("p", { className: "status", hidden: true });
    this.error = element("pre", { className: "error", role: "alert", hidden: true });
    this.section.querySelector(".answer").before(this.status, this.error);
  }

  // A failure that no card could get past.
  get obstacle() {
    return this.#failure?.place ? this.#failure : null;
  }

  #subject(scenario) {
    return JSON.stringify(this.needs.map((part) => scenario[part]));
  }

  // Forgets any failure, and drops work on any other subject.
  turnTo(scenario) {
    this.#failure = null;
    if (this.#request && this.#request.subject !== this.#subject(scenario)) {
      this.#request.abort();
      this.#request = null;
    }
  }

  // Resolves when it has drawn a first answer, has failed, or has turned to something else.
  answer(scenario, onChange) {
    const subject = this.#subject(scenario);
    if (!this.#request && this.#answered !== subject) {
      const request = (this.#request = Object.assign(new AbortController(), { subject }));
      request.drawn = new Promise((resolve) => {
        const changed = () => resolve(onChange());
        this.#fetch(scenario, request, changed).finally(changed);
      });
    }
    return this.#request?.drawn;
  }

  async #fetch(scenario, request, onChange) {
    const routes = this.routes(scenario);
    try {
      for (const route of routes.length ? routes : [null]) {
        const answer = await (route && ask(route, scenario, request.signal));
        request.signal.throwIfAborted();
        if (route && answer === null) continue;
        [this.#shown, this.#answered, this.#isEmpty] = [request.subject, null, !route];
        this.show(answer, scenario, route);
        onChange();
      }
      this.#answered = request.subject;
    } catch (error) {
      if (request.signal.aborted) return;
      if (!(error instanceof Refusal)) throw error;
      this.#failure = { message: error.message, place: error.place };
    } finally {
      if (this.#request === request) this.#request = null;
    }
  }

  // Says how the drawing stands to what is `typed`, and gives any failure that still matters.
  mark(typed, asked, obstacle) {
    const subject = this.#subject(typed);
    const isEdited = subject !== this.#subject(asked);
    const isAnswered = subject === this.#answered;
    const isImproving = subject === this.#shown && subject === this.#request?.subject;
    const isStale = !isAnswered && !isImproving;
    const failure = isAnswered ? null : this.#failure;
    const why = isEdited ? "apply your edit" : reasonOf(obstacle ?? failure);
    this.status.textContent = why ? `${this.#shown ? "Out of date" : "No answer"}: ${why}` : "Updating…";
    this.status.hidden = !isStale;
    this.section.classList.toggle("stale", isStale);
    this.section.ariaBusy = String(!why && !isAnswered);
    for (const button of this.section.querySelectorAll(".save")) button.disabled = !isAnswered || this.#isEmpty;
    showError(this.error, failure && !failure.place && !isEdited ? failure.message : "");
    return failure && { ...failure, isEdited };
  }
}

function reasonOf(failure) {
  return failure && (failure.place === "page" ? "the explorer has stopped" : "see the error");
}

// Marks every card, and puts each error under its own box. An error fades when the text that caused it is edited.
export function markAll(cards, typed, asked) {
  const obstacle = cards.map((card) => card.obstacle).find(Boolean);
  const failures = cards.map((card) => card.mark(typed, asked, obstacle));
  for (const place of PLACES) {
    const failure = failures.find((each) => each?.place === place);
    showError(byId(`${place}-error`), failure?.message ?? "");
    byId(`${place}-error`).classList.toggle("edited", Boolean(failure?.isEdited));
    if (byId(place)) byId(place).ariaInvalid = String(Boolean(failure && !failure.isEdited));
  }
}
