// The table of results, with a forest plot laid over one of its columns.

const VERDICT_SHAPES = { better: "circle", worse: "square", changed: "diamond", same: "circle", unclear: "diamond" };
const REAL_CHANGES = ["better", "worse", "changed"];
const PLOT_MARGIN = 22;

sections.results = (section, report) => {
  const rows = report.results;
  const pages = new Pages(section, rows, 40, (shown) => drawResults(shown, pages, report));
  // The buttons add to one another, and count what the filter has left.
  const words = new Map([...rows].sort(regressionsFirst).filter((row) => row.word).map((row) => [row.word, row.verdict]));
  const kinds = [...words].map(([word, look]) => ({ word, look, accepts: (row) => row.word === word }));
  const warned = (row) => row.notes.some((note) => report.notes[note].warning);
  if (rows.some(warned)) kinds.push({ word: "with warnings", look: "none", accepts: warned });
  for (const kind of kinds) {
    kind.label = element(`span.verdict.${kind.look}`);
    const button = element("button", { ariaPressed: "false", onclick: () => {
      kind.pressed = !kind.pressed;
      button.ariaPressed = String(kind.pressed);
      pages.turnTo(0);
    } }, kind.label);
    pages.filter.before(button);
  }
  pages.accepts = (row) => kinds.every((kind) => !kind.pressed) || kinds.some((kind) => kind.pressed && kind.accepts(row));
  pages.recount = () => {
    const left = pages.filtered();
    for (const { word, label, accepts } of kinds) {
      const own = left.filter(accepts);
      const metrics = new Set(own.map((row) => row.metric));
      const named = ["better", "worse", "changed"].includes(word) && metrics.size === 1;
      label.textContent = `${own.length} ${word}${named ? ` (${[...metrics][0]})` : ""}`;
    }
  };
  if (report.builds.length > 1 && rows.length > 1) {
    const orders = { "Regressions first": regressionsFirst, "Largest changes first": sizeOrder, "In the run's order": null };
    const order = element("select", { ariaLabel: "Order" }, Object.keys(orders).map((name) => new Option(name)));
    pages.order = regressionsFirst;
    order.onchange = () => {
      pages.order = orders[order.value];
      pages.turnTo(0);
    };
    pages.filter.before(order);
  }
  return pages;
};

function regressionsFirst(a, b) {
  const rank = (row) => (row.verdict === "worse" ? 0 : REAL_CHANGES.includes(row.verdict) ? 1 : 2);
  return rank(a) - rank(b) || (rank(a) < 2 ? sizeOrder(a, b) : 0);
}

const breakable = (name) => name.split(/(?<=[,+])/).flatMap((part) => [part, element("wbr")]);

function drawResults(rows, pages, report) {
  const { builds, notes } = report;
  const compared = builds.length > 1;
  const plotHead = compared && element("th.plot");
  const head = element("tr", {},
    element("th.label", {}, "Step"),
    builds.length > 2 && element("th.build", {}, "Build"),
    element("th.metric", {}, "Metric"),
    compared && element("th.number.name", {}, breakable(builds[0])),
    element("th.number.name", {}, builds.length > 2 ? "Value" : breakable(builds.at(-1))),
    compared && element("th.number", {}, "Change"), element("th.margin", {}, "95%"),
    plotHead, element("th", {}, compared ? "Verdict" : ""));
  const lines = rows.map((row) => resultLine(row, report));
  const body = element("tbody", {}, lines);
  const forest = element("div.forest", {}, element("table", {}, element("thead", {}, head), body));
  const used = [...new Set(rows.flatMap((row) => row.notes))].sort((a, b) => a - b);
  const key = element("p.quiet.small");
  pages.body.append(element("div.scroll", {}, forest), key, ...used.map((note) => element("p.footnote.small", {},
    `[${note + 1}] `, notes[note].warning && element("strong", {}, "Warning: "), notes[note].text)));
  if (!compared || !report.rounds.length || !plotHead.offsetWidth) return;
  const axis = ratioAxis(rows, plotHead.offsetWidth);
  key.textContent = `Bars are 95% intervals, on a ${axis.squeezed ? "scale that narrows away from 0" : "log scale"}. `
    + "The shaded band is the threshold."
    + (rows.some((row) => arrowsOf(row, axis).length) ? " Arrows point off the scale." : "");
  const holder = forest.appendChild(element("div.chart", { style: `left: ${plotHead.offsetLeft}px` }));
  const plot = () => pages.chart(holder, forestPlot(rows, lines, axis, head.offsetHeight, forest.offsetHeight, builds[0]));
  // Opening a row's SQL moves the rows below it.
  for (const details of body.querySelectorAll("details")) details.ontoggle = plot;
  plot();
}

