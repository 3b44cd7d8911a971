sections.plans = (section, report) => new Pages(section, report.plans, 5, (steps, pages) => {
  for (const step of steps) {
    const differ = step.columns.length > 1;
    const outcome = differ ? "the plans differ" : step.columns[0].builds.length > 1 && "the same plan";
    pages.body.append(element("figure", {}, caption(step, outcome), element("div.plans", {}, step.columns.map(planColumn))));
  }
});

function planColumn({ builds, lines, differing }) {
  const marked = new Set(differing);
  return element("div", {},
    element("div.quiet.small", {}, builds.join(", ")),
    element("pre", {}, lines.map((line, at) => element(marked.has(at) ? "span.differs" : "span", {}, line))));
}
