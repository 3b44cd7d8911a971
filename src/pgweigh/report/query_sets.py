"""Which rows of a query set are shown, in what order, and what is said of the whole."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

from pgweigh.analysis import Result, Summary
from pgweigh.analysis.notes import listed
from pgweigh.report import figures

_ALL_SHOWN = 25
_SHOWN_GAINS = 15
_SHOWN_DOUBTS = 5
_WEIGHTED = ", weighted by calls"
Rows = Mapping[str, Sequence[Result]]


def rank(result: Result) -> tuple[int, float]:
    """Regressions, then what went wrong, gains, doubts and the rest; the largest first."""
    size = abs(math.log(result.ratio)) if result.ratio and result.ratio > 0 else 0.0
    if result.verdict == "worse":
        return 0, -size
    if result.voided or result.value is None or result.lower_bound or result.baseline_lower_bound:
        return 1, 0.0
    if result.changed:
        return 2, -size
    return (3, -size) if result.verdict == "unclear" and result.ratio else (4, 0.0)


def shown_rows(rows: Rows) -> list[str]:
    ranks = {step: min(map(rank, results)) for step, results in rows.items()}
    ordered = sorted(rows, key=ranks.__getitem__)
    if len(rows) <= _ALL_SHOWN or any(r.build == r.baseline for r in rows[ordered[0]]):
        return ordered
    everywhere = set.intersection(*({w for r in own for w in r.warnings} for own in rows.values()))
    limits = {1: _SHOWN_DOUBTS, 2: _SHOWN_GAINS, 3: _SHOWN_DOUBTS, 4: 0}
    shown = []
    for group in range(5):
        members = [step for step in ordered if ranks[step][0] == group]
        shown += [
            step
            for place, step in enumerate(members)
            if place < limits.get(group, len(members))
            or any(set(r.warnings) - everywhere or r.lower_bound for r in rows[step])
        ]
    return shown or ordered[:1]


def closing(rows: Rows, shown: Sequence[str], summaries: Sequence[Summary]) -> Iterator[str]:
    for summary in summaries:
        own = [r for results in rows.values() for r in results if r.build == summary.build]
        if own[0].build == own[0].baseline:
            total = sum((result.value or 0) * (result.calls or 1) for result in own)
            weighted = _WEIGHTED * bool(own[0].calls)
            yield f"Total of {len(own)} queries{weighted}: {figures.quantity(total, own[0].unit)}."
            continue
        words: dict[str, list[str]] = {}
        for result in sorted(own, key=rank):
            words.setdefault(figures.verdict_word(result) or "without a value", []).append(
                result.step
            )
        owner = f" on {summary.build}" * (len(summaries) > 1)
        tally = listed(f"{len(steps)} {word}" for word, steps in words.items())
        yield " ".join([f"Of {len(own)} queries{owner}: {tally}.", *_means(summary, own)])
        for word, steps in words.items() if not own[0].calls else ():  # shapes have long names
            if hidden := [step for step in rows if step in steps and step not in shown]:
                yield f"Not shown, {word}{owner}: {', '.join(hidden)}."


def _means(summary: Summary, rows: Sequence[Result]) -> Iterator[str]:
    if summary.ratio and summary.total and summary.baseline_total:
        over = f" of the {summary.rows} that can be compared" * (summary.rows < len(rows))
        yield f"Geometric mean{over}: {figures.overall(summary.ratio, summary.interval)}."
        totals = (summary.baseline_total, summary.total)
        before, after = (figures.quantity(total, rows[0].unit) for total in totals)
        change = figures.overall(summary.total / summary.baseline_total, summary.total_interval)
        yield f"Total{_WEIGHTED * bool(rows[0].calls)}: {before} to {after}, {change}."
