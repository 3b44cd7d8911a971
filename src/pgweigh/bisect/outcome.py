"""What a bisection found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from pgweigh.analysis import Result
from pgweigh.bisect.history import Commit


@dataclass(frozen=True)
class Probe:
    commit: Commit
    progress: float | None
    """How much of the change it has: 0 at the good end, 1 at the bad. None if skipped."""
    rounds: int = 0
    skipped_because: str | None = None
    weighed_by: Literal["timing", "counts", "same code"] | None = None
    """With `same code` it has the count of another commit. None if skipped."""


@dataclass(frozen=True)
class Outcome:
    good: Commit
    bad: Commit
    ends: Result
    """The cell that changed most between the ends, which the search follows."""
    probes: tuple[Probe, ...]
    """In the order of the history."""
    parent: Commit
    suspects: tuple[Commit, ...]
    """The culprit is the last, unless one of the others, which could not be weighed, is."""
    culprit_result: Result
    """The last suspect against `parent`."""
    share: float
    """How much of the whole change that is."""
    spread: bool
    """Other commits clearly bring a part of the change."""
    timed_because: str | None = None
    """Why counts did not guide the search to its end, as a clause."""

    @property
    def culprit(self) -> Commit | None:
        """None unless it is one commit, whose own effect is confirmed."""
        confirmed = self.culprit_result.changed and self.share > 0
        return self.suspects[0] if confirmed and len(self.suspects) == 1 else None
