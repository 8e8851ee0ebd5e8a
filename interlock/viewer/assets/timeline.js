// One story on two rails: what the proxy saw, and what the kernel saw.

import { el } from "./dom.js";
import { RESULT_TONES, route } from "./evidence.js";

const ROLES = {
  sensitive: ["suspicious", "Sensitive read"],
  untrusted: ["injection", "Untrusted content"],
  injection: ["injection", "Untrusted text"],
  activity: ["plain", "Call"],
  attempt: ["exfil", "Attempt"],
};
const PLANES = { mcp: "MCP", kernel: "Kernel" };

function before(seconds) {
  if (seconds < 1) return `${seconds < 0.001 ? (seconds * 1000).toFixed(1) : Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function step(plane, tone, title, subject, details, when) {
  return el(
    `li.step.${plane}.${tone}`,
    el("span.rails", el("span.unseen", `${PLANES[plane]}: `)),
    el("div", el("strong", title), " ", el("code", subject)),
    el("span.quiet.when", when),
    el("div.details", details),
  );
}

function momentStep(moment, trip, last) {
  const [tone, name] = ROLES[moment.role];
  const title = moment.role === "activity" && moment.plane === "kernel" ? "System call" : name;
  const details = [moment.detail && el(moment.role === "injection" ? "blockquote" : "p", moment.detail)];
  if (moment === last && trip.syscall) {
    const { name: call, pid, program, address, port } = trip.syscall;
    const to = address.includes(":") ? `[${address}]:${port}` : `${address}:${port}`;
    // A packet that the kernel sent on its own has no system call.
    details.push(el("p", call ? el("code", `${call}()`) : "Sent", ` to ${to} by ${program || "a process"}, pid ${pid}`));
  }
  const when = moment === last ? "" : `\u2212${before(Math.max(0, last.t - moment.t))} \u00b7 `;
  return step(moment.plane, tone, title, route(moment), details, `${when}event ${moment.event}`);
}

function laterStep(record, fate) {
  const [tone, when] = [RESULT_TONES[fate.result], `event ${record.event ?? 0}`];
  if (record.type === "approval")
    return step("mcp", tone, record.granted ? "Approved" : "Not approved", "", [], when);
  return step("kernel", tone, record.killed ? "Process killed" : "Kill failed", record.server, [], when);
}

export function timeline({ trip, fate, later = [] }) {
  const last = trip.timeline.at(-1);
  return [
    el(
      "div.planes",
      { "aria-hidden": true },
      Object.values(PLANES).map((name) => el("span", name)),
    ),
    el(
      "ol.timeline",
      trip.timeline.map((moment) => momentStep(moment, trip, last)),
      later.map((record) => laterStep(record, fate)),
    ),
  ];
}
