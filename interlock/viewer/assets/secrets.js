// Each secret, and the worst that happened to it: `interlock audit secrets` as a page.

import { count, el, number, time } from "./dom.js";
import { searchWords } from "./log.js";
import { empty, table } from "./paging.js";
import { link } from "./place.js";

const MAX_UNFOLDED = 4;
const FATES = new Map([
  ["left", ["bad", "Left", "Bytes of these got out. Rotate them."]],
  ["unknown", ["suspicious", "Unknown", "Held while something left unread. Rotate them, unless you trust it."]],
  ["prevented", ["good", "Prevented", "Every attempt that Interlock saw was stopped."]],
  ["read", ["plain", "Read", "No attempt to send these was seen, other than wanted flows."]],
]);

function badge(fate) {
  return el(`span.badge.${FATES.get(fate)[0]}`, fate);
}

function folded(key, items) {
  const rest = items.slice(MAX_UNFOLDED);
  return [
    el("ul", items.slice(0, MAX_UNFOLDED)),
    rest.length > 0 && el("details", { "data-key": key }, el("summary", `${number(rest.length)} more`), el("ul", rest)),
  ];
}

function identity(secret) {
  const name = el("code", secret.name || secret.kind);
  if (!secret.fingerprint)
    return [name, el("p.quiet", `${count(secret.count, "secret")} that version 0.1 did not name`)];
  const isInTrips = secret.sends.some(({ fate }) => fate !== "unknown");
  const facts = [secret.name && secret.kind, secret.preview, secret.fingerprint];
  return [
    isInTrips ? link({ search: secret.fingerprint }, name) : name,
    el("p.quiet", el("bdi", facts.filter(Boolean).join(" \u00b7 "))),
    secret.callers.length > 0 && el("p.quiet", "Callers: ", el("bdi", secret.callers.join(", "))),
  ];
}

function source({ place, through, time: seconds }) {
  const how = through ? (through === place ? "" : `Through ${through}`) : "Known from the start";
  return el("li", el("code", place), el("p.quiet", el("bdi", how), how && seconds ? ", " : "", time(seconds)));
}

function sending({ destination, fate, how, count: times, last, trip }) {
  return el(
    "li",
    link({ trip }, el("code", destination)),
    " ",
    badge(fate),
    el("p.quiet", how && `${how}, `, times > 1 && `${number(times)} times, last `, time(last)),
  );
}

function use({ host, count: times, last }) {
  return el("li", el("code", host), el("p.quiet", times > 1 && `${number(times)} times, last `, time(last)));
}

function textOf({ name, kind, fingerprint, preview, destinations, sources, callers, uses }) {
  const places = [...sources.flatMap(({ place, through }) => [place, through]), ...uses.map(({ host }) => host)];
  return [name, kind, fingerprint, preview, ...destinations, ...places, ...callers].join("\n").toLowerCase();
}

export function secrets(log, here) {
  const all = log.secrets();
  const words = searchWords(here.search ?? "");
  const found = (all ?? []).filter((secret) => words.every((word) => textOf(secret).includes(word)));
  const chosen = FATES.has(here.fate) ? here.fate : "";
  const having = (fate) => found.filter((secret) => !fate || secret.fate === fate);
  const choices = ["", ...FATES.keys()].map((fate) =>
    link(
      { ...here, fate, page: 0 },
      { "aria-current": fate === chosen, "data-key": `fate-${fate}` },
      FATES.get(fate)?.[1] ?? "All",
      all && ` ${number(having(fate).reduce((sum, one) => sum + one.count, 0))}`,
    ),
  );
  const cells = (secret) => [
    identity(secret),
    badge(secret.fate),
    secret.sources.length ? folded(`sources-${secret.fingerprint}`, secret.sources.map(source)) : "Not in the log",
    secret.uses.length ? folded(`uses-${secret.fingerprint}`, secret.uses.map(use)) : el("span.quiet", "None"),
    secret.sends.length ? folded(`sends-${secret.fingerprint}`, secret.sends.map(sending)) : el("span.quiet", "None"),
  ];
  const advice = FATES.get(chosen)?.[2] ?? "The worst first. Rotate those that left, and look into the unknown.";
  return [
    having(chosen).length,
    el("div.heading", el("h2", "Which keys do I rotate?"), el("div.choices", choices)),
    el("p.quiet", advice),
    all
      ? table("Secrets", ["Secret", "Fate", "Read from", "Used at", "Bound for"], having(chosen), cells)
      : el("div.card", empty("Reading the log", "The secrets are listed once it has been read.")),
  ];
}
