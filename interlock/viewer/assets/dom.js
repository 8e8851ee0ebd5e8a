// The only way by which data reaches the page: as text.

const UNSEEN = /[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]|[^\P{Zs} ]/gu;
const ESCAPES = [
  ["x", 2],
  ["u", 4],
  ["U", 8],
];
const NAMED = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** Spell out control, invisible and direction-changing characters, as report/text.py does for a terminal. */
export function visible(text) {
  return String(text).replace(UNSEEN, (character) => {
    const hex = character.codePointAt(0).toString(16);
    const [letter, digits] = ESCAPES.find(([, room]) => hex.length <= room);
    return NAMED[character] ?? `\\${letter}${hex.padStart(digits, "0")}`;
  });
}

function nodes(children) {
  const present = children.flat(2).filter((child) => child || child === 0);
  return present.map((child) => (child instanceof Node ? child : visible(child)));
}

/** `name` may carry classes, as in `td.number`. A plain object among the children holds attributes. */
export function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(key, value);
    else element.setAttribute(key, visible(value));
  }
  element.append(...nodes(children));
  return element;
}

/** Replace what `element` holds. Focus returns to the control with the same `data-key`, and folds stay open. */
export function fill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  const fresh = el("div", ...children);
  for (const { dataset } of element.querySelectorAll("details[open]"))
    fresh.querySelector(`details[data-key="${CSS.escape(dataset.key)}"]`)?.setAttribute("open", "");
  if (element.innerHTML === fresh.innerHTML) return;
  element.replaceChildren(...fresh.childNodes);
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

const LISTS = ["#list ul", "#table tbody"];
let heldPage = "";

/**
 * Call before the page is drawn anew, and what it returns afterwards. A list that was scrolled keeps its
 * first visible row where it was, however many have come in above it. `page` names what it lists.
 */
export function holdPosition(page) {
  const isSamePage = page === heldPage;
  heldPage = page;
  const selector = LISTS.find((each) => document.querySelector(each)?.offsetParent);
  const list = selector && document.querySelector(selector);
  if (!list || !isSamePage) return () => {};
  const { scrollTop } = list;
  const edge = scrollTop ? list.getBoundingClientRect().top : 0;
  const isScrolled = scrollTop > 0 || list.getBoundingClientRect().top < 0;
  const row = isScrolled && [...list.children].find((each) => each.getBoundingClientRect().bottom > edge);
  const top = row && row.getBoundingClientRect().top;
  return () => {
    const now = document.querySelector(selector);
    if (!row || !now || now === list) return;
    now.scrollTop = scrollTop;
    const same = row.dataset.row && now.querySelector(`[data-row="${CSS.escape(row.dataset.row)}"]`);
    if (same?.offsetParent) (scrollTop ? now : window).scrollBy(0, same.getBoundingClientRect().top - top);
  };
}

export function lines(text) {
  return text
    .trimEnd()
    .split("\n")
    .flatMap((line, index) => (index ? [el("br"), line] : [line]));
}

export function byId(id) {
  return document.getElementById(id);
}

const NUMBER = new Intl.NumberFormat("en");

export function number(value) {
  return NUMBER.format(value);
}

export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

const TIME = new Intl.DateTimeFormat("en", {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

/** In the reader's own time zone. */
export function time(seconds) {
  if (!seconds) return "";
  const date = new Date(seconds * 1000);
  return el("time", { datetime: date.toISOString(), title: date.toISOString() }, TIME.format(date));
}
