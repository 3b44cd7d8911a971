"""The sentence or two that a report opens with."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pgweigh.analysis import Analysis, Result
from pgweigh.analysis.notes import listed
from pgweigh.report import figures
from pgweigh.report.applications import on_applications
from pgweigh.report.query_sets import rank
from pgweigh.report.review import review_answer
from pgweigh.report.table import metric_title

_SPEEDS = ("time", "tps")
_FOLLOW_SPEED = ("cpu", "primary_cpu", "follower_cpu", "latency")
_TOLD_IN_FULL = 4


def answer(analysis: Analysis) -> str:
    if analysis.review:
        return " ".join(review_answer(analysis, analysis.review))
    sentences = [*on_applications(analysis), *_comparisons(analysis), *_troubles(analysis)]
    return " ".join(sentences) or "Nothing was measured."


def _comparisons(analysis: Analysis) -> Iterator[str]:
    by_build: dict[str, list[Result]] = defaultdict(list)
    for result in analysis.results:
        by_build[result.build].append(result)
    if len(analysis.builds) == 1 and by_build:
        yield f"Only {analysis.baseline} was measured, so nothing is compared."
        return
    ordered = sorted(by_build, key=lambda build: min(map(rank, by_build[build]))[0])
    for build in ordered[:_TOLD_IN_FULL]:
        if all(None in (row.baseline_value, row.value) for row in by_build[build]):
            yield f"No row compares {build} with {analysis.baseline}."
            continue
        rates = {(row.point, row.step) for row in by_build[build] if row.metric == "tps"}
        speeds = [
            row
            for row in by_build[build]
            if row.metric in _SPEEDS
            and not (row.metric == "time" and row.voided and (row.point, row.step) in rates)
        ]
        others: dict[str, list[Result]] = defaultdict(list)
        for result in by_build[build]:
            if result.metric not in _SPEEDS and not (speeds and _follows_speed(result)):
                others[metric_title(result)].append(result)
        clauses = [_clause(speeds)] if speeds else []
        clauses += [
            f"in {title if title[1:2].isupper() else title.lower()}, {_clause(rows)}"
            for title, rows in others.items()
            if not speeds or any(row.changed for row in rows)
        ]
        verb = "is" if speeds else "is,"
        yield f"Against {analysis.baseline}, {build} {verb} {'; '.join(clauses)}."
        yield from _mean_of_queries(analysis, build)
    if rest := ordered[_TOLD_IN_FULL:]:
        yield f"The tables also have {listed(rest)}."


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


def _follows_speed(result: Result) -> bool:
    return result.metric.startswith(_FOLLOW_SPEED)


def _clause(rows: Sequence[Result]) -> str:
    groups: dict[str, list[Result]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: (not row.changed, row.verdict != "same", rank(row))):
        groups[figures.verdict_word(row)].append(row)
    parts: list[str] = []
    for word, own in groups.items():
        leader = own[0]
        text = {
            "same": f"the same within {max(row.threshold for row in own) * 100:g}%",
            "": "without a value",
        }.get(word, word)
        if len(rows) > 1:
            share = "both" if len(own) == len(rows) == 2 else f"{len(own)} of {len(rows)}"
            text += f" in {share} rows" if not parts else f" in {len(own)}"
        size = " ".join(filter(None, figures.change(leader)))
        if size and (leader.changed or (len(rows) == 1 and word == "unclear")):
            text += f" ({'up to ' * (len(own) > 1)}{size}{' in tps' * (leader.metric == 'tps')})"
        parts.append(text)
    return listed(parts)


def _troubles(analysis: Analysis) -> Iterator[str]:
    if analysis.failures:
        yield "Part of the run failed." if analysis.results else "The run failed."
    if failed := dict.fromkeys(check.name for check in analysis.checks if check.passed is False):
        yield f"Checks failed: {listed(failed)}."
    elif passed := sum(bool(check.passed) for check in analysis.checks):
        yield f"Checks passed: {passed} of {len(analysis.checks)}."
    elif analysis.checks:
        yield "No check could run."
    if analysis.warnings or any(result.warnings for result in analysis.results):
        yield "Mind the warnings."
