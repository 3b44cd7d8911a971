// The table of results. Each row draws its own part of the forest plot, in percent of its cell,
// so the plot fits any width and follows the rows across the pages of a print.

const VERDICT_SHAPES = {
  better: "M-4.5,0a4.5,4.5 0 1 0 9,0a4.5,4.5 0 1 0 -9,0", worse: "M-4,-4h8v8h-8z", changed: "M0,-5L5,0L0,5L-5,0z",
};
Object.assign(VERDICT_SHAPES, { same: VERDICT_SHAPES.better, unclear: VERDICT_SHAPES.changed });
const REAL_CHANGES = ["better", "worse", "changed"];
const PLOT_MARGIN = 9, TICK_SPACING = 19;

sections.results = (section, report) => {
  const rows = report.results;
  const pages = new Pages(section, rows, {
    perPage: 40,
    draw: (shown) => drawResults(shown, pages, report),
    texts: (row) => [row.build, row.word, row.sql, ...row.notes.flatMap((note) => {
      const { text, warning } = report.notes[note];
      return [text, warning && "with warnings:"];
    })],
    figures: (row) => [report.builds[0], row.before, row.after, ...row.change, ...row.notes.map((note) => noteMark(note, report))],
  });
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
  const rank = (row) => (row.verdict === "failed" ? -1 : row.verdict === "worse" ? 0 : REAL_CHANGES.includes(row.verdict) ? 1 : 2);
  return rank(a) - rank(b) || (rank(a) < 2 ? sizeOrder(a, b) : 0);
}

const noteMark = (note, { notes }) => `[${note + 1}${notes[note].warning ? "!" : ""}]`;
const breakable = (name) => name.split(/(?<=[,+])/).flatMap((part) => [part, element("wbr")]);

function drawResults(rows, pages, report) {
  const { builds, notes } = report;
  const compared = builds.length > 1;
  const axis = ratioAxis(rows), plotHead = compared && element("th.plot");
  const head = element("tr", {},
    element("th.label", {}, "Step"),
    builds.length > 2 && element("th.build", {}, "Build"),
    element("th.metric", {}, "Metric"),
    compared && element("th.number.name", {}, breakable(builds[0])),
    element("th.number.name", {}, builds.length > 2 ? "Value" : breakable(builds.at(-1))),
    compared && element("th.number", {}, "Change"), element("th.margin", {}, "95%"),
    plotHead, element("th", {}, compared ? "Verdict" : ""));
  const body = element("tbody", {}, rows.flatMap((row) => [resultLine(row, report, axis), sqlLine(row, head.cells.length)]));
  const used = [...new Set(rows.flatMap((row) => row.notes))].sort((a, b) => a - b);
  const key = element("p.key.quiet.small");
  pages.body.append(element("div.scroll", {}, element("table.forest", {}, element("thead", {}, head), body)), key,
    ...used.map((note) => element("p.footnote.small", {},
      `[${note + 1}] `, notes[note].warning && element("strong", {}, "Warning: "), notes[note].text)));
  const plotted = rows.filter(isPlotted);
  if (!plotted.length) return;
  plotHead.append(drawing("svg", {}, ...axis.ticks.map(({ x, label }) => drawing("text", { x: `${x}%`, y: "100%", dy: -10 }, label))));
  readWithKeys(plotHead, () => plotted.map((row) => [resultTip(row, builds[0]), row.line.querySelector(".mark, .arrow")]));
  key.textContent = `Bars are 95% intervals, on a ${axis.squeezed ? "scale that narrows away from 0" : "log scale"}. `
    + "The shaded band is the threshold."
    + (rows.some((row) => arrowsOf(row, axis).length) ? " Arrows point off the scale." : "");
}

function resultLine(row, report, axis) {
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
    return element(warning ? "strong.small" : "span.quiet.small", { title: text }, ` ${noteMark(note, report)}`);
  });
  row.line = element("tr.result", {},
    element("td.label", {},
      row.cell === null ? step : element("a.link", { href: "#rounds", onclick }, step),
      element("div.small", {}, row.place),
      row.sql && element("details.small", {}, element("summary.quiet", {}, "SQL"))),
    report.builds.length > 2 && element("td.build", {}, row.build),
    element("td.metric", {}, row.metric),
    compared && element("td.number.before", {}, row.before),
    element("td.number.after", {}, row.after),
    compared && element("td.number.change", {}, change),
    element("td.margin", {}, margin),
    compared && plotCell(row, axis, report.builds[0]),
    element("td.outcome", {}, element(`span.${row.verdict}`, {}, row.word), marks));
  return row.line;
}

