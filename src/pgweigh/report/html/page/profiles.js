sections.profiles = (section, report) => new Pages(section, report.profiles, {
  perPage: 2,
  onPaper: CHARTS_ON_PAPER / 4,
  texts: ({ summary, frames, unsampled }) => [summary, ...new Set(frames.map(([, symbol]) => symbol)), ...unsampled],
  draw(profiles, pages) {
    for (const profile of profiles) {
      const figure = element("figure", {}, caption(profile), element("p", {}, profile.summary));
      pages.body.append(figure);
      if (!profile.frames.length) continue;
      const functions = figure.appendChild(element("div"));
      const search = drawFlameGraph(figure, profile);
      functions.append(profile.functions.length ? functionTable(profile, search) : "", ...patchedFunctions(profile, search));
    }
  },
});

const functionButton = (name, search) => element("button.link", { onclick: () => search(name) }, element("code", {}, name));

// A narrow frame is easy to miss, so each is named, with a button that finds it.
function patchedFunctions({ patched, unsampled }, search) {
  const buttons = patched.flatMap((name, at) => [at && ", ", functionButton(name, search)]);
  return [
    patched.length ? element("p.patched", {}, "Patched: ", buttons) : "",
    unsampled.length ? element("details.more.quiet", {},
      element("summary", {}, `Patched, but inlined or hardly sampled: ${unsampled.length}`), element("code", {}, unsampled.join(", "))) : "",
  ];
}

function duration(seconds) {
  const [unit, size] = [["s", 1], ["ms", 1e-3], ["us", 1e-6]].find(([, size]) => seconds >= size) ?? ["ns", 1e-9];
  return seconds ? `${digits(seconds / size, 3)} ${unit}` : "0";
}

const bothTimes = (builds, times) => builds.map((build, side) => `${build}: ${duration(times[side])}`).join(", ");

function changeOf([before, after]) {
  if (!before || !after) return before ? "-100%" : "new";
  if (after > 2 * before) return `${digits(after / before, 2)}x`;
  return `${after > before ? "+" : "-"}${Math.floor(Math.abs(after / before - 1) * 100)}%`;
}

function functionTable({ builds, functions }, search) {
  const times = ["Self", "With callees"].flatMap((kind) => builds.map((build) => `${kind}, ${build}`));
  const cell = (kind, label, content) => {
    const node = element(kind, {}, content);
    node.dataset.label = label;
    return node;
  };
  return element("div.scroll", {}, element("table.stacked", {},
    element("thead", {}, element("tr", {},
      element("th", {}, "Function"), times.map((text) => element("th.number", {}, text)), element("th.wide", {}, "Called from"))),
    element("tbody", {}, functions.map(({ name, times: own, callers }) => element("tr", {},
      element("td", {}, functionButton(name, search)),
      own.map((time, at) => cell("td.number", times[at], time)),
      cell("td.wide", "Called from", callers.length && element("code.quiet", {}, callers.join(", "))))))));
}

