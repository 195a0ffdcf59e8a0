// Asking the explorer's server.

const STOPPED = "The explorer has stopped. Start it again, and then reload this page: its address keeps your scenario.";
const BROKEN = "The explorer failed. Its terminal says why.";

// `place` is "do", "against", "params" or "page"; or null, if it concerns only what was asked for.
export class Refusal extends Error {
  constructor(message, place) {
    super(message);
    this.place = place;
  }
}

// Once `signal` aborts a request, the server drops its work.
export async function ask(route, scenario, signal) {
  try {
    const response = await fetch(route, { method: "POST", body: JSON.stringify(scenario), signal });
    const isJson = response.headers.get("content-type") === "application/json";
    if (response.status === 200) return await (isJson ? response.json() : response.arrayBuffer());
    if (response.status >= 500) throw new Refusal(BROKEN, null);
    if (!isJson) throw new Refusal(STOPPED, "page");
    const { error, place } = await response.json();
    throw new Refusal(error, place);
  } catch (error) {
    throw error instanceof TypeError ? new Refusal(STOPPED, "page") : error;
  }
}
