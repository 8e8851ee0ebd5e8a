// However long a list is, only one page of it is in the document.

import { el, number } from "./dom.js";
import { adjust, place } from "./place.js";

const PAGE_SIZE = 50;

/** A later page of records starts at the one in the address, so that new ones do not push it along. */
export function paged(items) {
  const here = place();
  const last = Math.max(0, Math.ceil(items.length / PAGE_SIZE) - 1) * PAGE_SIZE;
  const pinned = here.from ? items.findIndex((item) => item.id === here.from) : -1;
  const start = pinned < 0 ? Math.min(last, Math.max(0, Number.parseInt(here.page) || 0) * PAGE_SIZE) : pinned;
  const shown = items.slice(start, start + PAGE_SIZE);
  const turnTo = (to) => adjust({ page: Math.ceil(to / PAGE_SIZE), from: to && items[to].number && items[to].id });
  // Not `disabled`, which would drop the keyboard's focus at either end.
  const button = (name, sign, to) =>
    el(
      "button",
      {
        type: "button",
        "aria-label": name,
        "aria-disabled": to === start,
        "data-key": name,
        click: () => turnTo(to),
      },
      sign,
    );
  const range = `${number(start + 1)}\u2013${number(start + shown.length)} of ${number(items.length)}`;
  const pager = el(
    "div.pager",
    el("span.quiet", range),
    button("First page", "\u00ab", 0),
    button("Previous page", "\u2039", Math.max(0, start - PAGE_SIZE)),
    button("Next page", "\u203a", start + PAGE_SIZE < items.length ? start + PAGE_SIZE : start),
    button("Last page", "\u00bb", Math.max(start, last)),
  );
  return [shown, items.length > shown.length && pager];
}

export function empty(title, hint) {
  return el("div.empty", el("strong", title), el("p.quiet", hint));
}

export function table(name, headings, items, cells) {
  if (!items.length) return el("div.card", empty("Nothing to show", "No record matches."));
  const [shown, pager] = paged(items);
  const row = (item) =>
    el(
      "tr",
      { "data-row": item.id ?? item.fingerprint ?? item.name },
      cells(item).map((cell, index) => el("td", { "data-name": headings[index] }, el("div", cell))),
    );
  return el(
    "div.card.sheet",
    el(
      "table",
      { "aria-label": name },
      el(
        "thead",
        el(
          "tr",
          headings.map((heading) => el("th", { scope: "col" }, heading)),
        ),
      ),
      el("tbody", shown.map(row)),
    ),
    pager,
  );
}
