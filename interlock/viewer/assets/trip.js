// One trip in full.

import { el, number, time } from "./dom.js";
import { badges, fateBanner, legs, policyChange, unwrapping } from "./evidence.js";
import { link } from "./place.js";
import { timeline } from "./timeline.js";

function part(title, ...content) {
  return el("section", el("h3.label", title), content);
}

function facts(row, { finding, policy }) {
  const rows = [
    ["Session", row.session],
    ["Record", row.seq && `${number(row.seq)}, event ${finding.event}`],
    ["Variant", finding.variant ?? "A_chained_tool"],
    ["Logged as", finding.action !== row.action && finding.action],
    ["Rule", [finding.rule, finding.policy_key].filter(Boolean).join(", by ")],
    ["Fingerprint", finding.secret?.fingerprint],
    ["Policy", policy],
  ];
  const shown = rows.filter(([, value]) => value);
  return el(
    "dl",
    shown.map(([name, value]) => el("div", el("dt", name), el("dd", el("code", value)))),
  );
}

export function tripInFull(row, evidence) {
  const { trip, fate } = evidence;
  const { finding } = trip;
  const confidence = trip.confidence && `confidence ${trip.confidence.toFixed(2)} \u00b7 `;
  return [
    el(
      "header",
      el(
        "p.marks",
        badges(finding.verdict, fate.action, fate.result),
        el("span.quiet", confidence, time(row.time)),
      ),
      el("h2", { tabindex: -1, "data-key": "title" }, el("bdi", row.summary)),
      finding.message !== row.summary && el("p.message", finding.message),
    ),
    !row.seq &&
      el("p.banner.bad", el("strong", "This record does not match its hash. "), "Do not rely on it."),
    fateBanner(fate),
    part("The three legs", legs(finding)),
    el(
      "div.columns",
      part("Timeline", timeline(evidence)),
      finding.secret && part("How the secret was unwrapped", unwrapping(finding)),
    ),
    finding.fix && part("If this flow was wanted, merge this into your policy", policyChange(finding.fix)),
    el(
      "footer",
      facts(row, trip),
      row.session && link({ view: "touched", session: row.session }, "What else did this agent read?"),
    ),
  ];
}
