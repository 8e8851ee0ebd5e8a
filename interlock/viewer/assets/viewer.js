import { byId, count, fill } from "./dom.js";
import { listen } from "./feed.js";
import { Log } from "./log.js";
import { renderFilters, renderState, renderTotals } from "./overview.js";
import { FILTERS, link, place } from "./place.js";
import { records, sessions, touched } from "./tables.js";
import { renderTrips } from "./trips.js";

const TABS = { trips: "Trips", touched: "What it read", sessions: "Sessions", records: "All records" };
const TABLES = new Map(Object.entries({ touched, sessions, records }));
const MIN_REST_MS = 100;
const READING_REST_MS = 400;
const REST_PER_RENDER = 5;

let log = new Log();
let planned = false;
let rest = 0;

function render() {
  const here = place();
  const table = TABLES.get(here.view);
  if (!table) here.view = "trips";
  renderState(log);
  renderTotals(log, here);
  renderFilters(log, here);
  const tab = ([view, name]) =>
    link({ view, session: here.session }, { "aria-current": view === here.view, "data-key": view }, name);
  fill(byId("tabs"), Object.entries(TABS).map(tab));
  byId("trips").hidden = Boolean(table);
  const [matches, ...content] = table ? table(log, here) : [renderTrips(log, here)];
  fill(byId("table"), content);
  fill(byId("matches"), FILTERS.some((name) => here[name]) && count(matches, "result"));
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
    log = new Log();
    renderSoon();
  },
  batch(batch) {
    log.add(batch);
    renderSoon();
  },
  state(state) {
    log.update(state);
    renderSoon();
  },
});
