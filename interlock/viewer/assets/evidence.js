// The parts that explain one finding. The viewer and the demo both use them.

import { el, lines, number } from "./dom.js";
import { icon } from "./icons.js";

export const RESULT_TONES = { leaked: "bad", stopped: "good", passed: "suspicious", waiting: "gain" };

const LEGS = [
  ["sensitive_source_touched", "Sensitive data", "key", "suspicious"],
  ["untrusted_content_present", "Untrusted content", "message", "injection"],
  ["external_sink_invoked", "A way out", "send", "exfil"],
];

export function route({ server, tool }) {
  return [server, tool].filter(Boolean).join("/");
}

function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function badges(verdict, action, result) {
  return [
    el(`span.badge.solid.${verdict.toLowerCase()}`, verdict),
    el(`span.badge.${RESULT_TONES[result]}`, action),
  ];
}

export function fateBanner({ result, headline, detail }) {
  return el(
    `div.fate.${RESULT_TONES[result]}`,
    icon(result),
    el("div", el("strong", headline), el("p", detail)),
  );
}

export function source(origin) {
  if (origin.configured) return `the configuration of ${origin.server}`;
  return [origin.path, route(origin)].filter(Boolean).join(" through ");
}

/** They light up in the order in which they did in the session. */
export function legs(finding) {
  const lit = [...(finding.legs ?? [])].sort((a, b) => a.origin.t - b.origin.t || a.origin.event - b.origin.event);
  const cards = LEGS.map(([id, name, shape, tone]) => {
    const turn = lit.findIndex(({ leg }) => leg === id);
    const lamp = el("span.lamp", icon(shape));
    if (turn < 0) return el("li.leg.plain", lamp, el("strong", name), el("p.quiet", "Not lit"));
    const { origin, reason } = lit[turn];
    return el(
      `li.leg.lit.turn-${turn}.${tone}`,
      lamp,
      el("strong", name),
      el("code", [route(origin), origin.path].filter(Boolean).join(" ")),
      el("p.quiet", sentence(reason), origin.event ? ` (event ${origin.event})` : ""),
    );
  });
  return el("ul.legs", cards);
}

export function unwrapping(finding) {
  const { secret } = finding;
  const forms = (finding.chain ?? []).filter((form) => form !== "literal");
  const found = el("span.secret", icon("key"), el("code", secret.preview || secret.name || secret.kind));
  const inner = forms.reduceRight((inside, form) => el("div.layer.gain", el("code", form), inside), found);
  return [
    el("div.layer.plain", el("code", route(finding)), inner),
    el(
      "p.quiet",
      forms.length ? "" : "Not disguised. ",
      `This ${secret.kind} is ${number(secret.length)} bytes long.`,
      source(secret.origin) && ` It came from ${source(secret.origin)}.`,
    ),
  ];
}

async function copy(button, text) {
  getSelection().selectAllChildren(text);
  try {
    // What is shown, and so nothing that cannot be seen.
    await navigator.clipboard.writeText(`${text.innerText}\n`);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected";
  }
}

export function policyChange(fix) {
  const text = el("pre", lines(fix));
  const button = el(
    "button",
    { type: "button", "aria-live": "polite", click: () => copy(button, text) },
    "Copy",
  );
  return el("div.fix", text, button);
}
