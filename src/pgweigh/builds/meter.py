"""How far a compile has come, going by its log."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from pathlib import Path

Status = Callable[[str, float | None], None]
"""Is told the current activity, and the seconds left."""

_NINJA = re.compile(rb"^\[(\d+)/(\d+)\] ", re.MULTILINE)
_BAR = 20
_TELLING_SHARE = 0.03


def show_nothing(text: str, seconds_left: float | None) -> None:
    pass


class Meter:
    def __init__(self, name: str, log: Path, sources: int) -> None:
        """Ninja counts its steps. Under make, compiler calls are counted against `sources`."""
        self._name = name
        self._log = log
        self._sources = sources
        self._offset = log.stat().st_size
        self._began = time.monotonic()
        self._first: float | None = None

    def reading(self) -> tuple[str, float | None]:
        text, spent = self._log.read_bytes(), time.monotonic() - self._began
        if steps := _NINJA.findall(text, self._offset):
            share, self._first = int(steps[-1][0]) / int(steps[-1][1]), 0.0
        elif self._sources:
            share = min(0.99, text.count(b" -c ") / self._sources)
        else:
            return f"compiling {self._name}, {spent:.0f} s into this step", None
        self._first = share if self._first is None else self._first
        gained, filled = share - self._first, int(share * _BAR)
        left = spent * (1 - share) / gained if gained > _TELLING_SHARE else None
        return f"[{'#' * filled:.<{_BAR}}] {share:.0%} of compiling {self._name}", left
