// What stands above every view: the state of the log, the totals and the filters.

import { byId, count, el, fill, number, visible } from "./dom.js";
import { RESULT_TONES } from "./evidence.js";
import { icon } from "./icons.js";
import { FILTERS, adjust, link } from "./place.js";

const MAX_SESSION_CHOICES = 500;
const RESULTS = { leaked: "Leaked", stopped: "Stopped", passed: "Let through", waiting: "Awaiting approval" };
const CHAIN = {
  checking: ["plain", "waiting", "Checking the chain"],
  intact: ["good", "stopped", "Chain verified"],
  broken: ["bad", "leaked", "Chain broken"],
  unchecked: ["plain", "waiting", "Chain not checked"],
};

function banner(tone, title, text) {
  return el(`p.banner.${tone}`, el("strong", title), " ", text);
}

export function renderState({ state, size, reading }) {
  const { name = "", chain = { status: "checking" }, problem, unreadable, dropped } = state ?? {};
  const [tone, shape, title] = CHAIN[chain.status];
  const [trips, others] = dropped ? [dropped.trips[0], dropped.others[0]] : [0, 0];
  fill(byId("name"), name);
  fill(byId("chain"), el(`span.pill.${tone}`, icon(shape), title));
  fill(byId("reading"), reading ? `Reading, ${count(size, "record")} so far` : count(size, "record"));
  fill(
    byId("warnings"),
    problem && banner("bad", problem, ""),
    chain.status === "broken" &&
      banner(
        "bad",
        "The chain does not verify.",
        `${chain.detail} What can be read is shown, but may not be what was written.`,
      ),
    chain.status === "unchecked" && banner("plain", "The chain was not checked.", chain.detail),
    unreadable > 0 &&
      banner(
        "bad",
        `${count(unreadable, "line")} cannot be read.`,
        "The \u201cAll records\u201d view shows where.",
      ),
    trips + others > 0 &&
      banner(
        "plain",
        `The oldest ${count(trips, "trip")} and ${count(others, "other record")} are left out.`,
        "To see them, view one of the rotated files.",
      ),
  );
  fill(
    byId("head"),
    chain.status === "intact" && [
      `${chain.detail} Head: `,
      el("code", chain.head),
      el("br"),
      "A log that was cut short or rewritten whole shows only against a head that you keep elsewhere.",
    ],
  );
}

export function renderTotals(log, here) {
  const totals = { leaked: 0, stopped: 0, passed: 0, waiting: 0 };
  for (const trip of log.trips.values())
    if (!here.session || trip.session === here.session) totals[trip.result] += 1;
  const tile = ([result, name]) => {
    const chosen = here.result === result;
    return link(
      { ...here, view: "", trip: "", page: 0, from: "", result: chosen ? "" : result },
      {
        class: `tile ${totals[result] ? RESULT_TONES[result] : "plain"}`,
        "aria-current": chosen,
        "data-key": result,
      },
      icon(result),
      el("strong", number(totals[result])),
      " ",
      name,
    );
  };
  fill(byId("totals"), Object.entries(RESULTS).map(tile));
}

let offered = [];

function offerSessions(log, chosen) {
  const seen = new Set();
  for (const lane of [log.others, log.trips])
    for (const row of lane.values()) if (row.session) seen.add(row.session);
  const ids = [...seen].sort().reverse().slice(0, MAX_SESSION_CHOICES);
  if (chosen && !ids.includes(chosen)) ids.unshift(chosen);
  if (String(ids) === String(offered)) return;
  offered = ids;
  const select = byId("session");
  select.replaceChildren(select.firstElementChild, ...ids.map((id) => new Option(visible(id), id)));
}

export function renderFilters(log, here) {
  offerSessions(log, here.session);
  for (const control of byId("filters").querySelectorAll("input, select")) {
    if (!control.matches("input:focus")) control.value = here[control.id] ?? "";
  }
  byId("verdict").hidden = byId("action").hidden = !["trips", "records"].includes(here.view);
  byId("session").hidden = here.view === "secrets";
  byId("clear").hidden = !FILTERS.some((name) => here[name]);
}

byId("filters").addEventListener("input", ({ target }) =>
  adjust({ [target.id]: target.value, page: 0, from: "", trip: "" }),
);
byId("clear").addEventListener("click", () => {
  adjust({ ...Object.fromEntries(FILTERS.map((name) => [name, ""])), page: 0, from: "" });
  byId("search").value = "";
  byId("search").focus();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  byId("search").focus();
});
