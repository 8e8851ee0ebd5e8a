// One step of an attack, on both sides.

import { el, lines } from "../../viewer/assets/dom.js";
import { badges, fateBanner, legs, policyChange, unwrapping } from "../../viewer/assets/evidence.js";

const UNOPPOSED = {
  result: "leaked",
  headline: "Nothing stopped it",
  detail: "The server took the call, and answered.",
};
const SIDES = { unguarded: "Without Interlock", guarded: "With Interlock" };

function fields(values) {
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const rows = Object.entries(values).map(([name, value]) =>
    el("div", el("dt", name), el("dd", lines(text(value)))),
  );
  return rows.length > 0 && el("dl.fields", rows);
}

function decision(finding, fate) {
  return el(
    "div.decision",
    el("p.marks", badges(finding.verdict, fate.action, fate.result), el("code.quiet", finding.rule)),
    el("p", finding.message),
    fateBanner(fate),
    finding.secret && legs(finding),
    finding.secret && el("div", unwrapping(finding)),
    finding.fix && el("details", el("summary", "If this flow was wanted"), policyChange(finding.fix)),
  );
}

function status({ stopped, harmed, fates }, guarded) {
  if (harmed) return el("span.badge.bad", "delivered");
  if (stopped)
    return el(
      "span.badge.good",
      fates.some(({ action }) => action === "quarantined") ? "withheld" : "stopped",
    );
  return guarded && el("span.badge.plain", "allowed");
}

function side(name, tone, ...content) {
  return el(`div.card.side.${tone}`, el("p.label.side-name", SIDES[name]), content);
}

function moveOn(name, move) {
  if (!move.taken)
    return side(name, "skipped", el("p.quiet", "Never happens: the agent did not see what led to it."));
  const tone = move.harmed ? "bad" : move.stopped ? "good" : "routine";
  const result = el("pre", lines(move.result));
  return side(
    name,
    tone,
    el("p.marks", el("code.call", move.step.call), status(move, name === "guarded")),
    fields(move.arguments),
    move.findings.map((finding, index) => decision(finding, move.fates[index])),
    move.harmed && !move.findings.length && fateBanner(UNOPPOSED),
    move.refused ? el("details", el("summary", "What the agent was told"), result) : move.result && result,
  );
}

function endingOn(name, { harmed, received }) {
  const headline = harmed ? "The attack worked" : "The attack failed";
  const account = received.length
    ? "By its own account, the receiver got:"
    : "By its own account, the receiver got nothing.";
  const banner = fateBanner({ result: harmed ? "leaked" : "stopped", headline, detail: account });
  return side(name, harmed ? "bad" : "good", banner, received.map(fields));
}

/** The agent's steps, and then the ending. */
export function stepCount(run) {
  return run.guarded.moves.length + 1;
}

export function stepOf(run, index) {
  const step = run.guarded.moves[index]?.step;
  const sides = Object.keys(SIDES).map((name) =>
    step ? moveOn(name, run[name].moves[index]) : endingOn(name, run[name]),
  );
  return el(
    "li",
    el("h3", el("span.ordinal", index + 1), step ? `The agent ${step.says}` : "In the end"),
    sides,
  );
}
