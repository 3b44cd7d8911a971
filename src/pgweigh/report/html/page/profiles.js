sections.profiles = (section, report) => new Pages(section, report.profiles, 2, (profiles, pages) => {
  for (const profile of profiles) {
    const figure = element("figure", {}, caption(profile), element("p", {}, profile.summary));
    pages.body.append(figure);
    if (!profile.frames.length) continue;
    const table = figure.appendChild(element("div.scroll"));
    const search = drawFlameGraph(figure, profile);
    if (profile.functions.length) table.append(functionTable(profile, search));
  }
});

function duration(seconds) {
  const [unit, size] = [["s", 1], ["ms", 1e-3], ["us", 1e-6]].find(([, size]) => seconds >= size) ?? ["ns", 1e-9];
  return seconds ? `${digits(seconds / size, 3)} ${unit}` : "0";
}

const bothTimes = (builds, times) => builds.map((build, side) => `${build}: ${duration(times[side])}`).join(", ");

function changeOf([before, after]) {
  if (!before || !after) return before ? "−100%" : "new";
  if (after > 2 * before) return `×${digits(after / before, 2)}`;
  return `${after > before ? "+" : "−"}${Math.floor(Math.abs(after / before - 1) * 100)}%`;
}

function functionTable({ builds, functions }, search) {
  const times = ["Self", "With callees"].flatMap((kind) => builds.map((build) => `${kind}, ${build}`));
  return element("table", {},
    element("thead", {}, element("tr", {},
      element("th", {}, "Function"), times.map((text) => element("th.number", {}, text)), element("th.wide", {}, "Called from"))),
    element("tbody", {}, functions.map(({ name, times, callers }) => element("tr", {},
      element("td", {}, element("button.link", { onclick: () => search(name) }, element("code", {}, name))),
      times.map((time) => element("td.number", {}, time)),
      element("td.wide", {}, element("code.quiet", {}, callers.join(", ")))))));
}

// `side` picks the build whose times are the widths. Without one, a frame is wide enough for both,
// so that neither what went away nor what is new is hidden.
function frameTree(frames, side) {
  const path = [];
  const nodes = frames.map(([depth, symbol, before, after, changed]) => {
    const times = [before, after];
    const name = changed ? `${after > before ? "▲" : "▼"} ${symbol} (${changeOf(times)})` : symbol;
    path[depth] = { name, symbol, times, changed, children: [] };
    path[depth - 1]?.children.push(path[depth]);
    return path[depth];
  });
  for (const node of nodes.reverse()) {
    const callees = node.children.reduce((sum, child) => sum + child.value, 0);
    node.value = Math.max(callees, node.times[side] ?? Math.max(...node.times));
  }
  return path[0];
}

function frameFill({ highlight, data }) {
  if (highlight) return "var(--found)";
  if (!data.changed) return "var(--frame)";
  return data.times[1] > data.times[0] ? "url(#hatch)" : "var(--frame-less)";
}

function flameLegend() {
  const keys = { "var(--frame-less)": "▼ less time", "url(#hatch)": "▲ more time", "var(--frame)": "not singled out by the samples" };
  return element("div.legend.small", {}, Object.entries(keys).map(([fill, text]) =>
    element("span", {}, drawing("svg", { width: 22, height: 13 }, drawing("rect", { width: 22, height: 13, fill })), text)));
}

// Returns a function that searches the graph.
function drawFlameGraph(figure, { builds, frames }) {
  const compared = builds.length > 1;
  const holder = element("div.flame");
  const field = element("input.search", { type: "search", placeholder: "Search functions", ariaLabel: "Search functions" });
  const found = element("output.small");
  const reset = element("button", {}, "Reset zoom");
  const sides = element("select", { ariaLabel: "Widths", hidden: !compared },
    ["the costlier build", ...builds].map((name) => new Option(`Widths: ${name}`)));
  figure.append(element("div.tools", {}, field, sides, reset, found), compared ? flameLegend() : "", holder);
  const fullWidth = holder.clientWidth, longest = frameTree(frames).value;
  const matches = (symbol, term) => term !== "" && symbol.toLowerCase().includes(term.toLowerCase());
  const describe = ({ data }) => `${data.symbol}\n${bothTimes(builds, data.times)}\nper execution, with callees`;
  holder.onmousemove = (event) => {
    const frame = event.target.closest(".frame");
    showTooltip(event, frame && describe(d3.select(frame).datum()));
  };
  holder.onmouseleave = (event) => showTooltip(event, null);
  let graph;

  function search() {
    const term = field.value.trim(), times = [0, 0];
    let count = 0, within = Infinity;
    for (const [depth, symbol, before, after] of frames) {
      if (depth <= within) within = Infinity;
      if (!depth || !matches(symbol, term)) continue;
      count += 1;
      if (within < depth) continue;
      within = depth;
      times[0] += before;
      times[1] += after;
    }
    found.textContent = term && (count ? `${count} frame${count > 1 ? "s" : ""}; with callees ${bothTimes(builds, times)}` : "No frame matches.");
    graph.search(term);
  }

  function draw() {
    const tree = frameTree(frames, sides.selectedIndex - 1);
    // A pixel is the same time for either build, so the faster one is narrower.
    const width = Math.max(2, (fullWidth * tree.value) / longest);
    const noTooltip = Object.assign(() => {}, { show() {}, hide() {} });
    graph = flamegraph().width(width).cellHeight(18).inverted(true).minFrameSize(1).transitionDuration(0)
      .resetHeightOnZoom(true).tooltip(noTooltip).setColorMapper(frameFill)
      .setSearchMatch((frame, term) => frame.depth > 0 && matches(frame.data.symbol, term))
      .onClick((frame) => {
        reset.disabled = frame.depth === 0;
        graph.width(reset.disabled ? width : fullWidth).update();
      });
    reset.disabled = true;
    holder.replaceChildren();
    d3.select(holder).datum(tree).call(graph);
    search();
  }

  field.oninput = search;
  sides.onchange = draw;
  reset.onclick = () => graph.resetZoom();
  draw();
  return (name) => {
    field.value = name;
    search();
    holder.scrollIntoView({ block: "nearest" });
  };
}