// It has the table's whole width, and shows while the fold in the row above is open.
function sqlLine({ sql }, colSpan) {
  const script = element("pre", {}, sql);
  return sql && element("tr.sql", {}, element("td", { colSpan }, copyButton(script), script));
}

addEventListener("popstate", ({ state }) => {
  const line = report.results?.[state?.row]?.line;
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
function ratioAxis(rows) {
  const plotted = rows.filter(isPlotted);
  const bands = rows.flatMap((row) => [-2, 2].map((times) => times * Math.log1p(row.threshold)));
  const core = [-1e-4, 1e-4, ...bands, ...plotted.map(centreOf)].filter(Number.isFinite);
  const reach = Math.max(0.2, 2 * Math.max(...core.map(Math.abs)));
  const ends = plotted.flatMap(endsOf).filter(Number.isFinite).map((end) => Math.max(-reach, Math.min(reach, end)));
  const least = Math.min(...core, ...ends), most = Math.max(...core, ...ends);
  const low = Math.min(least, -Math.min(0.25, most / 5)), high = Math.max(most, Math.min(0.25, -least / 5));
  // Beside a hundredfold change, a log scale would leave the band and a change of 10% no room.
  const squeezed = high - low > Math.log(8);
  const place = squeezed ? (value) => Math.sign(value) * Math.log1p(Math.abs(value) / 0.1) : (value) => value;
  const share = (value) => (place(Math.max(low, Math.min(high, value))) - place(low)) / (place(high) - place(low));
  const x = (value) => PLOT_MARGIN + (100 - 2 * PLOT_MARGIN) * share(value);
  const ticks = [];
  for (const [ratio, label] of tickCandidates(low, high)) {
    const at = Math.log(ratio);
    const free = ticks.every((tick) => Math.abs(tick.x - x(at)) > TICK_SPACING);
    if (at >= low - 1e-9 && at <= high + 1e-9 && free) ticks.push({ x: x(at), label });
  }
  return { x, low, high, ticks, squeezed };
}

// The roundest come first, and keep their place where labels would collide.
function tickCandidates(low, high) {
  const factors = [10, 2, 1000, 100, 5].flatMap((n) => [[n, `${n}x`], [1 / n, `1/${n}`]]);
  const span = 100 * (Math.expm1(high) - Math.expm1(low)), power = 10 ** Math.floor(Math.log10(span / 5));
  const step = [1, 2, 5, 10].find((times) => times * power >= span / 5) * power;
  const percents = high - low > 0.7
    ? [25, -25, 50, 10, -10, 5, -5]
    : [1, -1, 2, -2, 3, -3, 4, -4, 5, -5].map((times) => Number(digits(times * step)));
  const signed = (percent) => `${percent < 0 ? "-" : "+"}${Math.abs(percent)}%`;
  return [[1, "0"], ...factors, ...percents.map((percent) => [1 + percent / 100, signed(percent)])];
}

function plotCell(row, axis, baseline) {
  const x = (value) => `${axis.x(value)}%`, limit = Math.log1p(row.threshold);
  const upright = (name, at) => drawing("line", { class: name, x1: `${at}%`, x2: `${at}%`, y2: "100%" });
  const placed = (value, shape) => drawing("svg", { x: x(value), y: "50%" }, shape);
  const plot = drawing("svg", { class: row.verdict, "aria-hidden": true },
    ...axis.ticks.slice(1).map((tick) => upright("grid", tick.x)),
    drawing("rect", { class: "band", x: x(-limit), width: `${axis.x(limit) - axis.x(-limit)}%`, height: "100%" }),
    upright("zero", axis.x(0)));
  const cell = element("td.plot", {}, plot);
  if (!isPlotted(row)) return cell;
  if (Number.isFinite(centreOf(row))) {
    const [x1, x2] = endsOf(row).map(x), d = VERDICT_SHAPES[row.verdict] ?? VERDICT_SHAPES.unclear;
    const fill = REAL_CHANGES.includes(row.verdict) ? "currentColor" : "var(--paper)";
    plot.append(drawing("line", { class: "interval", x1, x2, y1: "50%", y2: "50%" }),
      placed(centreOf(row), drawing("path", { class: "mark", d, fill })));
  }
  for (const end of new Set(arrowsOf(row, axis))) {
    const [dx, arrow] = end < axis.low ? [-11, "←"] : [11, "→"];
    plot.append(placed(end, drawing("text", { class: "arrow", dx, dy: 5 }, arrow)));
  }
  whenPointedAt(cell, () => [plot.querySelector(".mark, .arrow"), resultTip(row, baseline)]);
  return cell;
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
