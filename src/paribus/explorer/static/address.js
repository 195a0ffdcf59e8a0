// The scenario in the page's address, after the #, which a browser sends to nobody.

const PARAM = "param.";
const [MOST_WRITES, PERIOD] = [25, 10_000]; // in milliseconds; browsers refuse many more
const PAUSE = 500; // between writes, after so many

let written = []; // when
let waiting = null;

// Only what the address states. Without a scenario in it, that is nothing.
export function readAddress() {
  const entries = [...new URLSearchParams(location.hash.slice(1))];
  const params = entries.filter(([key]) => key.startsWith(PARAM)).map(([key, text]) => [key.slice(PARAM.length), text]);
  return { ...Object.fromEntries(entries), params: Object.fromEntries(params) };
}

export function writeAddress({ params, ...others }) {
  const entries = [...Object.entries(others), ...Object.entries(params).map(([name, value]) => [PARAM + name, value])];
  const write = () => {
    history.replaceState(null, "", `#${new URLSearchParams(entries)}`);
    written.push(performance.now());
  };
  clearTimeout(waiting);
  written = written.filter((time) => time > performance.now() - PERIOD);
  if (written.length < MOST_WRITES) write();
  else waiting = setTimeout(write, written.at(-1) + PAUSE - performance.now());
}

addEventListener("hashchange", () => clearTimeout(waiting));
