// The page's scripts are joined into one module. Users' text reaches the page only as text nodes,
// and reaches Vega only as data: never as markup, a field name or an expression.

const sections = {};
const SHAPES = ["circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "triangle-right"];
const DASHES = [[4, 3], [1, 0], [8, 3], [2, 2], [8, 3, 2, 3]];
const COLOURS = 6;

function element(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  node.append(...children.flat().filter(Boolean));
  return node;
}

function drawing(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const joined = (parts, between = " · ") => parts.filter(Boolean).join(between);
const digits = (value, count = 4) => String(Number(value.toPrecision(count)));
const stepText = (step) => element("code.step", { title: step }, step);

function caption(item, extra) {
  const details = joined([item.place, item.metric, extra]);
  return element("figcaption", {}, stepText(item.step), element("div.quiet.small", {}, details));
}

function showTooltip(event, text) {
  const tooltip = document.getElementById("tooltip");
  tooltip.hidden = !text;
  if (!text) return;
  tooltip.textContent = text;
  tooltip.style.left = 0;
  const { width, height } = tooltip.getBoundingClientRect();
  const below = event.clientY + 16;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - width - 20))}px`;
  tooltip.style.top = `${below + height > innerHeight ? Math.max(0, below - height - 28) : below}px`;
}

function showTooltipAt(node, text) {
  const box = node.getBoundingClientRect();
  showTooltip({ clientX: box.x + Math.min(box.width / 2, 60), clientY: box.y + box.height / 2 }, text);
}

// Lets a tap, or the arrow keys, do what pointing at a chart's marks does.
function makeExplorable(holder, byColumn) {
  const marks = () => [...holder.querySelectorAll(":is(.points_marks, .arrows_marks) > *")];
  const tipOf = (mark) => mark.__data__.datum.tip;
  function nearest({ clientX, clientY }) {
    const distance = (mark) => {
      const box = mark.getBoundingClientRect();
      const [x, y] = [box.x + box.width / 2 - clientX, box.y + box.height / 2 - clientY];
      return Math.hypot(x * (byColumn ? 100 : 0.01), y);
    };
    return marks().reduce((best, mark) => (!best || distance(mark) < distance(best) ? mark : best), null);
  }
  let at = -1;
  holder.tabIndex = 0;
  holder.ariaLabel = "Chart; the arrow keys read its values";
  holder.onclick = (event) => {
    const mark = nearest(event);
    if (mark) showTooltipAt(mark, tipOf(mark));
  };
  holder.onblur = (event) => showTooltip(event, null);
  holder.onkeydown = (event) => {
    const stops = [...new Map(marks().map((mark) => [tipOf(mark), mark])).values()];
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, Enter: 0 }[event.key];
    if (step === undefined || !stops.length) return;
    event.preventDefault();
    at = Math.max(0, Math.min(stops.length - 1, at + step));
    showTooltipAt(stops[at], tipOf(stops[at]));
  };
  // A chart that a click has focused already shows what was clicked.
  holder.onfocus = () => holder.matches(":focus-visible") && holder.onkeydown(new KeyboardEvent("", { key: "Enter" }));
}

const sizeOrder = (a, b) => b.size - a.size;

// Shows a section's items a page at a time, the largest changes first if they need several pages.
class Pages {
  constructor(section, items, perPage, draw) {
    Object.assign(this, { section, items, perPage, draw, start: 0, views: [], accepts: () => true });
    this.order = items.length > perPage ? sizeOrder : null;
    this.body = section.querySelector(".items");
    this.filter = section.querySelector(".filter");
    this.filter.hidden = items.length <= Math.min(perPage, 8);
    this.filter.oninput = () => this.turnTo(0);
    for (const item of items) {
      item.words = joined([item.step, item.place, item.metric, item.build], " ").toLowerCase();
      item.variables = item.place.toLowerCase().split(", ");
    }
    const button = (text, by) => element("button", { onclick: (event) => {
      this.turnTo(this.start + by * perPage);
      // A button that is now disabled would drop the focus.
      if (event.target.disabled) this.buttons.find((other) => !other.disabled).focus();
      section.scrollIntoView({ block: "nearest" });
    } }, text);
    this.buttons = [button("Previous", -1), button("Next", 1)];
    this.position = element("span");
    section.querySelector(".pager").append(this.position, ...this.buttons);
  }

  // A variable's value must match whole, so that n=1000 does not find n=10000.
  filtered() {
    const words = this.filter.value.toLowerCase().split(/,?\s+/);
    const has = (item, word) => {
      const name = word.match(/^(\w+=)./)?.[1];
      const own = item.variables.find((variable) => variable.startsWith(name));
      return name && own ? own === word : item.words.includes(word);
    };
    return this.items.filter((item) => words.every((word) => has(item, word)));
  }

  matching() {
    const found = this.filtered().filter(this.accepts);
    return this.order ? found.sort(this.order) : found;
  }

  turnTo(start) {
    const found = this.matching();
    const end = Math.min(start + this.perPage, found.length);
    this.section.querySelector(".pager").hidden = found.length <= this.perPage;
    this.position.textContent = `${start + 1} to ${end} of ${found.length}`;
    this.buttons[0].disabled = start === 0;
    this.buttons[1].disabled = end === found.length;
    this.recount?.();
    this.start = start;
    this.shown = found.slice(start, end);
    for (const view of this.views.splice(0)) view.finalize();
    // Emptying the section must not make the page jump.
    this.body.style.minHeight = `${this.body.offsetHeight}px`;
    this.body.replaceChildren();
    if (found.length) this.draw(this.shown, this);
    else this.body.append(element("p.quiet", {}, "Nothing matches."));
    this.body.style.minHeight = "";
  }

  reveal(item) {
    this.filter.value = "";
    const at = this.matching().indexOf(item);
    this.turnTo(at - (at % this.perPage));
    const figure = this.body.children[at % this.perPage];
    figure.classList.add("chosen");
    figure.scrollIntoView({ block: "center" });
  }

  // Adds a figure with a chart that `specify(width)` describes.
  figure(heading, height, specify) {
    const holder = element("div.chart", { style: `height: ${height}px` });
    this.body.append(element("figure", {}, heading, holder));
    const width = holder.clientWidth;
    this.chart(holder, { width, height, autosize: { type: "fit", contains: "padding" }, ...specify(width) }, true);
  }

  chart(container, specification, byColumn) {
    const { spec } = vegaLite.compile({ config: CHART_STYLE, ...specification });
    const view = new vega.View(vega.parse(spec), { renderer: "svg", container });
    view.tooltip((handler, event, item, text) => showTooltip(event, text)).run();
    this.views.push(view);
    makeExplorable(container, byColumn);
  }
}

// Colours are CSS variables, so that charts follow the page from light to dark.
const CHART_STYLE = {
  background: null,
  padding: { left: 6, right: 2, top: 4, bottom: 2 },
  font: getComputedStyle(document.body).fontFamily,
  view: { stroke: null },
  axis: {
    domain: false, ticks: false, gridColor: "var(--rule)", labelColor: "var(--quiet)", labelFontSize: 11,
    labelPadding: 6, labelSeparation: 8, titleColor: "var(--quiet)", titleFontSize: 12, titleFontWeight: 400,
  },
};

const direct = (field, type = "nominal") => ({ field, type, scale: null, legend: null });

// Each build has its own shape and dashes as well as its own colour.
const lookOf = (build) => ({
  colour: `var(--build-${build % COLOURS})`,
  shape: SHAPES[build % SHAPES.length],
  dash: DASHES[build % DASHES.length],
});

function buildLegend(builds) {
  return element("div.legend", {}, builds.map((name, build) => {
    const { colour, shape, dash } = lookOf(build);
    const symbol = vega.path();
    vega.pathSymbols(shape).draw(symbol, 64);
    const line = drawing("path", { d: "M0,7H36", stroke: colour, "stroke-width": 1.5, "stroke-dasharray": dash });
    const mark = drawing("path", { d: symbol, fill: colour, transform: "translate(18,7)" });
    return element("span", {}, drawing("svg", { width: 36, height: 14 }, line, mark), name);
  }));
}

// A line with marks for each build. Points have build, x, y, counted and tip.
function buildLines(points, x, y, size) {
  const values = points.map((point) => {
    const look = lookOf(point.build);
    return { ...point, ...look, fill: point.counted ? look.colour : "var(--paper)" };
  });
  const stroke = direct("colour");
  const builds = [...new Set(points.map((point) => point.build))];
  const scale = { domain: builds, range: builds.map((build) => lookOf(build).dash) };
  const strokeDash = { field: "build", type: "nominal", scale, legend: null };
  return {
    data: { values },
    layer: [
      { mark: { type: "line", strokeWidth: 1.5, aria: false }, encoding: { x, y, stroke, strokeDash } },
      {
        name: "points",
        mark: { type: "point", size, opacity: 1, strokeWidth: 1.3 },
        encoding: {
          x, y, stroke, fill: direct("fill"), shape: direct("shape"),
          tooltip: { field: "tip" }, description: { field: "tip" },
        },
      },
    ],
  };
}

function valueAxis(chart, low, high) {
  const axis = { title: null, labelOverlap: true, tickCount: 4, labelExpr: "format(datum.value, ',.7~g')" };
  if (!chart.logY) {
    return { field: "y", type: "quantitative", axis, scale: { domain: [low, low < high ? high : low + 1], nice: true } };
  }
  const values = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); power += 1) {
    values.push(...(high / low < 300 ? [1, 3] : [1]).map((times) => times * 10 ** power));
  }
  const scale = { type: "log", domain: [low, high], nice: false, padding: 10 };
  return { field: "y", type: "quantitative", scale, axis: { ...axis, values, tickCount: 100 } };
}

const axisNote = (chart) => joined([chart.unit && `in ${chart.unit}`, chart.logY && "log scale"], ", ");
