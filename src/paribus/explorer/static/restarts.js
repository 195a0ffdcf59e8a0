// Each start has a new secret address. The browser remembers the latest, so that an earlier one leads to it.
// A secret that it keeps dies with its server, so a later owner of the port gains nothing.

const LATEST = "latest address";
const WAITING = "waiting scenario";

function ifAllowed(useStorage) {
  try {
    useStorage();
  } catch (error) {
    if (!(error instanceof DOMException)) throw error; // a notebook's frame may have no storage
  }
}

// On a live page: becomes the latest, and takes up any scenario that waits in this tab.
export function takeOver() {
  ifAllowed(() => {
    localStorage.setItem(location.pathname, "visited");
    localStorage.setItem(LATEST, location.pathname);
    if (!location.hash) history.replaceState(null, "", sessionStorage.getItem(WAITING));
    sessionStorage.removeItem(WAITING);
  });
}

// On an earlier address. Only one that was once live leads on, so that another site's link cannot run anything.
export function handOver() {
  ifAllowed(() => {
    const latest = localStorage.getItem(LATEST);
    if (localStorage.getItem(location.pathname) && latest !== location.pathname) location.replace(latest + location.hash);
    else sessionStorage.setItem(WAITING, location.hash);
  });
}
