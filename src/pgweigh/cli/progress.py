"""Progress on stderr. Nothing here runs by itself, so it takes no CPU from a measurement."""

from __future__ import annotations

import math
import os
import sys
import threading
import time
from collections.abc import Callable

from rich.cells import set_cell_size

from pgweigh.cli.output import tell
from pgweigh.engine.progress import Progress

_ERASE_LINE = "\r\x1b[K"
_SECONDS_BETWEEN_LINES = 15


def _described(text: str, seconds_left: float | None) -> str:
    if seconds_left is None or not 1 <= seconds_left < math.inf:
        return text
    if seconds_left < 90:
        left = f"{seconds_left:.0f} s"
    elif seconds_left < 90 * 60:
        left = f"{seconds_left / 60:.0f} min"
    else:
        left = f"{seconds_left / 3600:.1f} h"
    return f"{text} (about {left} left)"


class PlainProgress(Progress):
    """For a log: every lasting line, each new activity, and now and then how far it has come."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._last_text = self._last_activity = ""
        self._last_time = -math.inf

    def say(self, text: str) -> None:
        tell(text)

    def status(self, text: str, seconds_left: float | None = None) -> None:
        line, now = _described(text, seconds_left), self._clock()
        activity = "".join(filter(str.isalpha, text))  # less its counts and its bar
        due = line != self._last_text and now - self._last_time >= _SECONDS_BETWEEN_LINES
        if line and (due or activity != self._last_activity):
            self._last_text, self._last_activity, self._last_time = line, activity, now
            tell(line)


class LiveProgress(Progress):
    """For a terminal: the current activity on one line, below the lasting ones."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._line = ""

    def say(self, text: str) -> None:
        with self._lock:
            tell(f"{_ERASE_LINE}{text}\n{self._line}", end="")

    def status(self, text: str, seconds_left: float | None = None) -> None:
        printable = "".join(each if each.isprintable() else " " for each in text)
        suffix = _described("", seconds_left)
        # A line that wrapped could not be erased.
        room = max(1, _terminal_width() - 1 - len(suffix))
        with self._lock:
            self._line = set_cell_size(printable, room).rstrip() + suffix
            tell(_ERASE_LINE + self._line, end="")


def _terminal_width() -> int:
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except OSError:
        return 80


def stderr_progress() -> Progress:
    live = sys.stderr is not None and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    return LiveProgress() if live else PlainProgress()
