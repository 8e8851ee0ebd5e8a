// The list of trips, beside the one that is open.

import { byId, el, fill, time } from "./dom.js";
import { badges } from "./evidence.js";
import { evidenceOf, matcher } from "./log.js";
import { empty, paged } from "./paging.js";
import { adjust, link, remember } from "./place.js";
import { tripInFull } from "./trip.js";

const NARROW = matchMedia("(max-width: 860px)");

let open = null;
let revealed = false;
let focusWhenOpen = false;

function item(row, here) {
  return el(
    "li",
    { "data-row": row.id },
    link(
      { ...here, trip: row.id },
      { "aria-current": row === open, "data-trip": row.id, "data-key": row.id },
      el("span.marks", badges(row.verdict, row.action, row.result)),
      el("bdi", row.summary),
      el("span.quiet", el("bdi", [row.caller, row.route].filter(Boolean).join(" \u00b7 ")), time(row.time)),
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

/** The one in the address, else the newest. On a phone, the one that was last open stays marked. */
function choose(log, rows, here) {
  const kept = NARROW.matches && rows.find((row) => row.id === open?.id);
  return log.trip(here.trip) || kept || (!log.reading && !here.trip && rows[0]) || null;
}

/** After a reload, the list is scrolled to the open trip. */
function reveal() {
  revealed = true;
  const item = byId("list").querySelector('[aria-current="true"]');
  const list = item?.closest("ul");
  if (list) list.scrollTop += item.getBoundingClientRect().top - list.getBoundingClientRect().top;
}

function nothing(log) {
  if (log.reading) return empty("Reading the log", "Trips appear as they are found.");
  if (log.trips.size) return empty("No trip matches", "Clear the filters to see them all.");
  return empty("No trips", "The records here hold no finding.");
}

export function renderTrips(log, here) {
  const rows = [...log.trips.values()].filter(matcher(here)).reverse();
  const chosen = choose(log, rows, here);
  if (chosen && !here.trip && !NARROW.matches) remember({ trip: (here.trip = chosen.id) });
  if (chosen !== open) show((open = chosen));
  const isGone = here.trip && !open && !log.reading;
  const [shown, pager] = paged(rows);
  fill(
    byId("list"),
    isGone && el("p.gone.quiet", "The trip in the address is not in this log."),
    rows.length
      ? el(
          "ul",
          shown.map((row) => item(row, here)),
        )
      : nothing(log),
    pager,
  );
  if (open && !revealed) reveal();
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
  const id = event.target.closest("a")?.dataset.trip;
  if (!id) return;
  focusWhenOpen = !event.detail || !isBeside();
  byId("trips").classList.add("opened");
  if (id === open?.id) moveFocus();
});

function backToList() {
  if (NARROW.matches) adjust({ trip: "" });
  byId("trips").classList.remove("opened");
  byId("list").querySelector('[aria-current="true"]')?.focus();
}

byId("back").addEventListener("click", backToList);
byId("trip").addEventListener("keydown", (event) => event.key === "Escape" && backToList());
