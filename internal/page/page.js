// @ts-check
"use strict";

const collator = new Intl.Collator(undefined, { numeric: true });

/**
 * Sorts a table by a column: numbers from the largest and words from A, and the other way the next time.
 * @param {HTMLTableCellElement} heading
 */
function sortBy(heading) {
  const table = /** @type {HTMLTableElement} */ (heading.closest("table"));
  const body = table.tBodies[0];
  const rows = Array.from(body.rows, (row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: Number(cell.dataset.key), text: cell.textContent ?? "" };
  });
  const numeric = rows.some(({ key }) => !Number.isNaN(key));
  const ascending = heading.ariaSort ? heading.ariaSort === "descending" : !numeric;
  const sign = ascending ? 1 : -1;
  rows.sort((a, b) =>
    numeric
      ? Number(Number.isNaN(a.key)) - Number(Number.isNaN(b.key)) || sign * (a.key - b.key) || 0
      : sign * collator.compare(a.text, b.text),
  );
  for (const other of table.querySelectorAll("th")) other.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";
  body.replaceChildren(...rows.map(({ row }) => row));
}

/**
 * Shows a row's details under its table.
 * @param {HTMLElement} row
 * @returns {Element} where they are shown
 */
function select(row) {
  const holder = /** @type {Element} */ (row.closest(".table"));
  const details = /** @type {Element} */ (holder.querySelector(":scope > .details"));
  const template = /** @type {HTMLScriptElement} */ (document.getElementById(row.dataset.opens ?? ""));
  holder.querySelector("tr.selected")?.classList.remove("selected");
  row.classList.add("selected");
  details.innerHTML = template.text;
  const scroller = /** @type {Element} */ (row.closest(".scroll"));
  const top = row.offsetTop - scroller.scrollTop;
  if (top < row.offsetHeight || top + row.offsetHeight > scroller.clientHeight) {
    scroller.scrollTop = row.offsetTop - scroller.clientHeight / 2;
  }
  return details;
}

/**
 * Selects the row that a link names.
 * @param {string} hash
 */
function follow(hash) {
  const row = document.querySelector(`tr[data-opens="${CSS.escape(hash.slice(1))}"]`);
  if (row instanceof HTMLElement) select(row).scrollIntoView({ block: "nearest" });
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof Element)) return;
  const heading = target.closest("th");
  const row = target.closest("tr[data-opens]");
  if (heading) sortBy(heading);
  else if (row instanceof HTMLElement) select(row);
  else follow(target.closest("a")?.getAttribute("href") ?? "");
});

document.addEventListener("keydown", ({ key, target }) => {
  if (key === "Enter" && target instanceof HTMLElement && target.dataset.opens) select(target);
});

document.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement)) return;
  const wanted = target.value.trim().toLowerCase();
  for (const row of target.parentElement?.querySelector("tbody")?.rows ?? []) {
    row.hidden = !Array.from(row.cells).some((cell) => `${cell.textContent} ${cell.title}`.toLowerCase().includes(wanted));
  }
});

for (const row of document.querySelectorAll("tr.selected")) select(/** @type {HTMLElement} */ (row));
follow(location.hash);
