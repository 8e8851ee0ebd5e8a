"use strict";
// The chosen number and the search live in the address: #NUMBER or #NUMBER?search=WORDS.
const PAGE = 50;
const rows = [...document.querySelectorAll("#list > details")];
const links = [...document.querySelectorAll("a[data-group]")];
const search = document.querySelector("input[type=search]");
const more = document.getElementById("more");
let chosen;
let limit;

function textOf(row) {
  const parts = row.querySelectorAll(".id, .label, .body > p, [data-under]:not([hidden])");
  return [...parts].map((part) => part.textContent.toLowerCase()).join(" ");
}

function matches(row, words) {
  const groups = row.dataset.in.split(" ");
  const { group, without, under } = chosen.dataset;
  if ((group && !groups.includes(group)) || groups.includes(without)) return false;
  for (const part of row.querySelectorAll("[data-under]"))
    part.hidden = !part.dataset.under.split(" ").includes(under);
  const text = words.length ? textOf(row) : "";
  return words.every((word) => text.includes(word));
}

function render() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  let count = 0;
  for (const row of rows) row.hidden = !(matches(row, words) && ++count <= limit);
  for (const link of links) link.setAttribute("aria-current", link === chosen);
  const sessions = `${count.toLocaleString("en")} session${count === 1 ? "" : "s"}`;
  document.getElementById("selection").textContent = `${chosen.dataset.title}: ${sessions}`;
  more.hidden = count <= limit;
}

function follow() {
  const [name, query] = location.hash.split("?");
  chosen = links.find((link) => link.hash === name) ?? document.querySelector(".controls a");
  search.value = new URLSearchParams(query).get("search") ?? "";
  limit = PAGE;
  render();
}

for (const link of links) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    history.pushState(null, "", link.hash);
    follow();
    document.getElementById("sessions").scrollIntoView();
  });
}
search.addEventListener("input", () => {
  history.replaceState(null, "", `${chosen.hash}?${new URLSearchParams({ search: search.value })}`);
  follow();
});
more.addEventListener("click", () => {
  limit *= 4;
  render();
});
addEventListener("hashchange", follow);
follow();
