// Makes the headings of a sortable table into buttons. A cell sorts by its data-value, or else by its text.
"use strict";

const collator = new Intl.Collator("en", { numeric: true });

function keyOf(cell) {
  const value = cell.dataset.value;
  if (value === undefined) return cell.textContent;
  return value === "" ? -Number.MAX_VALUE : Number(value);
}

function sortBy(heading) {
  const present = heading.getAttribute("aria-sort");
  const descending = present ? present === "ascending" : heading.classList.contains("number");
  const body = heading.closest("table").tBodies[0];
  const rows = Array.from(body.rows, (row) => [keyOf(row.cells[heading.cellIndex]), row]);
  rows.sort(([a], [b]) => (descending ? -1 : 1) * (typeof a === "number" ? a - b : collator.compare(a, b)));
  body.replaceChildren(...rows.map(([, row]) => row));
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
}

for (const heading of document.querySelectorAll("table.sortable th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  heading.append(button);
  heading.addEventListener("click", () => sortBy(heading));
}
