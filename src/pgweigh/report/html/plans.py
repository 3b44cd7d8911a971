"""Each step's plans, with the lines in which they differ."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher

from pgweigh.analysis import Analysis
from pgweigh.report.html.rows import Json, has_several_points, place_of


def plan_comparisons(analysis: Analysis) -> list[Json]:
    """Builds with the same plan share a column. Steps whose plans differ come first."""
    several = has_several_points(analysis)
    comparisons = []
    rows = {(result.point, result.step): at for at, result in enumerate(analysis.results)}
    for step in sorted(analysis.plans, key=lambda step: rows.get((step.point, step.step), 0)):
        owners: dict[str, list[str]] = defaultdict(list)
        for build in analysis.builds:
            if text := step.plans.get(build.name):
                owners[text].append(build.name)
        plans = [text.splitlines() for text in owners]
        columns = [
            {
                "builds": builds,
                "lines": lines,
                "differing": _differing(lines, plans[:1] if at else plans[1:]),
            }
            for at, (builds, lines) in enumerate(zip(owners.values(), plans, strict=True))
        ]
        if columns:
            heading = {"step": step.step, "place": place_of(step.point, several), "metric": ""}
            comparisons.append((len(columns) == 1, heading | {"size": 0, "columns": columns}))
    return [comparison for _, comparison in sorted(comparisons, key=lambda item: item[0])]


def _differing(lines: Sequence[str], others: Sequence[Sequence[str]]) -> list[int]:
    """A node that has only moved to another depth is the same node."""
    own, *rest = ([line.lstrip(" ->") for line in plan] for plan in (lines, *others))
    differing: set[int] = set()
    for other in rest:
        for change, start, end, _, _ in SequenceMatcher(None, own, other).get_opcodes():
            if change != "equal":
                differing.update(range(start, end))
    return sorted(differing)
