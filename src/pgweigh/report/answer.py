"""The sentences that a report opens with."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pgweigh.analysis import Analysis, Result
from pgweigh.analysis.notes import listed
from pgweigh.report import figures
from pgweigh.report.applications import on_applications
from pgweigh.report.changes import metric_name, predicate
from pgweigh.report.labels import shorten
from pgweigh.report.query_sets import rank
from pgweigh.report.review_answer import review_answer

_SPEEDS = ("time", "tps")
_FOLLOW_SPEED = ("cpu", "primary_cpu", "follower_cpu", "latency")
_TOLD_IN_FULL = 4
_NAMED = 2
_LONGEST_NAME = 64


def answer(analysis: Analysis) -> str:
    if analysis.review:
        return " ".join(review_answer(analysis, analysis.review))
    names = _Names(analysis)
    parts = on_applications(analysis), _failed_steps(analysis, names), _comparisons(analysis, names)
    sentences = [sentence for part in (*parts, _troubles(analysis)) for sentence in part]
    return " ".join(sentences) or "Nothing was measured."


class _Names:
    """A row's step in quotes, with what tells it from the other rows of that step."""

    def __init__(self, analysis: Analysis) -> None:
        self._short = shorten(dict.fromkeys(r.step for r in analysis.results), _LONGEST_NAME)
        self._workloads: dict[str, set[str]] = defaultdict(set)
        self._values: dict[tuple[str, str], set[object]] = defaultdict(set)
        for result in analysis.results:
            self._workloads[result.step].add(result.workload)
            for name, value in result.params.items():
                self._values[result.workload, name].add(value)

    def of(self, row: Result) -> str:
        step = row.step if len(row.step) <= _LONGEST_NAME else self._short[row.step]
        swept = (name for name in row.params if len(self._values[row.workload, name]) > 1)
        place = [row.workload] * (len(self._workloads[row.step]) > 1)
        place += (f"{name}={figures.setting(row.params[name])}" for name in swept)
        return f'"{step}"' + f" ({', '.join(place)})" * bool(place)


def _failed_steps(analysis: Analysis, names: _Names) -> Iterator[str]:
    steps: dict[str, dict[str, None]] = defaultdict(dict)
    for result in analysis.results:
        for build in result.failed_on:
            steps[build][names.of(result)] = None
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for build, own in steps.items():
        alike[tuple(own)].append(build)
    for failed, builds in alike.items():
        yield f"{listed(failed, _NAMED + 1)} failed on {listed(builds)}."


def _comparisons(analysis: Analysis, names: _Names) -> Iterator[str]:
    if len(analysis.builds) == 1 and analysis.results:
        yield f"Only {analysis.baseline} was measured, so nothing is compared."
        return
    by_build: dict[str, list[Result]] = defaultdict(list)
    for result in (each for each in analysis.results if not each.failed_on):
        by_build[result.build].append(result)
    ordered = sorted(by_build, key=lambda build: min(map(rank, by_build[build]))[0])
    # An application's own sentences have named its rows.
    is_named = any(outline.application for outline in analysis.outlines.values())
    most = 0 if is_named else _NAMED if len(ordered) == 1 else 1
    for build in ordered[:_TOLD_IN_FULL]:
        if all(None in (row.baseline_value, row.value) for row in by_build[build]):
            yield f"No step has a value on both {build} and {analysis.baseline}."
            continue
        main, *others = _by_metric(by_build[build])
        yield from _on_rows(main, names, most)
        for changed in filter(None, ([row for row in rows if row.changed] for rows in others)):
            more = f", the largest of {len(changed):,} changes in that metric"
            leader = min(changed, key=rank)
            yield f"{names.of(leader)} {predicate(leader)}{more * (len(changed) > 1)}."
        yield from _mean_of_queries(analysis, build)
    if rest := ordered[_TOLD_IN_FULL:]:
        yield f"The tables also have {listed(rest)}."


