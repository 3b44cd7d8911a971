"""The builds take short turns in ABBA order, which cancels a steady drift.

With one build at a time, this is also the `solo` schedule.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def alternate(sides: Sequence[Callable[[int], T]], turns: Sequence[int]) -> list[list[T]]:
    """Call each side with each turn's number of executions; return what each side's calls gave."""
    results: list[list[T]] = [[] for _ in sides]
    order = list(range(len(sides)))
    for executions in turns:
        for index in order:
            results[index].append(sides[index](executions))
        order.reverse()
    return results
