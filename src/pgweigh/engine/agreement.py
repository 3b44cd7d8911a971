"""Do builds that run at once, in a duet or in slices, tell the same story as each does alone?"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from pgweigh.model import Round
from pgweigh.schedules import Slot

Times = Mapping[tuple[str, str], float]
"""By row and build."""

SUSPECT = 1.35
"""One rehearsal is noisy, so a gap this wide only calls for a second look."""
CONFIRMED = 1.2
_TELLING_SECONDS = 0.02
KEPT_APART = "Running the builds at once contradicted their times alone, so they took turns."
UNCHECKED = (
    "One run of each build alone gave quite another ratio, and --max-time left no time for a "
    "second look."
)


def rehearsed_times(slots: Sequence[Slot]) -> Times:
    times: dict[tuple[str, str], float] = defaultdict(float)
    for slot in slots:
        for build, behaviour in slot.step.behaviour.items():
            times[slot.step.label, build] += behaviour.seconds - behaviour.queued
    # One short execution says too little; a repeatable step was rehearsed many times over.
    repeated = {slot.step.label for slot in slots if slot.step.repeatable}
    return {key: t for key, t in times.items() if key[0] in repeated or t >= _TELLING_SECONDS}


def measured_times(round_: Round, rows: Collection[str]) -> Times:
    return {
        (sample.step, sample.build): sample.value
        for sample in round_.samples
        if sample.metric == "time" and sample.step in rows
    }


class Disagreement(NamedTuple):
    row: str
    build: str
    overstated: bool
    """The ratio is the higher one when the builds run at once."""


def disagreements(
    at_once: Times, elapsed: Times, baseline: str, factor: float
) -> set[Disagreement]:
    """Where a build's ratio differs between the two by more than `factor`."""
    found = set()
    for row, build in at_once:
        values = [t.get((row, name), 0.0) for t in (at_once, elapsed) for name in (build, baseline)]
        if min(values) > 0:
            gap = (values[0] / values[1]) / (values[2] / values[3])
            if abs(math.log(gap)) > math.log(factor):
                found.add(Disagreement(row, build, gap > 1))
    return found
