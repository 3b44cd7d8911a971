"""The rows of the forest plot."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from pgweigh.analysis import Analysis, Result
from pgweigh.analysis.notes import listed
from pgweigh.model import Point
from pgweigh.report import figures, prose
from pgweigh.report.table import metric_title

Json = dict[str, Any]

_LARGEST_SIZE = 100


def result_rows(analysis: Analysis, notes: Sequence[str]) -> list[Json]:
    """In the order of the run. `cell` is the place of a row's chart among the rounds."""
    numbers = {text: number for number, text in enumerate(notes)}
    cells = {cell_of(members[0]): at for at, members in enumerate(measured_cells(analysis))}
    several = has_several_points(analysis)
    return [
        {
            "step": result.step,
            "sql": result.script or ("" if _is_in_label(result) else result.sql),
            "place": place_of(result.point, several),
            "metric": metric_title(result),
            "build": result.build,
            "before": figures.values(result)[0],
            "after": figures.values(result)[1],
            "change": figures.change(result),
            "bound": result.lower_bound - result.baseline_lower_bound,
            "word": _word(result),
            "verdict": _verdict(result),
            "threshold": result.threshold,
            "rounds": result.rounds,
            "size": size_of_change(result),
            "notes": [numbers[text] for text in result.notes],
            "cell": cells.get(cell_of(result)),
            **_position(result),
        }
        for result in analysis.results
    ]


def _is_in_label(result: Result) -> bool:
    return " ".join((result.sql or "").rstrip(";").split()) in result.step


def has_several_points(analysis: Analysis) -> bool:
    points = {item.point for item in analysis.results} | {item.point for item in analysis.plans}
    return len(points) > 1


def place_of(point: Point, several: bool) -> str:
    return prose.describe_point(point) if several or point.params else ""


def cell_of(result: Result) -> tuple[Point, str, str]:
    return result.point, result.step, result.metric


def measured_cells(analysis: Analysis) -> list[list[Result]]:
    cells: dict[tuple[Point, str, str], list[Result]] = {}
    for result in analysis.results:
        if result.observations:
            cells.setdefault(cell_of(result), []).append(result)
    return list(cells.values())


def size_of_change(result: Result) -> float:
    """For sorting. Any real change outranks all that may be noise, which are negative."""
    if result.rounds == 0 or result.baseline_value == result.value or _only_bounds(result):
        return -1e9
    ratio = result.ratio or 0
    size = min(abs(math.log(ratio)), _LARGEST_SIZE) if ratio > 0 else _LARGEST_SIZE
    return float(f"{size if result.changed else -1 / max(size, 1e-9):.4g}")


def rounded(value: float | None) -> float | None:
    """Five digits are more than a chart shows, but counts stay whole. JSON has no infinity."""
    if value is None or not math.isfinite(value):
        return None
    return value if value == round(value) else float(f"{value:.5g}")


def _only_bounds(result: Result) -> bool:
    return result.lower_bound and result.baseline_lower_bound


def _word(result: Result) -> str:
    if result.failed_on:
        return f"failed on {listed(result.failed_on)}"
    return figures.verdict_word(result)


def _verdict(result: Result) -> str:
    word = figures.verdict_word(result) or "none"
    return result.verdict if word in ("faster", "slower") else word


def _position(result: Result) -> Json:
    """A ratio of negative values would point the wrong way, so those get no mark."""
    before, after = result.baseline_value, result.value
    nowhere = {"ratio": None, "interval": None, "fromZero": False}
    if result.baseline == result.build or before is None or after is None:
        return nowhere
    if result.failed_on or not result.rounds or min(before, after) < 0 or _only_bounds(result):
        return nowhere
    if result.ratio is None:
        return nowhere | ({"ratio": 1} if before == after else {"fromZero": True})
    interval = result.interval and [rounded(end) for end in result.interval]
    return nowhere | {"ratio": rounded(result.ratio), "interval": interval}
