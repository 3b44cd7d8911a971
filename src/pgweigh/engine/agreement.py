"""Do builds that run at once, in a duet or in slices, tell the same story as each does alone?"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from pgweigh.analysis.notes import listed
from pgweigh.model import Note, Round
from pgweigh.schedules import StepPlan

Times = Mapping[tuple[str, str], float]
"""By row and build."""

SUSPECT = 1.35
"""One rehearsal is noisy, so a gap this wide only calls for a second look."""
CONFIRMED = 1.2
LOOKS = 3
"""Whole executions are noisy too: after each look, the mean so far must still show the gap."""
_TELLING_SECONDS = 0.02
CONTRADICTED = "running them at once contradicted their times alone"


def rehearsed_times(plans: Sequence[StepPlan]) -> Times:
    """Of the steps that were observed for long enough to tell anything."""
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    for plan in plans:
        for build, alone in plan.step.behaviour.items():
            if alone.seconds * alone.executions >= _TELLING_SECONDS:
                times[plan.step.label, build].append(alone.seconds - alone.queued)
    return {key: fmean(values) for key, values in times.items()}


def measured_times(round_: Round, rows: Collection[str]) -> Times:
    return {
        (sample.step, sample.build): sample.value
        for sample in round_.samples
        if sample.metric == "time" and sample.step in rows and not sample.lower_bound
    }


def pooled(looks: Sequence[Times]) -> Times:
    """Of the rows in the last look, which was taken only of those still in doubt."""
    return {key: fmean(look[key] for look in looks if key in look) for key in looks[-1]}


class Disagreement(NamedTuple):
    row: str
    build: str
    overstated: bool
    """The figure is the higher one when the builds run at once."""


def _duration(seconds: float) -> str:
    return f"{round(seconds, 2):g} s" if seconds >= 0.5 else f"{1000 * seconds:.3g} ms"


def both_ways(row: str, first: Round, alone: Times) -> str:
    """As in `1.2 s and 3.4 s at once, 1.1 s and 1.2 s alone`."""
    builds = sorted(build for step, build in alone if step == row)
    sides = (measured_times(first, [row]), alone)
    at_once, apart = (listed(_duration(t.get((row, b), 0)) for b in builds) for t in sides)
    return f"{listed(builds)} took {at_once} at once, but {apart} alone"


def unchecked(row: str, first: Round, alone: Times) -> Note:
    return Note(
        f"In one try, {both_ways(row, first, alone)}, and there was no time for a second look.",
        row,
        hint="To confirm the figures one server at a time, run: pgweigh run RUN --schedule solo",
    )


def disagreements(
    plans: Sequence[StepPlan], first: Round, alone: Times, baseline: str, factor: float
) -> Iterator[Disagreement]:
    """Where a ratio differs by more than `factor`, or slices took far less time than it does."""
    at_once = measured_times(first, {plan.step.label for plan in plans if plan.at_once})
    # Work that runs until a time of day would. A parallel query's rehearsal says too little.
    sliced = {p.step.label for p in plans if p.sliced and (p.pinned or p.step.foreign)}
    for row, build in at_once:
        values = [t.get((row, name), 0.0) for t in (at_once, alone) for name in (build, baseline)]
        if min(values) > 0:
            gap = (values[0] / values[1]) / (values[2] / values[3])
            if abs(math.log(gap)) > math.log(factor):
                yield Disagreement(row, build, gap > 1)
            elif row in sliced and values[0] * factor * CONFIRMED < values[2]:
                yield Disagreement(row, build, False)
