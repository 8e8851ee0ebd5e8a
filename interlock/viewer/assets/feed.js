// The page's side of server.py.

import { byId, el, fill } from "./dom.js";
import { icon } from "./icons.js";

const RETRY_MS = 2000;

function show(tone, text) {
  fill(byId("connection"), el(`span.pulse.${tone}`), text);
}

/** Call `handlers.reset`, `.batch` and `.state` with what the file holds or the server sends. */
export function listen(handlers) {
  byId("brand").prepend(icon("link"));
  const saved = document.querySelectorAll("script[data-event]");
  if (!saved.length) return connect(handlers);
  show("plain", "Snapshot");
  for (const script of saved) {
    handlers[script.dataset.event](JSON.parse(script.textContent));
    script.remove();
  }
}

function connect(handlers) {
  const source = new EventSource(`/events${location.search}`);
  for (const [name, handle] of Object.entries(handlers)) {
    source.addEventListener(name, (event) => handle(JSON.parse(event.data)));
  }
  source.addEventListener("open", () => show("good", "Live"));
  source.addEventListener("error", () => {
    // A browser reconnects by itself after a break, but not after a refusal.
    if (source.readyState !== EventSource.CLOSED) return show("bad", "Disconnected, retrying");
    show("bad", "Refused: too many pages, or an old address");
    setTimeout(connect, RETRY_MS, handlers);
  });
}
