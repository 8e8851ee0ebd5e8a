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

/** The gateway let it through, and could not look inside. */
function passedUnread(row) {
  return row.sent && row.isCall && row.route.endsWith("/unread");
}

function tally(rows, namesOf, words) {
  const uses = new Map();
  for (const row of rows) {
    for (const name of namesOf(row)) {
      if (words.length && !words.every((word) => `${name} ${row.route}`.toLowerCase().includes(word)))
        continue;
      if (!uses.has(name)) {
        const counts = { calls: 0, stopped: 0, unread: 0 };
        uses.set(name, { name, time: row.time, routes: new Set(), sessions: new Set(), ...counts });
      }
      const use = uses.get(name);
      use.routes.add(row.route);
      use.sessions.add(row.session);
      use.calls += 1;
      use.unread += passedUnread(row);
      use.stopped += !row.sent;
    }
  }
  return [...uses.values()];
}

/** The other sessions that shared their taint with this one: its scope's, which began before its last record. */
function kinOf(rows, session) {
  const scope = rows.find((row) => row.session === session && row.scope)?.scope;
  const last = rows.find((row) => row.session === session);
  const starts = rows.filter((row) => scope && row.scope === scope && row.number < last.number);
  return new Set(starts.map((row) => row.session).filter((id) => id !== session));
}

export function touched(log, here) {
  const kind = KINDS.has(here.kind) ? here.kind : "paths";
  const [plural, singular, namesOf] = KINDS.get(kind);
  const all = log.all();
  const kin = here.session ? kinOf(all, here.session) : new Set();
  const isOwn = matcher({ session: here.session });
  const rows = all.filter((row) => isOwn(row) || (!here.alone && kin.has(row.session)));
  const uses = tally(rows, namesOf, searchWords(here.search ?? ""));
  const unlisted = rows.reduce((sum, row) => sum + row.unlisted, 0);
  const choices = [...KINDS].map(([id, [name]]) =>
    link({ ...here, kind: id, page: 0 }, { "aria-current": id === kind, "data-key": id }, name),
  );
  const isElsewhere = (use) => Boolean(here.session) && !use.sessions.has(here.session);
  const cells = (use) => [
    link({ view: "records", session: isElsewhere(use) ? "" : here.session, search: use.name }, el("code", use.name)),
    [el("code", some([...use.routes])), isElsewhere(use) && el("p.quiet", "In another session")],
    [
      `${number(use.calls)} `,
      use.stopped > 0 && el("span.badge.good", `${number(use.stopped)} not sent`),
      use.unread > 0 && el("span.badge.suspicious", `${number(use.unread)} passed unread`),
    ],
    time(use.time),
  ];
  const others = `${count(kin.size, "other session")} of the same scope`;
  const toggle = { ...here, alone: here.alone ? "" : "1", page: 0 };
  return [
    uses.length,
    el("div.heading", el("h2", "What else did my agent read?"), el("div.choices", choices)),
    el(
      "p.quiet",
      "Everything that a call named, latest first. The log keeps names alone, so a file here may have been read or written. ",
      kin.size > 0 && [
        here.alone ? "" : `This takes in ${others}, since taint is shared and outlives a restart. `,
        link(toggle, { "data-key": "alone" }, here.alone ? `Take in ${others}` : "Show this session alone"),
      ],
    ),
    rows.some((row) => row.caller) &&
      el("p.quiet", "This is one log. In a fleet, what a caller read through another replica is in that replica's log."),
    unlisted > 0 && el("p.banner", `The log had no room for ${count(unlisted, "more name")} in these calls.`),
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
    [link({ view: "records", session: id }, el("code", id)), el("p.quiet", el("bdi", policy)), first.caller && el("p.quiet", "Caller: ", el("bdi", first.caller))],
    time(first.time),
    [time(last.time), el("p.quiet", last.type === "end" ? "Ended" : "No end recorded")],
    link({ view: "touched", session: id, alone: "1" }, count(calls, "call")),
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
      : passedUnread(row)
        ? el("span.badge.suspicious", "passed unread")
        : el("span.badge.plain", row.type),
    [el("code", row.route), el("p.quiet", el("bdi", [row.caller, row.conversation].filter(Boolean).join(" \u00b7 ")))],
    row.verdict
      ? link({ session: here.session, trip: row.id }, row.summary)
      : row.summary || el("code", [...row.programs, ...row.paths, ...row.hosts].join(", "), row.unlisted > 0 && ` and ${number(row.unlisted)} more`),
  ];
  return [
    rows.length,
    el("h2.unseen", "All records"),
    table("Records", ["Record", "Time", "Type", "Where", "What"], rows, cells),
  ];
}
