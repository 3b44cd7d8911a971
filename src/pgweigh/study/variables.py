"""Giving each workload its own sweep: the variables that it uses, with -v and a preset applied."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping

from pgweigh.study.document import Place
from pgweigh.study.fields import Sweep
from pgweigh.study.inputs import templates, variables_of
from pgweigh.study.model import BaseWorkload, Study
from pgweigh.study.substitution import fill, leaves, placeholders
from pgweigh.study.sweep import check_cell_count, check_size, combinations, variable_names
from pgweigh.study.values import nearest


def _merged(sweep: Sweep, overrides: Sweep) -> Sweep:
    # The last variable forms a table's rows, so a new constant goes first.
    constants = {n: v for n, v in overrides.items() if n not in sweep and len(v) == 1}
    return constants | sweep | overrides


def _overridden(study: Study, workload: BaseWorkload, overrides: Sweep) -> BaseWorkload:
    if not workload.points:
        own = study.sweep if workload.sweep is None else workload.sweep
        return workload.model_copy(update={"sweep": _merged(own, overrides)})
    names = variable_names(study, workload)
    order = _merged(dict.fromkeys(names, ()), overrides)
    kept = list(combinations(study, workload, set(names) - set(overrides)))
    check_cell_count(len(kept) * math.prod(map(len, overrides.values())))
    swept = workload.model_copy(update={"points": None, "sweep": overrides})
    rows = (point | extra for point in kept for extra in combinations(study, swept, overrides))
    return workload.model_copy(
        update={"points": tuple({name: row[name] for name in order} for row in rows)}
    )


def _narrowed(study: Study, workload: BaseWorkload, used: Collection[str]) -> BaseWorkload:
    if workload.points:
        return workload.model_copy(update={"points": tuple(combinations(study, workload, used))})
    sweep = {name: values for name, values in (workload.sweep or {}).items() if name in used}
    return workload.model_copy(update={"sweep": sweep})


def bind_variables(
    study: Study, overrides: Sweep, root: Place
) -> tuple[Study, dict[str, set[str]]]:
    """The study with a final sweep in each workload, and the variables that each one uses."""
    wide = {name: _overridden(study, each, overrides) for name, each in study.workloads.items()}
    swept = study.model_copy(update={"workloads": wide, "sweep": _merged(study.sweep, overrides)})
    used = {name: variables_of(swept, name, root) for name in wide}
    for name, workload in study.workloads.items():
        if workload.points or workload.sweep:
            place = root / "workloads" / name / ("points" if workload.points else "sweep")
            own = {variable: place / variable for variable in variable_names(study, workload)}
            refuse_unused(own, used[name], f'workload "{name}" does not use')
    narrow = {name: _narrowed(swept, each, used[name]) for name, each in wide.items()}
    return swept.model_copy(update={"workloads": narrow}), used


def refuse_unused(
    variables: Mapping[str, Place], used: Collection[str], who: str = "nothing uses"
) -> None:
    for name, place in variables.items():
        if name not in used:
            others = sorted(set(used) - set(variables))
            usage = f"Write :{name} in a script, or ${{{name}}} in a script, setting or option."
            raise place.error(
                f'{who} the variable "{name}"',
                detail="Each of its values would measure the same thing.",
                hint=f"{nearest(name, others)} {usage}" if others else usage,
            )


def check_every_value(study: Study, root: Place) -> None:
    """Fill in each value that an option can take, so that none fails hours into a run."""
    check_size(study)
    for name, workload in study.workloads.items():
        first = next(combinations(study, workload, variable_names(study, workload)))
        for value, place in templates(study, name, root):
            groups = {frozenset(placeholders(leaf)) for leaf, _ in leaves(value, place)}
            for group in sorted(filter(None, groups), key=sorted):
                for variables in combinations(study, workload, group):
                    fill(value, first | variables, place)
