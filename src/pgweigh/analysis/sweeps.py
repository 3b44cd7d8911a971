"""How results line up along a sweep, and each build's change along it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pgweigh.analysis.values import Result, Trend
from pgweigh.model import Params, Value


def row_variables(results: Sequence[Result]) -> dict[str, str]:
    """For each swept workload, the last variable that takes several values."""
    values: dict[tuple[str, str], set[Value]] = defaultdict(set)
    for result in results:
        for name, value in result.params.items():
            values[result.workload, name].add(value)
    return {workload: name for (workload, name), seen in values.items() if len(seen) > 1}


def other_params(result: Result, variable: str | None) -> Params:
    return tuple(item for item in result.params.items() if item[0] != variable)


def trends(results: Sequence[Result]) -> Iterator[Trend]:
    variables = row_variables(results)
    lines: dict[tuple[str, str, Params, str, str], dict[Value, tuple[float, Result]]]
    lines = defaultdict(dict)
    for result in results:
        variable = variables.get(result.workload)
        if variable not in result.params or result.voided:
            continue
        others = other_params(result, variable)
        sides = {result.baseline: result.baseline_value, result.build: result.value}
        for build, value in sides.items():
            if value is not None:
                line = lines[result.workload, result.step, others, result.metric, build]
                line.setdefault(result.params[variable], (value, result))
    for (workload, step, others, metric, build), line in lines.items():
        first, last = next(iter(line)), next(reversed(line))
        (before, start), (after, end) = line[first], line[last]
        comparable = (start.clock, start.host) == (end.clock, end.host)
        if len(line) > 1 and comparable and before > 0 and after > 0:
            variable = variables[workload]
            ratio = after / before
            yield Trend(workload, step, dict(others), metric, build, variable, first, last, ratio)
