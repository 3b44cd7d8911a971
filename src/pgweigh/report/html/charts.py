"""The data of the sweeps' and the rounds' charts. Builds are named by their place."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from pgweigh.analysis import Analysis, Observation, Result
from pgweigh.analysis.sweeps import other_params, row_variables
from pgweigh.model import Point, Value
from pgweigh.report import figures
from pgweigh.report.html.rows import (
    Json,
    has_several_points,
    measured_cells,
    place_of,
    rounded,
    size_of_change,
)
from pgweigh.report.table import metric_title

_LOG_SPAN = 20
"""The ratio of largest to smallest from which a linear axis would hide the small values."""


def sweep_charts(analysis: Analysis) -> list[Json]:
    """Values of different clocks or machines do not belong on one line."""
    variables = row_variables(analysis.results)
    groups: dict[tuple[Point, str, str, str | None], list[Result]] = defaultdict(list)
    for result in analysis.results:
        variable = variables.get(result.workload)
        if variable in result.params and result.value is not None:
            others = Point(result.workload, other_params(result, variable))
            groups[others, result.step, metric_title(result), result.host].append(result)
    several = len({others for others, *_ in groups}) > 1
    builds = [build.name for build in analysis.builds]
    charts = []
    for (others, _, _, host), results in groups.items():
        variable = variables[others.workload]
        settings = list(dict.fromkeys(result.params[variable] for result in results))
        if len(settings) > 1:
            place = [place_of(others, several), host if len(analysis.machines) > 1 else None]
            chart = _heading(results, ", ".join(filter(None, place)))
            charts.append(chart | _sweep(results, variable, settings, builds))
    return charts


def round_charts(analysis: Analysis) -> list[Json]:
    several = has_several_points(analysis)
    builds = [build.name for build in analysis.builds]
    return [
        _heading(results, place_of(results[0].point, several)) | _rounds(results, builds)
        for results in measured_cells(analysis)
    ]


def _heading(results: Sequence[Result], place: str) -> Json:
    return {
        "step": results[0].step,
        "place": place,
        "metric": metric_title(max(results, key=lambda result: result.rounds)),
        "size": max(map(size_of_change, results)),
    }


def _sweep(
    results: Sequence[Result], variable: str, settings: Sequence[Value], builds: Sequence[str]
) -> Json:
    levels: dict[tuple[int, int], tuple[float, tuple[float, float] | None, str, bool]] = {}
    # As in the tables, the baseline's value comes from the comparison with the most rounds.
    for result in sorted(results, key=lambda result: -result.rounds):
        at = settings.index(result.params[variable])
        for side, text in zip(result.sides, figures.values(result), strict=True):
            if side.value is not None:
                level = (side.value, side.interval, text, not (result.voided or side.lower_bound))
                levels.setdefault((builds.index(side.build), at), level)
    values = [value for value, *_ in levels.values()]
    unit, size = _axis_unit(values, results[0].unit)
    return {
        "variable": variable,
        "settings": [figures.setting(setting) for setting in settings],
        **_setting_axis(settings),
        "logY": _calls_for_log(values),
        "unit": unit,
        "points": [
            {
                "build": build,
                "at": at,
                "value": rounded(value / size),
                "interval": interval and [rounded(end / size) for end in interval],
                "bound": text.startswith(">"),
                "counted": counted,
            }
            for (build, at), (value, interval, text, counted) in sorted(levels.items())
        ],
    }


def _setting_axis(settings: Sequence[Value]) -> Json:
    """Linear or log, whichever spreads the settings more evenly."""
    numbers = [s for s in settings if isinstance(s, int | float) and not isinstance(s, bool)]
    if len(numbers) < len(settings):
        return {"positions": list(range(len(settings))), "scale": "names"}
    rising = sorted(numbers)
    positive = [number for number in rising if number > 0]
    if len(positive) < 3 or _widest_gap(positive) <= _widest_gap([*map(math.log, positive)]):
        return {"positions": numbers, "scale": "linear"}
    if positive == rising:
        return {"positions": numbers, "scale": "log"}
    # A log axis has no place for the 0 of 0, 10, 100, 1000.
    return {"positions": [rising.index(number) for number in numbers], "scale": "ranks"}


def _widest_gap(rising: Sequence[float]) -> float:
    return max(b - a for a, b in pairwise(rising)) / (rising[-1] - rising[0] or 1)


def _rounds(results: Sequence[Result], builds: Sequence[str]) -> Json:
    """All results of a cell have observations of the same rounds, in the same order."""
    rounds = sorted(
        zip(*(result.observations for result in results), strict=True),
        key=lambda sides: sides[0].started,
    )
    readings = [list(_readings(sides, len(builds))) for sides in rounds]
    values = [value for sides in readings for value, _ in sides if value is not None]
    unit, size = _axis_unit(values, results[0].unit)
    return {
        "unit": unit,
        "logY": _calls_for_log(values),
        "bounds": [
            any(side.lower_bound for r in results for side in r.sides if side.build == build)
            for build in builds
        ],
        "rounds": [
            {
                "number": first.round + 1,
                "purpose": first.purpose,
                "started": round(first.started),
                "disturbance": first.disturbance,
                "values": [None if value is None else rounded(value / size) for value, _ in sides],
                "counted": [counted for _, counted in sides],
            }
            for (first, *_), sides in zip(rounds, readings, strict=True)
        ],
    }


def _readings(sides: Sequence[Observation], builds: int) -> Iterator[tuple[float | None, bool]]:
    if builds > 1:
        yield sides[0].baseline_value, any(side.counted for side in sides)
    yield from ((side.value, side.counted) for side in sides)


def _calls_for_log(values: Sequence[float]) -> bool:
    return bool(values) and min(values) > 0 and max(values) / min(values) >= _LOG_SPAN


def _axis_unit(values: Iterable[float], unit: str) -> tuple[str, float]:
    """The multiple of `unit` in which the table writes a typical value, and its size."""
    typical = statistics.median([abs(value) for value in values if value] or [0])
    if not typical or not figures.has_own_suffix(unit):
        return "", 1
    name = figures.quantity(typical, unit).split()[-1]
    sizes = {"B": 1, "bytes": 1} | figures.BYTES | figures.SECONDS
    return name, sizes[name] / sizes[unit]
