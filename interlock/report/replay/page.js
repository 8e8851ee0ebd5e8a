"use strict";
const PAGE = 50;
const rows = [...document.querySelectorAll("#list > details")];
const links = [...document.querySelectorAll("a[data-group]")];
const search = document.querySelector("input[type=search]");
const more = document.getElementById("more");
let chosen = document.querySelector(".controls a");
let limit = PAGE;

function matches(row, words) {
  const groups = row.dataset.in.split(" ");
  const { group, without } = chosen.dataset;
  if ((group && !groups.includes(group)) || groups.includes(without)) return false;
  return words.every((word) => row.textContent.toLowerCase().includes(word));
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

function restart() {
  limit = PAGE;
  render();
}

for (const link of links) {
  link.addEventListener("click", () => {
    chosen = link;
    search.value = "";
    restart();
  });
}
search.addEventListener("input", restart);
more.addEventListener("click", () => {
  limit *= 4;
  render();
});
render();
