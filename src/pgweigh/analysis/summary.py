"""All the rows of a point, taken together."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from pgweigh import stats
from pgweigh.analysis.values import Result, Summary


def summaries(results: Iterable[Result]) -> Iterator[Summary]:
    groups: dict[Hashable, list[Result]] = defaultdict(list)
    for result in results:
        groups[result.point, result.metric, result.build].append(result)
    return map(_summary, groups.values())


def _summary(rows: Sequence[Result]) -> Summary:
    first, tally = rows[0], Counter(row.verdict for row in rows)
    counts = (tally["better"], tally["worse"], tally["same"], tally["unclear"])
    summary = Summary(first.workload, first.params, first.build, first.metric, *counts)
    if not (sound := [row for row in rows if has_ratio(row)]):
        return summary
    logs = [_log_ratios(row) for row in sound]
    mean = math.exp(sum(math.log(row.ratio or 1) for row in sound) / len(sound))
    values = [(row.value or 0.0) * (row.calls or 1) for row in sound]
    before = sum((row.baseline_value or 0.0) * (row.calls or 1) for row in sound)
    after = sum(values)
    return replace(
        summary,
        rows=len(sound),
        ratio=mean,
        interval=_around(mean, stats.pooled_half_width(logs, [1.0] * len(sound)))
        if len(sound) > 1
        else sound[0].interval,
        baseline_total=before,
        total=after,
        total_interval=_around(after / before, stats.pooled_half_width(logs, values))
        if len(sound) > 1
        else sound[0].interval,
    )


def has_ratio(row: Result) -> bool:
    if not row.ratio or row.voided or row.lower_bound or row.baseline_lower_bound:
        return False
    counted = (each for each in row.observations if each.counted)
    return all(min(each.baseline_value or 0, each.value or 0) > 0 for each in counted)


def _log_ratios(row: Result) -> dict[Hashable, float]:
    return {
        (each.purpose, each.round): math.log(each.value / each.baseline_value)
        for each in row.observations
        if each.counted and each.value and each.baseline_value
    }


def _around(ratio: float, margin: float) -> tuple[float, float] | None:
    return (ratio / math.exp(margin), ratio * math.exp(margin)) if margin < math.log(100) else None
