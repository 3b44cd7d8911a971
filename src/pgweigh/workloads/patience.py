"""When a rehearsal gives up on a step that seems never to end."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Hashable, Iterator

from pgweigh.deadline import Deadline
from pgweigh.errors import OutOfTime

_SHARE_OF_TIME_LEFT = 1 / 3
_LEAST_SECONDS = 300.0
_TIMES_THE_QUICKEST = 100
"""These two hold without --max-time, once another build has finished the step."""


class NeverEnds(Exception):
    def __init__(self, step: Hashable, seconds: float) -> None:
        self.step = step
        self.seconds = seconds


class Patience(Deadline):
    """The deadline of one build's rehearsal. All builds share `quickest`, the seconds by step."""

    def __init__(
        self, parent: Deadline, quickest: dict[Hashable, float], others_wait: bool = False
    ) -> None:
        """With `others_wait`, it also gives up on a step that no build has finished."""
        super().__init__(parent=parent)
        self._unknown = 0.0 if others_wait else math.inf
        self._quickest = quickest
        self._trial: tuple[Hashable, float, float] | None = None

    def remaining(self) -> float:
        if not self._trial:
            return super().remaining()
        step, started, limit = self._trial
        if math.isinf(limit):
            limit = max(
                _LEAST_SECONDS, _TIMES_THE_QUICKEST * self._quickest.get(step, self._unknown)
            )
        return min(super().remaining(), started + limit - time.monotonic())

    @contextlib.contextmanager
    def trying(self, step: Hashable) -> Iterator[None]:
        started = time.monotonic()
        self._trial = (step, started, _SHARE_OF_TIME_LEFT * super().remaining())
        try:
            yield
        except OutOfTime:
            if super().remaining() <= 0:
                raise
            raise NeverEnds(step, time.monotonic() - started) from None
        finally:
            self._trial = None
        self._quickest.setdefault(step, time.monotonic() - started)
