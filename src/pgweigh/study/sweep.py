"""A study's points, and what the study says at each of them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator

from pgweigh.errors import BadInput
from pgweigh.model import Point, Value
from pgweigh.study.build_model import BuildSpec
from pgweigh.study.document import Place
from pgweigh.study.metrics import metrics_for
from pgweigh.study.model import BaseWorkload, CustomMetric, Study
from pgweigh.study.substitution import fill, placeholders

MAX_CELLS = 100_000


def _sweep(study: Study, workload: BaseWorkload) -> dict[str, tuple[Value, ...]]:
    return study.sweep if workload.sweep is None else workload.sweep


def variable_names(study: Study, workload: BaseWorkload) -> list[str]:
    return list(workload.points[0] if workload.points else _sweep(study, workload))


def combinations(
    study: Study, workload: BaseWorkload, names: Collection[str]
) -> Iterator[dict[str, Value]]:
    """The distinct values that some of a workload's variables take together, in table order."""
    kept = [name for name in variable_names(study, workload) if name in names]
    rows: Iterator[tuple[Value, ...]]
    if workload.points:
        rows = iter(dict.fromkeys(tuple(each[name] for name in kept) for each in workload.points))
    else:
        rows = itertools.product(*(_sweep(study, workload)[name] for name in kept))
    return (dict(zip(kept, row, strict=True)) for row in rows)


def check_cell_count(cells: int) -> None:
    if cells > MAX_CELLS:
        size = f"{cells:,}" if cells < 10**18 else "far too many"
        raise BadInput(
            f"the sweep would give {size} results, and the limit is {MAX_CELLS:,}",
            detail="Each combination of values counts once for each metric.",
            hint='Sweep fewer values, or list the combinations of interest as "points".',
        )


def check_size(study: Study) -> None:
    cells = 0
    for name, workload in study.workloads.items():
        swept = math.prod(map(len, _sweep(study, workload).values()))
        cells += len(metrics_for(study, name)) * (len(workload.points or ()) or swept)
    check_cell_count(cells)


def points(study: Study) -> list[Point]:
    """The points of all workloads, in the order of the tables."""
    check_size(study)
    return [
        Point(name, tuple(variables.items()))
        for name, workload in study.workloads.items()
        for variables in combinations(study, workload, variable_names(study, workload))
    ]


def workload_at(study: Study, point: Point) -> BaseWorkload:
    """The workload with its variables filled in; counts and seconds are now numbers."""
    return fill(study.workloads[point.workload], dict(point.params), Place())


def settings_for(study: Study, point: Point, build: BuildSpec) -> dict[str, str]:
    workload = study.workloads[point.workload]
    ranked = study.settings | workload.settings | study.options.settings | build.settings
    return fill(ranked, dict(point.params), Place())


def protected_settings(study: Study, point: Point) -> dict[str, str]:
    """The settings that a script's own SET must not hide, and where each comes from."""
    origins = {}
    for name, value in (study.settings | study.workloads[point.workload].settings).items():
        if variables := placeholders(value):
            origins[name] = f"the sweep over {variables[0]}"
    for name, value in study.options.settings.items():
        origins[name] = f"-c {name}={value}"
    for build in reversed(study.builds):
        origins |= dict.fromkeys(build.settings, f'build "{build.name}"')
    return origins


def custom_metrics_at(study: Study, point: Point) -> dict[str, CustomMetric]:
    """Those of the study's own metrics that are observed at a point."""
    observed = metrics_for(study, point.workload)
    own = {name: study.metrics[name] for name in observed if name in study.metrics}
    return fill(own, dict(point.params), Place())
