"""All builds run at once on one CPU, where they meet the same noise within milliseconds."""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Sequence

from pgweigh.deadline import Deadline
from pgweigh.schedules.plan import Performer, StepPlan
from pgweigh.schedules.turns import turns
from pgweigh.together import together

_PATIENCE = 0.03
"""The share of a turn that a side waits for the others before it starts another."""
_TICK_SECONDS = 0.004
"""For so long the kernel lets one side run alone in any case."""
_FILLS_IN_A_TURN = 4
"""They are short, since the last one is wasted."""


def duet(sides: Sequence[Performer], plan: StepPlan, deadline: Deadline) -> None:
    """The quicker sides go on filling the CPU until the slowest ends.

    A side that runs alone costs less CPU, which would shrink a difference. Counting those turns
    too makes all sides' values cover the same stretch of time.
    """
    unfinished = {side.name for side in sides}
    all_finished = threading.Event()

    def perform(side: Performer) -> None:
        started = time.monotonic()
        try:
            turns([side], plan, deadline)
        finally:
            unfinished.discard(side.name)
            if not unfinished:
                all_finished.set()
        patience = max(_PATIENCE * (time.monotonic() - started) / len(plan.turns), _TICK_SECONDS)
        while plan.filling != "none" and not all_finished.wait(patience):
            deadline.check("a duet")
            side.begin_turn()
            side.work(max(1, plan.turns[0] // _FILLS_IN_A_TURN))
            side.end_turn(counted=plan.filling == "counted" and not all_finished.is_set())
            patience = 0.0

    together([functools.partial(perform, side) for side in sides], deadline)
