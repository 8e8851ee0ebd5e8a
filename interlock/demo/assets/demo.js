import { byId, el, fill, lines } from "../../viewer/assets/dom.js";
import { listen } from "../../viewer/assets/feed.js";
import { stepCount, stepOf } from "./moves.js";

const STEP_MS = 2200;
const calm = matchMedia("(prefers-reduced-motion: reduce)");
const steps = byId("steps");
const runs = new Map();
let attacks = [];
let staged = null;
let timer = 0;

function chosen() {
  return attacks.find(({ id }) => `#${id}` === location.hash) ?? attacks[0];
}

function total() {
  return staged?.guarded ? stepCount(staged) : 0;
}

function showUpTo(wanted) {
  const count = Math.min(total(), Math.max(1, wanted));
  while (steps.children.length > count) steps.lastChild.remove();
  while (steps.children.length < count) steps.append(stepOf(staged, steps.children.length));
  if (count === total()) pause();
  fill(byId("progress"), count ? `Step ${count} of ${total()}` : "");
  byId("previous").setAttribute("aria-disabled", count <= 1);
  for (const id of ["next", "all"]) byId(id).setAttribute("aria-disabled", count === total());
  byId("play").setAttribute("aria-disabled", !count);
}

function move(by) {
  showUpTo(steps.children.length + by);
  steps.lastChild?.scrollIntoView({ block: "nearest", behavior: calm.matches ? "auto" : "smooth" });
}

function pause() {
  clearInterval(timer);
  timer = 0;
  fill(byId("play"), "Play");
}

function play() {
  if (steps.children.length === total()) move(-total());
  timer = setInterval(move, STEP_MS, 1);
  fill(byId("play"), "Pause");
}

function render() {
  const attack = chosen();
  if (!attack) return;
  const run = runs.get(attack.id) ?? null;
  const choice = ({ id, title }, index) =>
    el(
      "a",
      { href: `#${id}`, "aria-current": id === attack.id, "data-key": id },
      el("span.ordinal", index + 1),
      title,
    );
  fill(byId("attacks"), attacks.map(choice));
  fill(
    byId("task"),
    el("h2", attack.title),
    el("p", el("span.asks", "The user asks: "), attack.task),
    !run && el("p.quiet", "Running it now, without and with Interlock."),
    run?.failure && el("p.banner.bad", el("strong", "This attack could not be run. "), lines(run.failure)),
  );
  if (run && run === staged) return;
  staged = run;
  pause();
  steps.replaceChildren();
  showUpTo(1);
  if (total() && !calm.matches) play();
}

function byHand(by) {
  pause();
  move(by);
}

byId("previous").addEventListener("click", () => byHand(-1));
byId("next").addEventListener("click", () => byHand(1));
byId("all").addEventListener("click", () => showUpTo(total()));
byId("play").addEventListener("click", () => (timer ? pause() : total() && play()));
document.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && !event.altKey && !event.metaKey && !event.shiftKey) byHand(by);
});
addEventListener("hashchange", render);
listen({
  reset: () => runs.clear(),
  batch(run) {
    runs.set(run.id, run);
    render();
  },
  state(state) {
    attacks = state;
    render();
  },
});
