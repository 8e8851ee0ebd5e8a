// However long a list is, only one page of it is in the document.

import { el, number } from "./dom.js";
import { adjust, place } from "./place.js";

const PAGE_SIZE = 50;

export function paged(items) {
  const last = Math.max(0, Math.ceil(items.length / PAGE_SIZE) - 1);
  const page = Math.min(last, Math.max(0, Number.parseInt(place().page) || 0));
  const shown = items.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
  // Not `disabled`, which would drop the keyboard's focus at either end.
  const button = (name, sign, to) =>
    el(
      "button",
      {
        type: "button",
        "aria-label": name,
        "aria-disabled": to === page,
        "data-key": name,
        click: () => adjust({ page: to }),
      },
      sign,
    );
  const range = `${number(page * PAGE_SIZE + 1)}\u2013${number(page * PAGE_SIZE + shown.length)} of ${number(items.length)}`;
  const pager = el(
    "div.pager",
    el("span.quiet", range),
    button("First page", "\u00ab", 0),
    button("Previous page", "\u2039", Math.max(0, page - 1)),
    button("Next page", "\u203a", Math.min(last, page + 1)),
    button("Last page", "\u00bb", last),
  );
  return [shown, last > 0 && pager];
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
