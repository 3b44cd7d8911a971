sections.rounds = (section, report) => {
  section.querySelector(".items").before(buildLegend(report.builds));
  return new Pages(section, report.rounds, {
    perPage: 6,
    onPaper: CHARTS_ON_PAPER,
    texts: (chart) => [axisNote(chart), chart.rounds.some((round) => round.disturbance !== null) && "disturbed"],
    figures: () => report.builds,
    draw(charts, pages) {
      for (const chart of charts) {
        pages.figure(caption(chart, axisNote(chart)), 160, (width) => roundChart(chart, report.builds, width));
      }
    },
  });
};

function describeRound(round) {
  const started = round.started && new Date(round.started * 1000).toISOString().replace("T", " ").slice(0, 19);
  return joined([
    joined([`Round ${round.number}`, round.purpose !== "timing" && round.purpose, started && `${started} UTC`]),
    round.disturbance !== null && `Disturbed: ${round.disturbance}`,
  ], "\n");
}

function roundChart(chart, builds, width) {
  const points = chart.rounds.flatMap((round, x) => round.values.flatMap((y, build) => {
    if (y === null) return [];
    const counted = round.counted[build];
    const tip = joined([`${builds[build]}: ${chart.bounds[build] && counted ? ">" : ""}${y} ${chart.unit}`, describeRound(round), !counted && "Not counted."], "\n");
    return { build, x, y, counted, tip };
  }));
  const disturbed = chart.rounds.flatMap((round, x) =>
    (round.disturbance === null ? [] : { x, from: x - 0.5, to: x + 0.5, tip: describeRound(round) }));
  const count = chart.rounds.length, every = Math.ceil((count * 30) / width);
  const x = {
    field: "x", type: "quantitative", scale: { domain: [-0.5, count - 0.5], nice: false, zero: false },
    axis: {
      title: null, grid: false, labelFlush: false, labelExpr: "numbers[datum.value]",
      values: chart.rounds.map((_, at) => at).filter((at) => at % every === 0),
    },
  };
  // An axis of at least a few percent keeps a steady series from looking wild.
  const values = points.map((point) => point.y);
  const [low, high] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 0];
  const room = Math.max(0, 0.04 * Math.abs(high) - (high - low)) / 2;
  const tips = { description: { field: "tip" } };
  return {
    params: [{ name: "numbers", value: chart.rounds.map((round) => round.number) }],
    layer: [
      {
        name: "disturbed", data: { values: disturbed }, mark: { type: "rect", fill: "var(--band)", opacity: 0.7 },
        encoding: { ...tips, x: { ...x, field: "from" }, x2: { field: "to" } },
      },
      {
        data: { values: disturbed }, mark: { type: "text", text: "×", fill: "var(--worse)", fontSize: 15 },
        encoding: { ...tips, x, y: { value: -7 } },
      },
      buildLines(points, x, valueAxis(chart, low - room, high + room), count > 30 ? 14 : 34),
    ],
  };
}
