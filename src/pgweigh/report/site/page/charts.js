// A chart for each case, drawn when it comes into view. Vega gets numbers, days and hashes alone:
// subjects and titles reach the page only as text nodes.
"use strict";

const { tracks, commits, ticks, length } = JSON.parse(document.getElementById("chart-data").textContent);
const NEAR = 12; // pixels within which a click opens a mark's commit

function percent(ratio) {
  if (ratio > 2) return `${ratio.toFixed(1)}x`;
  return `${ratio < 1 ? "" : "+"}${(100 * (ratio - 1)).toFixed(Math.abs(ratio - 1) < 0.01 ? 2 : 1)}%`;
}

function specification(steps, width, height) {
  const marks = steps.map(([place, level, ratio]) => ({
    place, level, colour: `var(--${ratio > 1 ? "worse" : "better"})`,
    size: steps.length > 20 && Math.abs(ratio - 1) < 0.02 ? 16 : 56,
  }));
  const levels = [1, ...marks.map((mark) => mark.level)];
  const line = [{ place: 0, level: 1 }, ...marks, { place: length, level: levels.at(-1) }];
  // A tiny change must not fill the chart.
  const [low, high] = [Math.min(...levels, 0.995), Math.max(...levels, 1.005)];
  const isLog = low > 0 && high / low > 20;
  const powers = Array.from({ length: 19 }, (_, n) => Number(`1e${n - 9}`)).filter((power) => power >= low && power <= high);
  const labelExpr = high > 2 || isLog ? "format(datum.value, ',~g') + 'x'" : "datum.value == 1 ? '0%' : format(datum.value - 1, '+.2~%')";
  const x = {
    field: "place", type: "quantitative", scale: { domain: [0, length], nice: false, padding: 6 },
    axis: { values: Object.keys(ticks).map(Number), labelExpr: "ticks[datum.value]", grid: false, ticks: true, labelFlush: true },
  };
  const y = {
    field: "level", type: "quantitative",
    scale: { type: isLog ? "log" : "linear", domain: [low, high], nice: false, padding: 10 },
    axis: { labelExpr, tickCount: 4, ticks: false, minExtent: 40, ...(isLog && { values: powers, tickCount: 100 }) },
  };
  return {
    width, height, autosize: { type: "fit", contains: "padding" }, padding: { top: 8, right: 2, bottom: 2, left: 2 }, background: null,
    params: [{ name: "ticks", value: ticks }],
    config: {
      aria: false, font: getComputedStyle(document.body).fontFamily, view: { stroke: null },
      axis: {
        title: null, domain: false, gridColor: "var(--rule)", tickColor: "var(--quiet)", labelColor: "var(--quiet)",
        labelFontSize: 11, labelPadding: 4, labelOverlap: true, labelSeparation: 6,
      },
    },
    layer: [
      { data: { values: line }, mark: { type: "line", interpolate: "step-after", stroke: "var(--quiet)", strokeWidth: 1.5 }, encoding: { x, y } },
      {
        name: "commits", data: { values: marks }, mark: { type: "circle", opacity: 1 },
        encoding: { x, y, color: { field: "colour", type: "nominal", scale: null }, size: { field: "size", type: "quantitative", scale: null } },
      },
    ],
  };
}

// The line under a chart names one commit and links to it. A pointer, a tap or an arrow key picks another.
class Chart {
  constructor(figure) {
    this.steps = tracks[figure.dataset.track];
    this.holder = Object.assign(document.createElement("div"), { className: "chart", tabIndex: 0, role: "group" });
    this.holder.ariaLabel = "Chart. The arrow keys pick a commit, and Enter opens it.";
    this.reading = Object.assign(document.createElement("p"), { className: "reading" });
    figure.append(this.holder, this.reading);
    const sizes = this.steps.map(([, , ratio]) => Math.abs(Math.log(ratio)));
    this.pick(sizes.indexOf(Math.max(...sizes)));
    this.holder.onfocus = () => (this.reading.ariaLive = "polite");
    this.holder.onpointermove = (event) => this.point(event);
    this.holder.onclick = (event) => this.point(event) && this.open();
    this.holder.onkeydown = (event) => {
      const at = { ArrowLeft: this.at - 1, ArrowRight: this.at + 1, Home: 0, End: this.steps.length - 1 }[event.key];
      if (event.key === "Enter") this.open();
      if (at === undefined || event.altKey) return;
      event.preventDefault();
      this.pick(at);
    };
  }

  get marks() {
    return [...this.holder.querySelectorAll(".commits_marks > path")];
  }

  open() {
    this.reading.querySelector("a")?.click();
  }

  pick(at) {
    if (!this.steps[at]) return;
    this.at = at;
    const [place, , ratio] = this.steps[at];
    const [label, slug, subject] = commits[place];
    const part = (tag, textContent, more) => Object.assign(document.createElement(tag), { textContent, ...more });
    const name = slug ? part("a", label, { className: "name", href: `entries/${slug}.html` }) : label;
    const size = part("b", percent(ratio), { className: ratio > 1 ? "worse" : "better" });
    this.reading.replaceChildren(size, " at ", name, " ", part("bdi", subject, { title: subject }));
    this.marks.forEach((mark, index) => mark.classList.toggle("picked", index === at));
  }

  // Picks the nearest mark, and tells whether a mouse is on it.
  point(event) {
    const distances = this.marks.map((mark) => {
      const box = mark.getBoundingClientRect();
      return Math.hypot(box.x + box.width / 2 - event.clientX, box.y + box.height / 2 - event.clientY);
    });
    const least = Math.min(...distances);
    // On its way down to the link, a mouse must not pick another commit.
    const isTap = event.pointerType === "touch";
    if (isTap || least < 2 * NEAR) this.pick(distances.indexOf(least));
    return this.holder.classList.toggle("on-mark", !isTap && least < NEAR);
  }

  async draw() {
    const { clientWidth: width, clientHeight: height } = this.holder;
    if (!width || width === this.width) return;
    this.width = width;
    this.view?.finalize();
    const { spec } = vegaLite.compile(specification(this.steps, width, height));
    this.view = new vega.View(vega.parse(spec), { renderer: "svg", container: this.holder });
    await this.view.runAsync();
    this.pick(this.at);
  }
}

const charts = new Map([...document.querySelectorAll("[data-track]")].map((figure) => [figure, new Chart(figure)]));
const watcher = new IntersectionObserver(
  (seen) => seen.forEach(({ target, isIntersecting }) => isIntersecting && charts.get(target).draw()),
  { rootMargin: "200px" },
);
function watch() {
  watcher.disconnect();
  for (const figure of charts.keys()) watcher.observe(figure);
}
watch();
addEventListener("resize", watch);
addEventListener("beforeprint", () => charts.forEach((chart) => chart.draw()));
