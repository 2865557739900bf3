// Sorts and searches tables. What was asked for is kept in the address, so it survives Back and can be linked to.
// A table that shows only part of its list names a file with all of it, which is loaded when it is first needed.
"use strict";

const { nonce, src: here } = document.currentScript;
const collator = new Intl.Collator("en", { numeric: true });
const asked = new URLSearchParams(location.search);
// The files of rows fill this in. A cell is its text, or [text, link, value, hint].
const wholeLists = {};

class Table {
  constructor(element, index) {
    this.element = element;
    this.name = element.dataset.name ?? `table${index}`;
    this.headings = Array.from(element.tHead.rows[0].cells);
    this.section = element.closest(".listing");
    this.page = Number(element.dataset.page ?? 1);
    this.room = Number(element.dataset.room ?? Infinity);
    for (const heading of this.headings) {
      const button = document.createElement("button");
      button.append(...heading.childNodes);
      heading.append(button);
      heading.addEventListener("click", () => this.sortBy(heading));
    }
  }

  sortBy(heading) {
    const present = heading.getAttribute("aria-sort");
    const descending = present ? present === "ascending" : heading.classList.contains("number");
    asked.set(this.name, `${heading.cellIndex}-${descending ? "descending" : "ascending"}`);
    if (this.page > 1) return location.assign(`${this.name}-1.html?${asked}`);
    update([this]);
  }

  async load() {
    this.rows ??= this.element.dataset.room ? rowsInFile(this.name) : rowsOnPage(this.element);
    return this.rows;
  }

  show(all, words) {
    const [column, order] = asked.get(this.name)?.split("-") ?? [];
    let rows = this.section && words.length ? this.matching(all, words) : all;
    if (this.headings[column]) {
      rows = sorted(rows, column, order === "descending" ? -1 : 1);
      for (const heading of this.headings) heading.removeAttribute("aria-sort");
      this.headings[column].setAttribute("aria-sort", order);
    }
    const first = this.page > 1 ? (this.page - 1) * this.room : 0;
    this.element.tBodies[0].replaceChildren(...rows.slice(first, first + this.room).map((row) => this.drawn(row)));
    if (!this.section) return;
    this.section.classList.toggle("found", rows.length > 0);
    const count = `${rows.length.toLocaleString("en")} of them match “${words.join(" ")}”.`;
    this.section.querySelector("output").value = words.length ? count : "";
    for (const part of this.section.querySelectorAll("[data-from]")) part.hidden = rows.length <= part.dataset.from;
  }

  // Job 35 must not be lost among 135 and 3500, so a whole cell that matches comes first.
  matching(rows, words) {
    const searched = this.headings.filter((one) => !one.matches(".number, .time, .new")).map((one) => one.cellIndex);
    const whole = [], partial = [];
    for (const row of rows) {
      row.text ??= `\n${searched.map((at) => `${row.cells[at][0]}\n${row.cells[at][3] ?? ""}`).join("\n")}\n`.toLowerCase();
      if (!words.every((word) => row.text.includes(word))) continue;
      (words.every((word) => row.text.includes(`\n${word}\n`)) ? whole : partial).push(row);
    }
    return whole.concat(partial);
  }

  drawn(row) {
    if (row.element) return row.element;
    const element = document.createElement("tr");
    row.cells.forEach(([text, link, , hint], column) => {
      const cell = element.insertCell();
      cell.className = this.headings[column].className;
      if (hint) cell.title = hint;
      const holder = link ? Object.assign(document.createElement("a"), { href: new URL(link, here) }) : cell;
      holder.textContent = text;
      if (link) cell.append(holder);
    });
    return element;
  }
}

function rowsOnPage(table) {
  const parts = ({ textContent, dataset: { value }, title }) => [
    textContent, "", value === undefined ? null : value === "" ? -Number.MAX_VALUE : Number(value), title,
  ];
  return Array.from(table.tBodies[0].rows, (element) => ({ element, cells: Array.from(element.cells, parts) }));
}

async function rowsInFile(name) {
  await new Promise((onload, onerror) => {
    const src = new URL(`${name}.js`, here);
    document.head.append(Object.assign(document.createElement("script"), { nonce, src, onload, onerror }));
  });
  return wholeLists[name].map((cells) => ({ cells: cells.map((cell) => (typeof cell === "string" ? [cell] : cell)) }));
}

function sorted(rows, column, sign) {
  const isNumeric = rows.some((row) => typeof row.cells[column][2] === "number");
  const keyed = rows.map((row) => [isNumeric ? row.cells[column][2] ?? -Number.MAX_VALUE : row.cells[column][0], row]);
  keyed.sort(([a], [b]) => (a === b ? 0 : sign * (isNumeric ? a - b : collator.compare(a, b))));
  return keyed.map(([, row]) => row);
}

async function update(changed) {
  const query = asked.size ? `?${asked}` : "";
  history.replaceState(null, "", location.pathname + query + location.hash);
  for (const link of document.querySelectorAll(".pager a, a.all")) link.search = query;
  document.body.ariaBusy = true;
  const loaded = await Promise.allSettled(changed.map((table) => table.load()));
  const words = asked.get("find")?.toLowerCase().split(/\s+/).filter(Boolean) ?? [];
  document.body.classList.toggle("searching", words.length > 0);
  changed.forEach((table, at) => {
    if (loaded[at].value) return table.show(loaded[at].value, words);
    table.section.classList.add("found");
    table.section.querySelector("output").value = `They cannot be sorted or searched: ${table.name}.js is missing.`;
  });
  document.body.ariaBusy = false;
}

const tables = Array.from(document.querySelectorAll("table.sortable"), (element, index) => new Table(element, index));
const search = document.querySelector("#search input");
if (search) {
  search.closest("#search").hidden = false;
  search.value = asked.get("find") ?? "";
  search.addEventListener("input", () => {
    if (search.value) asked.set("find", search.value);
    else asked.delete("find");
    update(tables.filter((table) => table.section));
  });
}
if (asked.size) update(tables.filter((table) => asked.has(table.name) || (table.section && asked.has("find"))));

for (const command of document.querySelectorAll("code.command")) {
  const button = Object.assign(document.createElement("button"), { textContent: "Copy" });
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(command);
    // Unlike navigator.clipboard, this also works on a page that is served without TLS.
    if (document.execCommand("copy")) button.textContent = "Copied";
  });
  command.after(button);
}
