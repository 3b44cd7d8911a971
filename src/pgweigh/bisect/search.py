"""Which commit to weigh next; pure."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Search:
    """Commits are numbered from 0, the good end."""

    good: int
    bad: int
    skipped: set[int] = field(default_factory=set)

    def next_probe(self) -> int | None:
        middle = (self.good + self.bad) / 2
        untried = (n for n in range(self.good + 1, self.bad) if n not in self.skipped)
        return min(untried, key=lambda number: abs(number - middle), default=None)

    def narrow(self, progress_at: Callable[[int], float | None]) -> None:
        """`progress_at` tells how much of the change a commit has, or None to skip it."""
        while (number := self.next_probe()) is not None:
            progress = progress_at(number)
            if progress is None:
                self.skipped.add(number)
            elif progress < 0.5:
                self.good = number
            else:
                self.bad = number
