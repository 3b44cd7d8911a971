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

function copyButton(script) {
  const button = element("button.copy", { ariaLive: "polite" }, "Copy");
  button.onblur = () => (button.textContent = "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(script.textContent);
      button.textContent = "Copied";
    } catch {
      // A page that was served without TLS has no clipboard.
      getSelection().selectAllChildren(script);
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
  };
  return button;
}

const sizeOrder = (a, b) => b.size - a.size;
const plainly = (text) => text.normalize("NFKC").toLowerCase();
const wordsOf = (text) => plainly(text).split(/[,·]?(?:\s+|$)/).filter(Boolean);

// Shows a section's items a page at a time, the largest changes first if they need several pages.
// `texts` gives what the filter searches besides an item's heading. Its `figures` match only whole,
// so that 49 does not find 1.49 s.
class Pages {
  constructor(section, items, { perPage, onPaper = Infinity, draw, texts = () => [], figures = () => [] }) {
    Object.assign(this, { section, items, perPage, onPaper, draw, start: 0, views: [], accepts: () => true });
    this.order = items.length > perPage ? sizeOrder : null;
    this.body = section.querySelector(".items");
    this.filter = section.querySelector(".filter");
    this.filter.hidden = items.length <= Math.min(perPage, 8);
    this.filter.oninput = () => this.turnTo(0);
    this.index = (item) => (item.index ??= {
      text: plainly(joined([item.step, item.place, item.metric, ...texts(item)], " ")),
      figures: wordsOf(joined(figures(item), " ")).flatMap((word) => [word, word.replace(/^[-+<>]+/, ""), word.replace(/^[-+<>]+|[%x]$/g, "")]),
      variables: [...item.place.split(", "), ...(item.settings ?? []).map((value) => `${item.variable}=${value}`)].map(plainly),
    });
    const button = (text, by) => element("button", { onclick: (event) => {
      this.turnTo(this.start + by * perPage);
      // A button that is now disabled would drop the focus.
      if (event.target.disabled) this.buttons.find((other) => !other.disabled).focus();
      section.scrollIntoView({ block: "nearest" });
    } }, text);
    this.buttons = [button("Previous", -1), button("Next", 1)];
    this.position = element("output");
    section.querySelector(".pager").append(this.position, ...this.buttons);
  }

  // A variable's value must match whole, so that n=1000 does not find n=10000.
  filtered() {
    const words = wordsOf(this.filter.value);
    const has = ({ text, figures, variables }, word) => {
      const name = word.match(/^(\w+=)./)?.[1];
      const own = name ? variables.filter((variable) => variable.startsWith(name)) : [];
      if (own.length) return own.some((variable) => variable.split(" ")[0] === word);
      return text.includes(word) || figures.includes(word);
    };
    return this.items.filter((item) => words.every((word) => has(this.index(item), word)));
  }

  matching() {
    const found = this.filtered().filter(this.accepts);
    return this.order ? found.sort(this.order) : found;
  }

  turnTo(start, count = this.perPage) {
    const found = this.matching();
    const end = Math.min(start + count, found.length), hidden = this.items.length - found.length;
    const paged = found.length > count;
    this.position.textContent = joined([paged && `${start + 1} to ${end} of ${found.length}`, hidden && `${hidden} filtered out`], "; ");
    for (const button of this.buttons) button.hidden = !paged;
    this.buttons[0].disabled = start === 0;
    this.buttons[1].disabled = end === found.length;
    this.recount?.();
    this.start = start;
    hideTooltip();
    for (const view of this.views.splice(0)) view.finalize();
    // Emptying the section must not make the page jump.
    this.body.style.minHeight = `${this.body.offsetHeight}px`;
    this.body.replaceChildren();
    if (found.length) this.draw(found.slice(start, end), this);
    else this.body.append(element("p.quiet", {}, "Nothing matches."));
    this.body.style.minHeight = "";
  }

  // Draws the same page anew, and leaves the focus where it was.
  redraw() {
    const stops = () => [...this.body.querySelectorAll("a, button, input, select, summary, [tabindex]")];
    const focused = stops().indexOf(document.activeElement);
    this.turnTo(this.start);
    stops()[focused]?.focus({ preventScroll: true });
  }

  // Draws every page, and returns a function that goes back to this one.
  unroll() {
    if (this.matching().length <= this.perPage) return () => {};
    const { start } = this;
    this.turnTo(0, this.onPaper);
    return () => this.turnTo(start);
  }

  reveal(item) {
    this.filter.value = "";
    const at = this.matching().indexOf(item);
    this.turnTo(at - (at % this.perPage));
    const figure = this.body.children[at % this.perPage];
    figure.classList.add("chosen");
    figure.scrollIntoView({ block: "center" });
    figure.tabIndex = -1;
    figure.focus({ preventScroll: true });
  }

  // Adds a figure with a chart that `specify(width)` describes.
  figure(heading, height, specify) {
    const container = element("div.chart", { style: `height: ${height}px` });
    this.body.append(element("figure", {}, heading, container));
    const width = container.clientWidth, autosize = { type: "fit", contains: "padding" };
    const { spec } = vegaLite.compile({ config: CHART_STYLE, width, height, autosize, ...specify(width) });
    this.views.push(new vega.View(vega.parse(spec), { renderer: "svg", container }).tooltip(() => {}).run());
    const marks = () => [...container.querySelectorAll(".points_marks > *")];
    const tipOf = (mark) => mark.__data__?.datum?.tip;
    whenPointedAt(container, (event) => {
      const mark = tipOf(event.target) ? event.target : nearest(marks(), event);
      return mark && [mark, tipOf(mark)];
    });
    readWithKeys(container, () => [...new Map(marks().map((mark) => [tipOf(mark), mark]))]);
  }
}

// Charts are slow to draw, and thousands would hang the browser. The last line says what is left.
const CHARTS_ON_PAPER = 120;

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
          description: { field: "tip" },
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
