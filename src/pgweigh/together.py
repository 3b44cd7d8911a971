"""Run a few blocking calls at once, and stop them all when one fails."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

from pgweigh.deadline import Deadline

T = TypeVar("T")


def together(calls: Sequence[Callable[[], T]], deadline: Deadline) -> list[T]:
    """Start the calls in order. They must poll `deadline`, which a failure or Ctrl-C cancels."""
    if len(calls) == 1:
        return [calls[0]()]
    with ThreadPoolExecutor(max_workers=len(calls)) as pool:
        try:
            futures = [pool.submit(call) for call in calls]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
        except BaseException:
            deadline.cancel()
            raise
    return [future.result() for future in futures]
