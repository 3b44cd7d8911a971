"""Share many independent jobs among the CPUs."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from typing import TypeVar

from pgweigh import hardware
from pgweigh.deadline import Deadline
from pgweigh.together import together

T = TypeVar("T")
R = TypeVar("R")


def on_all_cpus(work: Callable[[T, Deadline], R], items: Sequence[T]) -> list[R]:
    """Results in the order of `items`. A failure or Ctrl-C cancels the deadline."""
    deadline = Deadline()
    waiting = deque(enumerate(items))
    results: dict[int, R] = {}

    def worker() -> None:
        while deadline.remaining() > 0:
            try:
                index, item = waiting.popleft()
            except IndexError:
                return
            results[index] = work(item, deadline)

    together([worker] * hardware.usable_cpus(), deadline)
    return [results[index] for index in range(len(items))]
