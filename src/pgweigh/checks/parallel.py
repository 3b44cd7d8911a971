"""Share many independent jobs among the CPUs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from pgweigh import hardware
from pgweigh.deadline import Deadline

T = TypeVar("T")
R = TypeVar("R")


def on_all_cpus(work: Callable[[T, Deadline], R], items: Sequence[T]) -> list[R]:
    """Results in the order of `items`. A failure or Ctrl-C cancels the deadline."""
    deadline = Deadline()
    with ThreadPoolExecutor(hardware.usable_cpus()) as pool:
        try:
            return list(pool.map(work, items, [deadline] * len(items)))
        finally:
            deadline.cancel()
