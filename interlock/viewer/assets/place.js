// Where the reader is. It lives in the address, so that Back, reload and links work.

import { el } from "./dom.js";

export const FILTERS = ["search", "session", "verdict", "action", "result"];

export function place() {
  return { view: "trips", ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
}

export function address(to) {
  return `#${new URLSearchParams(Object.entries(to).filter(([, value]) => value).sort())}`;
}

/** Go to `changes` laid over the present place, without a step in the history. */
export function adjust(changes) {
  location.replace(address({ ...place(), ...changes }));
}

/** Write into the address what the page already shows. */
export function remember(changes) {
  history.replaceState(null, "", address({ ...place(), ...changes }));
}

export function link(to, ...content) {
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  return el("a", { href: address(to), "data-key": address(to), ...attributes }, content);
}