function resultLine(row, report) {
  const [change, margin] = row.change, compared = report.builds.length > 1;
  const onclick = (event) => {
    event.preventDefault();
    history.replaceState({ row: report.results.indexOf(row) }, "");
    history.pushState(null, "", "#rounds");
    report.pages.rounds.reveal(report.rounds[row.cell]);
  };
  const step = stepText(row.step);
  const marks = row.notes.map((note) => {
    const { text, warning } = report.notes[note];
    return element(warning ? "strong.small" : "span.quiet.small", { title: text }, ` [${note + 1}${warning ? "!" : ""}]`);
  });
  row.line = element("tr.result", {},
    element("td.label", {},
      row.cell === null ? step : element("a.link", { href: "#rounds", onclick }, step),
      element("div.small", {}, row.place),
      row.sql && element("details.small", {}, element("summary.quiet", {}, "SQL"), element("pre", {}, row.sql))),
    report.builds.length > 2 && element("td.build", {}, row.build),
    element("td.metric", {}, row.metric),
    compared && element("td.number.before", {}, row.before),
    element("td.number.after", {}, row.after),
    compared && element("td.number.change", {}, change),
    element("td.margin", {}, margin),
    compared && element("td.plot"),
    element("td.outcome", {}, element(`span.${row.verdict}`, {}, row.word), marks));
  return row.line;
}

addEventListener("popstate", ({ state }) => {
  const line = report.results[state?.row]?.line;
  line?.querySelector("a").focus({ preventScroll: true });
  requestAnimationFrame(() => line?.scrollIntoView({ block: "nearest" }));
});

const logarithm = (ratio) => (ratio === null ? Infinity : Math.log(Math.max(ratio, 0)));
const centreOf = (row) => (row.fromZero ? Infinity : logarithm(row.ratio));
// A bound's bar runs off the scale, on the side where the true ratio lies.
const endsOf = (row) => row.interval?.map(logarithm)
  ?? [row.bound < 0 ? -Infinity : centreOf(row), row.bound > 0 ? Infinity : centreOf(row)];
const isPlotted = (row) => row.fromZero || row.ratio !== null;
const arrowsOf = (row, axis) => (isPlotted(row) ? endsOf(row) : []).filter((end) => end < axis.low || end > axis.high);

// The axis holds every estimate and band, and the intervals unless they would dwarf those.
function ratioAxis(rows, width) {
  const plotted = rows.filter(isPlotted);
  const bands = rows.flatMap((row) => [-2, 2].map((times) => times * Math.log1p(row.threshold)));
  const core = [-1e-4, 1e-4, ...bands, ...plotted.map(centreOf)].filter(Number.isFinite);
  const reach = Math.max(0.2, 2 * Math.max(...core.map(Math.abs)));
  const ends = plotted.flatMap(endsOf).filter(Number.isFinite).map((end) => Math.max(-reach, Math.min(reach, end)));
  const least = Math.min(...core, ...ends), most = Math.max(...core, ...ends);
  const low = Math.min(least, -Math.min(0.25, most / 5)), high = Math.max(most, Math.min(0.25, -least / 5));
  // Beside a hundredfold change, a log scale would leave the band and a change of 10% no room.
  const squeezed = high - low > Math.log(8);
  const scale = vega.scale(squeezed ? "symlog" : "linear")().domain([low, high]).range([PLOT_MARGIN, width - PLOT_MARGIN]);
  if (squeezed) scale.constant(0.1);
  const x = scale.clamp(true);
  const ticks = [];
  for (const [ratio, label] of tickCandidates(low, high)) {
    const at = Math.log(ratio);
    const free = ticks.every((tick) => Math.abs(tick.x - x(at)) > 44);
    if (at >= low - 1e-9 && at <= high + 1e-9 && free) ticks.push({ x: x(at), label });
  }
  return { x, low, high, ticks, width, squeezed };
}

