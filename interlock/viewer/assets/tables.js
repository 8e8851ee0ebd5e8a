// The views that are one table each.

import { count, el, number, time } from "./dom.js";
import { badges } from "./evidence.js";
import { matcher, searchWords } from "./log.js";
import { table } from "./paging.js";
import { link } from "./place.js";

const MAX_NAMED = 3;
const KINDS = new Map([
  ["paths", ["Files", "File", (row) => row.paths]],
  ["hosts", ["Hosts", "Host", (row) => row.hosts]],
  ["programs", ["Programs", "Program", (row) => row.programs]],
  ["tools", ["Tools", "Tool", (row) => (row.isCall ? [row.route] : [])]],
]);

function some(names) {
  const more = names.length > MAX_NAMED ? ` and ${number(names.length - MAX_NAMED)} more` : "";
  return names.slice(0, MAX_NAMED).join(", ") + more;
}

function tally(rows, namesOf, words) {
  const uses = new Map();
  for (const row of rows) {
    for (const name of namesOf(row)) {
      if (words.length && !words.every((word) => `${name} ${row.route}`.toLowerCase().includes(word)))
        continue;
      if (!uses.has(name)) uses.set(name, { name, time: row.time, routes: new Set(), calls: 0, stopped: 0 });
      const use = uses.get(name);
      use.routes.add(row.route);
      use.calls += 1;
      use.stopped += !row.sent;
    }
  }
  return [...uses.values()];
}

export function touched(log, here) {
  const kind = KINDS.has(here.kind) ? here.kind : "paths";
  const [plural, singular, namesOf] = KINDS.get(kind);
  const rows = log.all().filter(matcher({ session: here.session }));
  const uses = tally(rows, namesOf, searchWords(here.search ?? ""));
  const choices = [...KINDS].map(([id, [name]]) =>
    link({ ...here, kind: id, page: 0 }, { "aria-current": id === kind, "data-key": id }, name),
  );
  const cells = (use) => [
    link({ view: "records", session: here.session, search: use.name }, el("code", use.name)),
    el("code", some([...use.routes])),
    [`${number(use.calls)} `, use.stopped ? el("span.badge.good", `${number(use.stopped)} not sent`) : ""],
    time(use.time),
  ];
  return [
    uses.length,
    el("div.heading", el("h2", "What else did my agent read?"), el("div.choices", choices)),
    el(
      "p.quiet",
      "Everything that a call named, latest first. The log keeps names alone, so a file here may have been read or written.",
    ),
    table(plural, [singular, "Through", "Calls", "Latest"], uses, cells),
  ];
}

/** Latest first. */
function sessionsOf(rows) {
  const found = new Map();
  for (const row of rows) {
    if (!row.session) continue;
    if (!found.has(row.session)) {
      found.set(row.session, { id: row.session, last: row, policy: "", calls: 0, trips: 0, leaks: 0 });
    }
    const session = found.get(row.session);
    session.first = row;
    session.calls += row.isCall;
    session.trips += row.type === "trip";
    session.leaks += row.result === "leaked";
    if (row.type === "start" || row.type === "reload") session.policy ||= row.summary;
  }
  return [...found.values()];
}

export function sessions(log, here) {
  const rows = log.all();
  const wanted = new Set(
    rows.filter(matcher({ session: here.session, search: here.search })).map((row) => row.session),
  );
  const found = sessionsOf(rows).filter(({ id }) => wanted.has(id));
  const cells = ({ id, first, last, policy, calls, trips, leaks }) => [
    [link({ view: "records", session: id }, el("code", id)), el("p.quiet", policy)],
    time(first.time),
    [time(last.time), el("p.quiet", last.type === "end" ? "Ended" : "No end recorded")],
    link({ view: "touched", session: id }, count(calls, "call")),
    [
      trips ? link({ session: id }, count(trips, "trip")) : "None",
      " ",
      leaks ? el("span.badge.bad", `${number(leaks)} leaked`) : "",
    ],
  ];
  return [
    found.length,
    el("h2.unseen", "Sessions"),
    table("Sessions", ["Session", "First", "Latest", "Calls", "Trips"], found, cells),
  ];
}

export function records(log, here) {
  const rows = log.all().filter(matcher(here));
  const cells = (row) => [
    row.seq ? number(row.seq) : el("span.badge.bad", "bad hash"),
    time(row.time),
    row.verdict
      ? el("span.marks", badges(row.verdict, row.action, row.result))
      : el("span.badge.plain", row.type),
    el("code", row.route),
    row.verdict
      ? link({ session: here.session, trip: row.number }, row.summary)
      : row.summary || el("code", [...row.programs, ...row.paths, ...row.hosts].join(", ")),
  ];
  return [
    rows.length,
    el("h2.unseen", "All records"),
    table("Records", ["Record", "Time", "Type", "Where", "What"], rows, cells),
  ];
}