def _by_metric(results: Sequence[Result]) -> list[list[Result]]:
    """Speeds come first and together, and stand for the metrics that only follow them."""
    rates = {(row.point, row.step) for row in results if row.metric == "tps"}
    speeds = [
        row
        for row in results
        if row.metric in _SPEEDS
        and not (row.metric == "time" and row.voided and (row.point, row.step) in rates)
    ]
    others: dict[str, list[Result]] = defaultdict(list)
    for row in results:
        if row.metric not in _SPEEDS and not (speeds and row.metric.startswith(_FOLLOW_SPEED)):
            others[row.metric].append(row)
    return [rows for rows in (speeds, *others.values()) if rows]


def _on_rows(rows: Sequence[Result], names: _Names, most: int) -> Iterator[str]:
    """The largest changes in each direction, one for a step, and then the rest."""
    build, baseline = rows[0].build, rows[0].baseline
    leaders: dict[str, dict[tuple[str, str], Result]] = defaultdict(dict)
    for row in sorted((row for row in rows if row.changed), key=rank):
        leaders[row.verdict].setdefault((row.workload, row.step), row)
    named = [row for own in leaders.values() for row in [*own.values()][:most]]
    for row in named:
        sides = f" on {build} than on {baseline}" * (row is named[0])
        yield f"{names.of(row)} {predicate(row)}{sides}."
    if rest := [row for row in rows if all(row is not each for each in named)]:
        metric = f" in {metric_name(rows[0])}," * (rows[0].metric not in _SPEEDS)
        opening = "" if named else f"On {build} against {baseline},{metric} "
        sentence = opening + _tally(rest, names, "other " * bool(named))
        yield f"{sentence[0].upper()}{sentence[1:]}."


def _tally(rows: Sequence[Result], names: _Names, other: str) -> str:
    groups: dict[str, list[Result]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: (not row.changed, row.verdict != "same", rank(row))):
        groups[figures.verdict_word(row)].append(row)
    parts = []
    for word, own in groups.items():
        same = f"the same within {max(row.threshold for row in own) * 100:g}%"
        subject = listed(map(names.of, own)) if len(rows) <= _NAMED else f"{len(own):,}"
        is_, has = ("is", "has") if len(own) == 1 else ("are", "have")
        states = {"same": f"{is_} {same}", "": f"{has} no value", "changed": word}
        parts.append(f"{subject} {states.get(word, f'{is_} {word}')}")
    if len(rows) <= _NAMED:
        return ", and ".join(parts)
    noun = "results" if any(row.params for row in rows) else "steps"
    if len(parts) == 1:
        return f"all {parts[0].replace(' ', f' {other}{noun} ', 1)}"
    return f"of the {other}{len(rows):,} {noun}, {listed(parts)}"


def _mean_of_queries(analysis: Analysis, build: str) -> Iterator[str]:
    sets = {
        point
        for point, outline in analysis.outlines.items()
        if outline.query_set and not outline.application
    }
    own = [
        s for s in analysis.summary if s.point in sets and (s.build, s.metric) == (build, "time")
    ]
    if len(own) == 1 and own[0].ratio:
        mean = figures.overall(own[0].ratio, own[0].interval)
        yield f"The geometric mean of the times is {mean}."


def _troubles(analysis: Analysis) -> Iterator[str]:
    told = {result.point for result in analysis.results if result.failed_on}
    if any(failure.point not in told for failure in analysis.failures):
        yield "Part of the run failed." if analysis.results else "The run failed."
    if failed := dict.fromkeys(check.name for check in analysis.checks if check.passed is False):
        yield f"Checks failed: {listed(failed)}."
    elif passed := sum(bool(check.passed) for check in analysis.checks):
        yield f"Checks passed: {passed} of {len(analysis.checks)}."
    elif analysis.checks:
        yield "No check could run."
    if analysis.warnings or any(r.warnings and not r.failed_on for r in analysis.results):
        yield "See the warnings below."
