"""The table model that the formats for people share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from pgweigh.analysis import Analysis, Result, Trend
from pgweigh.analysis.notes import listed
from pgweigh.analysis.sweeps import other_params, row_variables
from pgweigh.model import Clock, Params, Point
from pgweigh.report import figures, query_sets
from pgweigh.study.metrics import PERCENTILES

_METRIC_TITLES = {
    "time": "Time",
    "cpu": "Server CPU",
    "primary_cpu": "Primary CPU",
    "follower_cpu": "Follower CPU",
    "latency": "Latency",
    "latency_p50": "Latency p50",
    "latency_p95": "Latency p95",
    "latency_p99": "Latency p99",
    "instructions": "Instructions",
    "wal_bytes": "WAL bytes",
    "wal_records": "WAL records",
    "buffers": "Buffers",
    "rows_read": "Rows read",
    "index_scans": "Index scans",
    "memory": "Peak memory",
    "kept_bytes": "Memory kept",
    "copied_bytes": "Bytes copied",
    "extension_instructions": "Own instructions",
    "locks": "Locks",
    "lwlocks": "Lightweight locks",
    "reads": "Blocks read",
    "writes": "Blocks written",
    "syncs": "Syncs",
}
_CLOCK_TITLES: dict[Clock | None, str] = {"cpu": "CPU time", "elapsed": "Elapsed time"}


@dataclass(frozen=True)
class BuildFigures:
    """One build's part of a row."""

    build: str
    value: str
    change: str
    margin: str
    verdict: str
    footnotes: tuple[int, ...]


@dataclass(frozen=True)
class Row:
    label: str
    baseline_value: str
    entries: tuple[BuildFigures, ...]


@dataclass(frozen=True)
class Table:
    place: str
    """The workload and fixed variables; empty if the report has only one such place."""
    step: str | None
    """Set if the rows are the values of `variable`; otherwise they are steps."""
    variable: str | None
    metric: str
    rows: tuple[Row, ...]
    footnotes: tuple[int, ...]
    """Those that hold for every entry."""
    closing: tuple[str, ...] = ()
    """Sentences that follow it."""


@dataclass(frozen=True)
class Footnote:
    number: int
    text: str
    warning: bool


class Footnotes:
    def __init__(self, analysis: Analysis) -> None:
        self.warnings = {text for result in analysis.results for text in result.warnings}
        self.by_text: dict[str, Footnote] = {}

    def numbers(self, texts: Iterable[str]) -> tuple[int, ...]:
        return tuple(sorted(self._footnote(text).number for text in texts))

    def _footnote(self, text: str) -> Footnote:
        new = Footnote(len(self.by_text) + 1, text, text in self.warnings)
        return self.by_text.setdefault(text, new)


def tabulate(analysis: Analysis) -> tuple[list[Table], list[Footnote]]:
    variables = row_variables(analysis.results)
    places: dict[tuple[str, Params], dict[str, list[Result]]]
    places = defaultdict(lambda: defaultdict(list))
    for result in analysis.results:
        others = other_params(result, variables.get(result.workload))
        places[result.workload, others][result.metric].append(result)
    trends: dict[tuple[str, Params, str, str], list[Trend]] = defaultdict(list)
    for trend in analysis.trends:
        trends[trend.workload, tuple(trend.params.items()), trend.metric, trend.step].append(trend)
    footnotes = Footnotes(analysis)
    tables = []
    for (workload, others), metrics in places.items():
        named = len(places) > 1 or others
        place = describe_place(workload, others) if named else ""
        variable = variables.get(workload)
        if rates := _take_rates(metrics, analysis):
            along = trends.get((workload, others, "tps", rates[0].step), [])
            tables.append(_table_of_rates(place, variable, rates, along, footnotes))
        for metric, results in metrics.items():
            outline = analysis.outlines.get(results[0].point)
            if outline and outline.query_set:
                tables += _query_set_tables(analysis, place, results, footnotes)
                continue
            swept = variable if all(variable in r.params for r in results) else None
            for step, rows in _split(results, swept):
                along = trends.get((workload, others, metric, step or ""), [])
                tables.append(_table(place, step, swept, rows, along, footnotes))
    return tables, list(footnotes.by_text.values())


def _take_rates(metrics: dict[str, list[Result]], analysis: Analysis) -> list[Result]:
    """tps and latency, and the percentiles that changed or were asked for."""
    if "latency" not in metrics:
        return []
    study, workload = analysis.manifest.study, metrics["latency"][0].workload
    tables = (study.get("options", {}), study.get("workloads", {}).get(workload, {}))
    asked = {name for table in tables for name in table.get("metrics", ())}
    taken = (r for name in ("tps", "latency", *PERCENTILES) for r in metrics.pop(name, ()))
    cells: dict[tuple[Point, str], list[Result]] = defaultdict(list)
    for result in taken:
        cells[result.point, result.metric].append(result)
    order = list(dict.fromkeys(point for point, _ in cells))
    return [
        result
        for (_, metric), results in sorted(cells.items(), key=lambda cell: order.index(cell[0][0]))
        if metric not in PERCENTILES or metric in asked or any(r.changed for r in results)
        for result in results
    ]


