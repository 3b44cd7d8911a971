function unpacked(id) {
  const bytes = Uint8Array.from(atob(document.getElementById(id).textContent), (c) => c.charCodeAt(0));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip")));
}

function byRow(value) {
  if (value === null || typeof value !== "object" || Array.isArray(value)) return value;
  const object = (entries, pick) => Object.fromEntries(entries.map(([key, item]) => [key, byRow(pick(item))]));
  if (!value.byColumn) return object(Object.entries(value), (item) => item);
  const columns = Object.entries(value.byColumn);
  return columns[0][1].map((_, at) => object(columns, (column) => column[at]));
}

document.head.append(element("script", {}, await unpacked("packed-libraries").text()));
const report = { ...byRow(await unpacked("packed-data").json()), pages: {} };
document.getElementById("plain")?.remove();
for (const [id, open] of Object.entries(sections)) {
  const section = document.getElementById(id);
  section.hidden = false;
  report.pages[id] = open(section, report);
  report.pages[id].turnTo(0);
}
for (const script of document.querySelectorAll("pre.script")) script.before(copyButton(script));
document.getElementById(location.hash.slice(1))?.scrollIntoView();
document.body.dataset.drawn = "";

let drawnWidth = document.body.clientWidth, resizing;
function redraw() {
  if (drawnWidth === document.body.clientWidth) return;
  drawnWidth = document.body.clientWidth;
  for (const id of ["sweeps", "rounds", "profiles"]) report.pages[id]?.redraw();
}
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(redraw, 150);
});

// Paper has no buttons, so it gets every page and every fold. Patches are files to save.
const afterPrinting = [];
addEventListener("beforeprint", () => {
  afterPrinting.push(...Object.values(report.pages).map((pages) => pages.unroll()));
  for (const fold of document.querySelectorAll("details:not([open], .patch)")) {
    fold.open = true;
    afterPrinting.push(() => (fold.open = false));
  }
});
addEventListener("afterprint", () => afterPrinting.splice(0).forEach((undo) => undo()));
