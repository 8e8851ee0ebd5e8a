// One trip in full.

import { count, el, number, time } from "./dom.js";
import { badges, fateBanner, legs, policyChange, source, unwrapping } from "./evidence.js";
import { link } from "./place.js";
import { timeline } from "./timeline.js";

const MAX_LISTED_SECRETS = 2000;

function part(title, ...content) {
  return el("section", el("h3.label", title), content);
}

function facts(row, { finding, policy }) {
  const rows = [
    ["Session", row.session],
    ["Caller", row.caller],
    ["Conversation", row.conversation],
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

function everySecret(finding) {
  const all = [finding, ...finding.others];
  const item = ({ secret, chain = [], bytes_left: left }) =>
    el(
      "li",
      link({ view: "secrets", search: secret.fingerprint }, el("code", secret.name || secret.kind)),
      " ",
      left > 0 && el("span.badge.bad", `${count(left, "byte")} had left`),
      el("p.quiet", el("bdi", [secret.kind, secret.preview, chain.join(" > ")].filter(Boolean).join(" \u00b7 "))),
      el("p.quiet", el("bdi", source(secret.origin))),
    );
  const unlisted = all.length - MAX_LISTED_SECRETS;
  return part(
    `The ${count(all.length, "secret")} in it`,
    el("ul.carried", all.slice(0, MAX_LISTED_SECRETS).map(item)),
    unlisted > 0 && link({ view: "secrets", search: finding.destination }, `And ${number(unlisted)} more`),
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
    finding.others && everySecret(finding),
    part("The three legs", legs(finding)),
    el(
      "div.columns",
      part("Timeline", timeline(evidence)),
      finding.secret && part(`How the ${finding.others ? "first " : ""}secret was unwrapped`, unwrapping(finding)),
    ),
    finding.fix && part("If this flow was wanted, merge this into your policy", policyChange(finding.fix)),
    el(
      "footer",
      facts(row, trip),
      row.session && link({ view: "touched", session: row.session }, "What else did this agent read?"),
    ),
  ];
}