// `side` picks the build whose times are the widths. Without one, a frame is wide enough for both,
// so that neither what went away nor what is new is hidden.
function frameTree({ frames, patched }, side) {
  const path = [];
  const nodes = frames.map(([depth, symbol, before, after, changed]) => {
    const times = [before, after];
    const name = changed ? `${after > before ? "▲" : "▼"} ${symbol} (${changeOf(times)})` : symbol;
    const isPatched = depth > 0 && patched.includes(symbol);
    path[depth] = { name: isPatched ? `◆ ${name}` : name, symbol, times, changed, isPatched, children: [] };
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
  if (data.isPatched) return "var(--frame-patched)";
  if (!data.changed) return "var(--frame)";
  return data.times[1] > data.times[0] ? "url(#hatch)" : "var(--frame-less)";
}

// The library sets widths and labels in a timer, which is too late for a print.
function finishDrawing(holder) {
  for (const frame of holder.querySelectorAll(".frame")) {
    frame.querySelector("rect").setAttribute("width", frame.getAttribute("width"));
    frame.querySelector("div").textContent = frame.getAttribute("name");
  }
  const svg = holder.querySelector("svg"), [width, height] = ["width", "height"].map((name) => svg.getAttribute(name));
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  holder.style.setProperty("--share", `${(100 * width) / holder.clientWidth}%`);
}

function flameLegend(profile) {
  const keys = {
    ...(profile.patched.length && { "var(--frame-patched)": "◆ patched" }),
    "var(--frame-less)": "▼ less time", "url(#hatch)": "▲ more time", "var(--frame)": "no clear change",
  };
  return element("div.legend.small", {}, Object.entries(keys).map(([fill, text]) =>
    element("span", {}, drawing("svg", { width: 22, height: 13 }, drawing("rect", { width: 22, height: 13, fill })), text)));
}

// Returns a function that searches the graph.
function drawFlameGraph(figure, profile) {
  const { builds, frames } = profile;
  // It outlasts the drawing, which a resize replaces.
  const view = (profile.view ??= { term: "", side: 0, zoom: [] });
  const compared = builds.length > 1;
  const holder = element("div.flame");
  const field = element("input.search", { type: "search", placeholder: "Search functions", ariaLabel: "Search functions" });
  const found = element("output.small");
  const reset = element("button", {}, "Reset zoom");
  const sides = element("select", { ariaLabel: "Widths", hidden: !compared },
    ["the costlier build", ...builds].map((name) => new Option(`Widths: ${name}`)));
  figure.append(element("div.tools", {}, field, sides, reset, found), compared ? flameLegend(profile) : "", holder);
  field.value = view.term;
  sides.selectedIndex = view.side;
  const fullWidth = holder.clientWidth, longest = frameTree(profile).value;
  const matches = (symbol, term) => term !== "" && symbol.toLowerCase().includes(term.toLowerCase());
  const describe = ({ data }) =>
    `${data.symbol}${data.isPatched ? " (patched)" : ""}\n${bothTimes(builds, data.times)}\nper execution, with callees`;
  whenPointedAt(holder, ({ target }) => {
    const frame = target.closest(".frame");
    return frame && [frame, describe(d3.select(frame).datum())];
  });
  let graph, root, current;

  // The arrow keys move from frame to frame, Enter zooms, and Escape zooms out.
  holder.tabIndex = 0;
  holder.ariaLabel = "Flame graph; the arrow keys move, and Enter zooms";
  holder.onblur = hideTooltip;
  holder.onkeydown = (event) => {
    const nodes = new Map([...holder.querySelectorAll(".frame")].map((node) => [d3.select(node).datum(), node]));
    const siblings = (current.parent?.children ?? [current]).filter((frame) => nodes.has(frame));
    const next = {
      ArrowUp: current.parent, ArrowDown: current.children?.find((frame) => nodes.has(frame)),
      ArrowLeft: siblings[siblings.indexOf(current) - 1], ArrowRight: siblings[siblings.indexOf(current) + 1],
      Enter: current, Escape: root,
    };
    if (!(event.key in next) || event.altKey) return;
    event.preventDefault();
    current = next[event.key] ?? current;
    if (event.key === "Enter" || event.key === "Escape") graph.zoomTo(current);
    showForKeys(nodes.get(current) ?? holder, describe(current));
  };

  function search() {
    const term = (view.term = field.value.trim()), times = [0, 0];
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
    finishDrawing(holder);
  }

  function searchEverywhere() {
    const zoomed = frameAt(view.zoom), shown = new Set([...zoomed.descendants(), ...zoomed.ancestors()]);
    const term = field.value.trim();
    if (root.descendants().some((frame) => !shown.has(frame) && matches(frame.data.symbol, term))) graph.zoomTo(root);
    search();
  }

  const frameAt = (path) => path.reduce((frame, symbol) => frame.children?.find((child) => child.data.symbol === symbol) ?? frame, root);

  function draw() {
    const tree = frameTree(profile, sides.selectedIndex - 1);
    // A pixel is the same time for either build, so the faster one is narrower.
    const width = Math.max(2, (fullWidth * tree.value) / longest);
    const noTooltip = Object.assign(() => {}, { show() {}, hide() {} });
    graph = flamegraph().width(width).cellHeight(18).inverted(true).minFrameSize(1).transitionDuration(0)
      .resetHeightOnZoom(true).tooltip(noTooltip).setColorMapper(frameFill)
      .setSearchMatch((frame, term) => frame.depth > 0 && matches(frame.data.symbol, term))
      .onClick((frame) => {
        current = frame;
        view.zoom = frame.ancestors().reverse().slice(1).map(({ data }) => data.symbol);
        reset.disabled = frame.depth === 0;
        graph.width(reset.disabled ? width : fullWidth).update();
        finishDrawing(holder);
      });
    reset.disabled = true;
    holder.replaceChildren();
    view.side = sides.selectedIndex;
    root = current = d3.select(holder).datum(tree).call(graph).datum();
    if (view.zoom.length) graph.zoomTo(frameAt(view.zoom));
    search();
  }

  field.oninput = searchEverywhere;
  sides.onchange = draw;
  reset.onclick = () => {
    // The button is disabled now, and would drop the focus.
    holder.focus({ preventScroll: true });
    graph.resetZoom();
  };
  draw();
  return (name) => {
    field.value = name;
    searchEverywhere();
    holder.scrollIntoView({ block: "nearest" });
  };
}
