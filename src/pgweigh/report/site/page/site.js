// Long lists show their first rows, and can be searched. All rows are in the page already.
"use strict";

for (const list of document.querySelectorAll("[data-first]")) {
  const [search, status, more] = ["input", "[role=status]", "button.more"].map((selector) =>
    list.closest("section").querySelector(selector),
  );
  const rows = [...list.children];
  const first = Number(list.dataset.first);
  const count = (number) => number.toLocaleString("en");
  let limit = first;
  let texts;

  function matching() {
    const words = search?.value.toLowerCase().match(/\S+/g);
    if (!words) return rows;
    texts ??= rows.map((row) => `${row.dataset.words ?? ""} ${(row.querySelector("figcaption") ?? row).textContent}`.toLowerCase());
    return rows.filter((_, at) => words.every((word) => texts[at].includes(word)));
  }

  function show() {
    const found = matching();
    const shown = new Set(found.slice(0, limit));
    for (const row of rows) row.classList.toggle("later", !shown.has(row));
    const rest = found.length - shown.size;
    more.hidden = !rest;
    more.textContent = rest > 3 * limit ? `Show ${count(3 * limit)} more of ${count(rest)}` : `Show ${count(rest)} more`;
    if (status) status.textContent = found === rows ? "" : `${count(found.length)} of ${count(rows.length)} match.`;
    return found;
  }

  more.onclick = () => {
    const next = limit;
    limit *= 4;
    // The button may be gone now, and would take the focus with it.
    show()[next].querySelector("a, [tabindex]")?.focus();
  };
  if (search) {
    search.hidden = !rows.length;
    search.oninput = () => {
      limit = first;
      show();
    };
  }
  show();
  // Going back to the page restores the words, after this script has run.
  addEventListener("pageshow", () => search?.value && setTimeout(show));
}
