// The list of trips, beside the one that is open.

import { byId, el, fill, time } from "./dom.js";
import { badges } from "./evidence.js";
import { evidenceOf, matcher } from "./log.js";
import { empty, paged } from "./paging.js";
import { FILTERS, adjust, link } from "./place.js";
import { tripInFull } from "./trip.js";

let open = null;
let openUnder = "";
let focusWhenOpen = false;

function item(row, here) {
  return el(
    "li",
    link(
      { ...here, trip: row.number },
      { "aria-current": row === open, "data-trip": row.number, "data-key": row.number },
      el("span.marks", badges(row.verdict, row.action, row.result)),
      el("bdi", row.summary),
      el("span.quiet", el("bdi", row.route), time(row.time)),
    ),
  );
}

async function show(row) {
  const content = row ? tripInFull(row, await evidenceOf(row)) : [];
  if (row !== open) return;
  fill(byId("trip"), content);
  moveFocus();
}

function moveFocus() {
  if (focusWhenOpen) byId("trip").querySelector("h2")?.focus();
  focusWhenOpen = false;
}

/** The one in the address, else the newest. It stays open when newer ones come in. */
function choose(log, rows, here) {
  const filters = JSON.stringify(FILTERS.map((name) => here[name]));
  const kept = filters === openUnder && log.trips.get(open?.number);
  openUnder = filters;
  return log.trips.get(Number(here.trip)) || kept || (!log.reading && rows[0]) || null;
}

function nothing(log) {
  if (log.reading) return empty("Reading the log", "Trips appear as they are found.");
  if (log.trips.size) return empty("No trip matches", "Clear the filters to see them all.");
  return empty("No trips", "The records here hold no finding.");
}

export function renderTrips(log, here) {
  const rows = [...log.trips.values()].filter(matcher(here)).reverse();
  const chosen = choose(log, rows, here);
  if (chosen !== open) show((open = chosen));
  const [shown, pager] = paged(rows);
  fill(
    byId("list"),
    rows.length
      ? el(
          "ul",
          shown.map((row) => item(row, here)),
        )
      : nothing(log),
    pager,
  );
  byId("trip").hidden = !open;
  byId("trips").classList.toggle("opened", Boolean(open && here.trip));
  return rows.length;
}

/** At phone width an open trip takes the list's place instead. */
function isBeside() {
  return byId("trip").offsetParent !== null;
}

const STEPS = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" };

byId("list").addEventListener("keydown", (event) => {
  const next = event.target.closest("li")?.[STEPS[event.key]]?.firstChild;
  if (!next) return;
  event.preventDefault();
  next.focus();
  if (isBeside()) adjust({ trip: next.dataset.trip });
});

byId("list").addEventListener("click", (event) => {
  const number = Number(event.target.closest("a")?.dataset.trip);
  if (!number) return;
  focusWhenOpen = !event.detail || !isBeside();
  byId("trips").classList.add("opened");
  if (number === open?.number) moveFocus();
});

function backToList() {
  adjust({ trip: "" });
  byId("trips").classList.remove("opened");
  byId("list").querySelector('[aria-current="true"]')?.focus();
}

byId("back").addEventListener("click", backToList);
byId("trip").addEventListener("keydown", (event) => event.key === "Escape" && backToList());