def _table_of_rates(
    place: str,
    variable: str | None,
    results: Sequence[Result],
    trends: Sequence[Trend],
    footnotes: Footnotes,
) -> Table:
    rows: _Rows = defaultdict(list)
    for result in results:
        name = result.metric.replace("_", " ")
        if variable in result.params:
            name = f"{variable}={figures.setting(result.params[variable])} {name}"
        rows[name].append(result)
    table = _table(place, None, None, rows, trends, footnotes)
    closing = tuple(f"tps {text[0].lower()}{text[1:]}" for text in table.closing)
    return replace(table, metric=results[0].step, closing=closing)


def _query_set_tables(
    analysis: Analysis, place: str, results: Sequence[Result], footnotes: Footnotes
) -> Iterator[Table]:
    points: dict[Point, _Rows] = defaultdict(lambda: defaultdict(list))
    for result in results:
        points[result.point][result.step].append(result)
    for point, rows in points.items():
        shown = query_sets.shown_rows(rows)
        name = describe_place(point.workload, point.params) if len(points) > 1 else place
        table = _table(name, None, None, {step: rows[step] for step in shown}, (), footnotes)
        own = [s for s in analysis.summary if (s.point, s.metric) == (point, results[0].metric)]
        yield replace(table, closing=tuple(query_sets.closing(rows, shown, own)))


def describe_place(workload: str, params: Params) -> str:
    return ", ".join([workload, *(f"{name}={figures.setting(value)}" for name, value in params)])


def metric_title(result: Result) -> str:
    if result.metric == "time" and result.clock:
        return _CLOCK_TITLES[result.clock]
    unit = result.unit
    implied = result.metric in _METRIC_TITLES or unit == result.metric or result.metric == "tps"
    extras = [None if implied or figures.has_own_suffix(unit) else unit, result.method]
    title = _METRIC_TITLES.get(result.metric, result.metric)
    return f"{title} ({extra})" if (extra := ", ".join(filter(None, extras))) else title


_Rows = dict[str, list[Result]]


def table_of_steps(rows: _Rows, footnotes: Footnotes) -> Table:
    return _table("", None, None, rows, (), footnotes)


def _split(results: Sequence[Result], variable: str | None) -> list[tuple[str | None, _Rows]]:
    """A sweep gets a table per step. Other steps share one, or one for each clock."""
    steps: dict[str, _Rows] = defaultdict(lambda: defaultdict(list))
    for result in results:
        value = figures.setting(result.params[variable]) if variable else ""
        steps[result.step][value].append(result)
    tables: list[tuple[str | None, _Rows]] = []
    clocks: dict[Clock | None, _Rows] = defaultdict(dict)
    usual = next((result.clock for result in results if result.clock), None)
    for step, rows in steps.items():
        if variable and (len(rows) > 1 or len(steps) == 1):
            tables.append((step, rows))
            continue
        for value, row in rows.items():
            clock = next((result.clock for result in row if result.clock), usual)
            clocks[clock][f"{variable}={value}: {step}" if variable else step] = row
    return tables + [(None, rows) for rows in clocks.values()]


def _table(
    place: str,
    step: str | None,
    variable: str | None,
    rows: _Rows,
    trends: Sequence[Trend],
    footnotes: Footnotes,
) -> Table:
    results = [result for row in rows.values() for result in row]
    leading = next((result for result in results if result.clock), results[0])

    def notes_of(result: Result) -> tuple[str, ...]:
        if result.clock in (None, leading.clock):
            return result.notes
        return (
            *result.notes,
            f"{_CLOCK_TITLES[result.clock]}, unlike the first step in the table.",
        )

    # What voids a figure stays beside it.
    shared = [
        text
        for text in results[0].notes
        if len(results) > 1 and all(text in r.notes and not r.voided for r in results)
    ]
    shared_numbers = footnotes.numbers(shared)

    def entry(result: Result) -> BuildFigures:
        value = figures.values(result)[1]
        own = footnotes.numbers(text for text in notes_of(result) if text not in shared)
        verdict = figures.verdict_word(result)
        verdict += f" on {listed(result.failed_on)}" * bool(result.failed_on)
        return BuildFigures(result.build, value, *figures.change(result), verdict, own)

    def row(label: str, members: list[Result]) -> Row:
        fullest = max(members, key=lambda result: result.rounds)
        exact = all(result.exact for result in members if result.rounds)
        value = figures.values(fullest, exact)[0]
        return Row(label, value, tuple(map(entry, members)))

    return Table(
        place,
        step,
        variable if step is not None else None,
        metric_title(leading),
        tuple(row(label, members) for label, members in rows.items()),
        shared_numbers,
        _describe_trends(trends),
    )


def _describe_trends(trends: Sequence[Trend]) -> tuple[str, ...]:
    spans: dict[str, list[str]] = defaultdict(list)
    for trend in trends:
        first, last = figures.setting(trend.first), figures.setting(trend.last)
        span = f"From {trend.variable}={first} to {last} (unpaired)"
        if trend.interval:
            spans[span].append(f"{figures.relative(trend.ratio, trend.interval)} on {trend.build}")
    return tuple(f"{span}: {', '.join(parts)}." for span, parts in spans.items())
