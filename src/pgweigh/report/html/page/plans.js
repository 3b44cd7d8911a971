sections.plans = (section, report) => new Pages(section, report.plans, {
  perPage: 5,
  texts: (step) => [planOutcome(step), ...step.columns.flatMap(({ builds, lines }) => [...builds, ...lines])],
  draw: (steps, pages) => pages.body.append(...steps.map((step) =>
    element("figure", {}, caption(step, planOutcome(step)), element("div.plans", {}, step.columns.map(planColumn))))),
});

const planOutcome = ({ columns }) => (columns.length > 1 ? "the plans differ" : columns[0].builds.length > 1 && "the same plan");

function planColumn({ builds, lines, differing }) {
  const marked = new Set(differing);
  return element("div", {},
    element("div.quiet.small", {}, builds.join(", ")),
    element("pre", {}, lines.map((line, at) => element(marked.has(at) ? "span.differs" : "span", {}, line))));
}
