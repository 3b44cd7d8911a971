sections.sweeps = (section, report) => {
  section.querySelector(".items").before(buildLegend(report.builds));
  return new Pages(section, report.sweeps, {
    perPage: 6,
    onPaper: CHARTS_ON_PAPER,
    texts: (chart) => [axisNote(chart), variableTitle(chart)],
    figures: (chart) => [...report.builds, ...chart.settings],
    draw(charts, pages) {
      for (const chart of charts) pages.figure(caption(chart, axisNote(chart)), 260, () => sweepChart(chart, report.builds));
    },
  });
};

const variableTitle = ({ variable, scale }) => variable + ({ log: " (log scale)", ranks: " (not to scale)" }[scale] ?? "");

function sweepChart(chart, builds) {
  const { positions } = chart, crowded = positions.length > 20;
  // Marks overlap, so each one tells of all the builds at its point.
  const tips = chart.settings.map((setting, place) => joined([
    `${chart.variable}=${setting}`,
    ...chart.points.filter(({ at }) => at === place).map(({ build, value, interval, bound, counted }) => joined([
      `${builds[build]}: ${bound ? ">" : ""}${digits(value)} ${chart.unit}`.trim(),
      interval?.every((end) => end !== null) && interval[0] < interval[1] && `95% interval ${interval.map((end) => digits(end)).join(" to ")}`,
      !counted && (bound ? "never finished" : "unfit for a verdict"),
    ], ", ")),
  ], "\n"));
  const points = chart.points.map(({ build, at, value, interval, counted }) => {
    const bounded = interval?.every((end) => end !== null);
    const [low, high] = bounded ? interval : [value, value];
    const tip = tips[at];
    return { build, x: positions[at], y: value, low, high, tip, counted, colour: lookOf(build).colour };
  });
  const x = {
    field: "x", type: "quantitative",
    scale: { ...(chart.scale === "log" ? { type: "log" } : { zero: false }), nice: false, padding: 24 },
    axis: {
      title: variableTitle(chart), grid: !crowded,
      values: [...positions].sort((a, b) => a - b), tickCount: 1000, labelOverlap: "greedy", labelFlush: false,
      labelExpr: "settings[indexof(positions, datum.value)]",
    },
  };
  // The values set the scale. An interval from very few rounds runs off it.
  const values = points.map((point) => point.y);
  const least = Math.min(...values), most = Math.max(...values);
  const floor = chart.logY ? least / 2 : Math.min(0, least * 2), ceiling = Math.max(0, most * 2);
  const low = Math.max(floor, Math.min(...points.map((point) => point.low)));
  const high = Math.min(ceiling, Math.max(...points.map((point) => point.high)));
  const y = chart.logY ? valueAxis(chart, low, high) : valueAxis(chart, Math.min(0, low), Math.max(0, high));
  const bars = points.map((point) => ({ ...point, y: chart.logY ? Math.max(point.low, floor / 1e3) : point.low }));
  return {
    params: [{ name: "settings", value: chart.settings }, { name: "positions", value: positions }],
    layer: [
      {
        name: "intervals", data: { values: bars }, mark: { type: "rule", strokeWidth: 2, clip: true, aria: false },
        encoding: { x, y, y2: { field: "high" }, stroke: direct("colour") },
      },
      buildLines(points, x, y, crowded ? 10 : 44),
    ],
  };
}
