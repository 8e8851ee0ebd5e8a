import { byId, count, fill, holdPosition } from "./dom.js";
import { listen } from "./feed.js";
import { Log } from "./log.js";
import { renderFilters, renderState, renderTotals } from "./overview.js";
import { FILTERS, address, link, place } from "./place.js";
import { secrets } from "./secrets.js";
import { records, sessions, touched } from "./tables.js";
import { renderTrips } from "./trips.js";

const TABS = {
  trips: "Trips",
  secrets: "Secrets",
  touched: "What it read",
  sessions: "Sessions",
  records: "All records",
};
const TABLES = new Map(Object.entries({ secrets, touched, sessions, records }));
const MIN_REST_MS = 100;
const READING_REST_MS = 400;
const REST_PER_RENDER = 5;

let log = new Log(renderSoon);
let planned = false;
let rest = 0;

function render() {
  const here = place();
  const table = TABLES.get(here.view);
  if (!table) here.view = "trips";
  const restore = holdPosition(address({ ...here, trip: "" }));
  renderState(log);
  // First, because it may settle which trip is open, and the links below keep that.
  byId("trips").hidden = Boolean(table);
  const [matches, ...content] = table ? table(log, here) : [renderTrips(log, here)];
  renderTotals(log, here);
  renderFilters(log, here);
  const tab = ([view, name]) =>
    link({ ...here, view, page: 0, from: "" }, { "aria-current": view === here.view, "data-key": view }, name);
  fill(byId("tabs"), Object.entries(TABS).map(tab));
  fill(byId("table"), content);
  fill(byId("matches"), FILTERS.some((name) => here[name]) && count(matches, "result"));
  restore();
}

/** A busy log must leave the page time to answer the reader. */
function renderSoon() {
  if (planned) return;
  planned = true;
  setTimeout(() => {
    const began = performance.now();
    planned = false;
    render();
    rest = Math.max(
      log.reading ? READING_REST_MS : MIN_REST_MS,
      (performance.now() - began) * REST_PER_RENDER,
    );
  }, rest);
}

addEventListener("hashchange", render);
listen({
  reset() {
    log = new Log(renderSoon);
    renderSoon();
  },
  batch(batch) {
    log.add(batch);
    renderSoon();
  },
  secrets(packed) {
    log.setSecrets(packed);
    renderSoon();
  },
  state(state) {
    log.update(state);
    renderSoon();
  },
});
