"""All builds run at once on one CPU, where they meet the same noise within milliseconds."""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

from pgweigh.deadline import Deadline
from pgweigh.together import together

T = TypeVar("T")
Filling = Literal["none", "uncounted", "counted"]

_PATIENCE = 0.03
"""The share of a turn that a side waits for the others before it starts another."""


def duet(
    sides: Sequence[Callable[[int], T]], turns: Sequence[int], filling: Filling, deadline: Deadline
) -> list[list[T]]:
    """Run the turns on all sides at once; return what each side's counted calls gave.

    A side that runs alone costs less CPU, which would shrink a difference. So the quicker
    sides go on filling the CPU until the slowest ends. Counting those turns too makes all
    sides' values cover the same stretch of time.
    """
    unfinished = set(range(len(sides)))
    all_finished = threading.Event()

    def perform(index: int) -> list[T]:
        results = []
        try:
            for executions in turns:
                started = time.monotonic()
                results.append(sides[index](executions))
        finally:
            unfinished.discard(index)
            if not unfinished:
                all_finished.set()
        patience = _PATIENCE * (time.monotonic() - started)
        while filling != "none" and not all_finished.wait(patience):
            deadline.check("a duet")
            result = sides[index](turns[0])
            if filling == "counted" and not all_finished.is_set():
                results.append(result)
            patience = 0.0
        return results

    return together([functools.partial(perform, index) for index in range(len(sides))], deadline)
