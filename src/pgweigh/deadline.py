"""A time limit that blocking waits poll, so that nothing can hang past it."""

from __future__ import annotations

import math
import time

from pgweigh.errors import OutOfTime

POLL_SECONDS = 0.2
"""The longest that a wait may block before it looks at its deadline again."""


class Deadline:
    """Ends after `seconds`, when its `parent` ends, or when any thread cancels it."""

    def __init__(self, seconds: float | None = None, parent: Deadline | None = None) -> None:
        self._end = math.inf if seconds is None else time.monotonic() + seconds
        self._parent = parent

    def remaining(self) -> float:
        own = self._end - time.monotonic()
        return min(own, self._parent.remaining()) if self._parent else own

    def cancel(self) -> None:
        self._end = -math.inf

    def check(self, activity: str) -> None:
        if self.remaining() <= 0:
            raise OutOfTime(
                f"time ran out during {activity}",
                hint="Raise --max-time, or make the workload smaller.",
            )

    def sleep(self, seconds: float, activity: str) -> None:
        wake = time.monotonic() + seconds
        while (left := wake - time.monotonic()) > 0:
            self.check(activity)
            time.sleep(min(left, POLL_SECONDS))
