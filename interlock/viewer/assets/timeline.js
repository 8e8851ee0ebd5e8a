// One story on two rails: what the proxy saw, and what the kernel or the gateway saw.

import { el, time } from "./dom.js";
import { RESULT_TONES, route } from "./evidence.js";

const ROLES = {
  sensitive: ["suspicious", "Sensitive read"],
  untrusted: ["injection", "Untrusted content"],
  injection: ["injection", "Untrusted text"],
  activity: ["plain", "Call"],
  attempt: ["exfil", "Attempt"],
};
const PLANES = { mcp: "MCP", kernel: "Kernel", gateway: "Gateway" };

function before(seconds) {
  if (seconds < 1) return `${seconds < 0.001 ? (seconds * 1000).toFixed(1) : Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function step(plane, tone, title, subject, details, when) {
  return el(
    `li.step.${plane === "mcp" ? "mcp" : "kernel"}.${tone}`,
    el("span.rails", el("span.unseen", `${PLANES[plane]}: `)),
    el("div", el("strong", title), " ", el("code", subject)),
    el("span.quiet.when", when),
    el("div.details", details),
  );
}

function titleOf({ role, plane, server, tool }) {
  if (role === "sensitive" && !server) return "Known from the start";
  if (role !== "activity" || plane === "mcp") return ROLES[role][1];
  return plane === "kernel" ? "System call" : tool === "unread" ? "Passed unread" : "Traffic";
}

/** `seconds` is the time of the last moment. Version 0.1 kept no time for what a restarted scope inherited. */
function whenOf(moment, last, seconds) {
  if (!moment.event && !moment.t) return "before this session";
  const gap = Math.max(0, last.t - moment.t);
  return [
    time(seconds - gap),
    el("br"),
    moment !== last && `\u2212${before(gap)} \u00b7 `,
    moment.event ? `event ${moment.event}` : "another session",
  ];
}

function momentStep(moment, trip, last) {
  const [tone] = ROLES[moment.role];
  const details = [moment.detail && el(moment.role === "injection" ? "blockquote" : "p", moment.detail)];
  if (moment === last && trip.syscall) {
    const { name: call, pid, program, address, port } = trip.syscall;
    const to = address.includes(":") ? `[${address}]:${port}` : `${address}:${port}`;
    // A packet that the kernel sent on its own has no system call.
    details.push(el("p", call ? el("code", `${call}()`) : "Sent", ` to ${to} by ${program || "a process"}, pid ${pid}`));
  }
  const when = whenOf(moment, last, Date.parse(trip.time) / 1000);
  return step(moment.plane, tone, titleOf(moment), route(moment), details, when);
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
      el("span", PLANES.mcp),
      el("span", trip.timeline.some(({ plane }) => plane === "gateway") ? "Network" : PLANES.kernel),
    ),
    el(
      "ol.timeline",
      trip.timeline.map((moment) => momentStep(moment, trip, last)),
      later.map((record) => laterStep(record, fate)),
    ),
  ];
}