// The roundest come first, and keep their place where labels would collide.
function tickCandidates(low, high) {
  const factors = [10, 2, 1000, 100, 5].flatMap((n) => [[n, `${n}x`], [1 / n, `1/${n}`]]);
  const percents = high - low > 0.7
    ? [25, -25, 50, 10, -10, 5, -5]
    : vega.scale("linear")().domain([low, high].map((end) => 100 * Math.expm1(end))).ticks(6);
  const signed = (percent) => `${percent < 0 ? "-" : "+"}${Math.abs(percent)}%`;
  return [[1, "0"], ...factors, ...percents.map((percent) => [1 + percent / 100, signed(percent)])];
}

function forestPlot(rows, lines, axis, top, height, baseline) {
  const { x, ticks, width } = axis;
  const bands = [], marks = [], arrows = [];
  rows.forEach((row, at) => {
    const { offsetTop, offsetHeight } = lines[at];
    const limit = Math.log1p(row.threshold), y = offsetTop + offsetHeight / 2;
    bands.push({ x: x(-limit), x2: x(limit), y: offsetTop, y2: offsetTop + offsetHeight });
    if (!isPlotted(row)) return;
    const real = REAL_CHANGES.includes(row.verdict);
    const colour = `var(--${real ? row.verdict : "quiet"})`;
    const [from, to] = endsOf(row).map(x);
    const look = { y, colour, fill: real ? colour : "var(--paper)", tip: resultTip(row, baseline) };
    if (Number.isFinite(centreOf(row))) {
      marks.push({ ...look, x: x(centreOf(row)), from, to, shape: VERDICT_SHAPES[row.verdict] });
    }
    for (const end of new Set(arrowsOf(row, axis))) {
      const beyond = end < axis.low ? -1 : 1;
      arrows.push({ ...look, x: x(end) + beyond * 11, text: beyond < 0 ? "←" : "→" });
    }
  });
  const pixels = (field) => ({ ...direct(field, "quantitative"), axis: null });
  const place = { x: pixels("x"), y: pixels("y") };
  const tips = { tooltip: { field: "tip" }, description: { field: "tip" } };
  const layer = (name, values, mark, encoding) => ({ name, data: { values }, mark, encoding });
  const line = (name, values, stroke) => layer(name, values, { type: "rule", stroke, aria: false },
    { x: pixels("x"), y: { value: top }, y2: { value: height } });
  return {
    width, height, padding: 0, autosize: "none",
    layer: [
      line("grid", ticks, "var(--rule)"),
      layer("bands", bands, { type: "rect", fill: "var(--band)", aria: false }, { ...place, x2: { field: "x2" }, y2: { field: "y2" } }),
      line("zero", ticks.slice(0, 1), "var(--quiet)"),
      layer("ticks", ticks, { type: "text", fill: "var(--quiet)", fontSize: 11.5 },
        { x: pixels("x"), y: { value: top - 14 }, text: { field: "label" } }),
      layer("intervals", marks, { type: "rule", strokeWidth: 2 },
        { ...tips, x: pixels("from"), x2: { field: "to" }, y: pixels("y"), stroke: direct("colour") }),
      layer("arrows", arrows, { type: "text", fontSize: 17, fontWeight: 700 }, { ...tips, ...place, text: { field: "text" }, fill: direct("colour") }),
      layer("points", marks, { type: "point", size: 64, opacity: 1, strokeWidth: 1.5 },
        { ...tips, ...place, stroke: direct("colour"), fill: direct("fill"), shape: direct("shape") }),
    ],
  };
}

function resultTip(row, baseline) {
  const interval = row.interval?.map((end) => (end === null ? "∞" : digits(end))).join(" to ");
  return joined([
    row.step,
    joined([row.place, row.metric]),
    `${baseline}: ${row.before}, ${row.build}: ${row.after} (${row.word})`,
    joined([row.ratio > 0 && `Ratio ${["<", "", ">"][row.bound + 1]}${digits(row.ratio)}`, interval && `95% interval ${interval}`], ", "),
    `Rounds: ${row.rounds}. Threshold: ${digits(row.threshold * 100)}%.`,
  ], "\n");
}
