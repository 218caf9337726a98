// A click on a heading sorts by that column, and a second click reverses it. Empty cells stay last.
for (const table of document.querySelectorAll("table.sortable")) {
  const headings = [...table.tHead.rows[0].cells];
  const body = table.tBodies[0];
  const rows = [...body.rows];
  const collator = new Intl.Collator("en", { numeric: true });
  headings.forEach((heading, column) => {
    const key = (row) => {
      const text = row.cells[column].dataset.v ?? row.cells[column].textContent;
      if (text === "" || text === "–") return null;
      return Number.isNaN(Number(text)) ? text : Number(text);
    };
    heading.addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const keyed = rows.map((row) => [key(row), row]);
      keyed.sort(([a], [b]) => {
        if (a === null || b === null) return (a === null) - (b === null);
        const numbers = typeof a === "number" && typeof b === "number";
        return sign * (numbers ? (a > b) - (a < b) : collator.compare(a, b));
      });
      body.append(...keyed.map(([, row]) => row));
    });
  });
}
