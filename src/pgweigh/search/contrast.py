"""How two builds' counts of one case differ."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from pgweigh.counting.counts import Counts
from pgweigh.model import Case

_LEAST = {
    "instructions": 2000,
    "cpu": 200_000,
    "memory": 32 << 10,
    "kept": 64 << 10,
    "wal_bytes": 64,
    "locks": 8,
    "lwlocks": 40,
    "buffers": 20,
    "reads": 20,
    "writes": 20,
    "syncs": 2,
}
"""A smaller difference is of no interest, whatever share it is."""
_TELLING = {"instructions": 1.0, "cpu": 0.7, "memory": 0.5, "wal_bytes": 0.7, "locks": 0.4}
_TELLING |= {"kept": 0.5, "lwlocks": 0.3}
"""The metrics that make a suspect, and how much each weighs. The others only explain."""
_LEAST_CPU_CHANGE = 0.12
_RUNNING_AWAY = 3
_OVERHEAD = 20
"""So many times the least difference is added to both sides, so that a tiny case ranks low."""


@dataclass(frozen=True)
class Yardstick:
    threshold: float
    by_cpu: bool = False
    """The server's own instructions are not counted, so CPU time has to stand in."""

    def work(self, counts: Counts) -> int:
        return counts.cpu if self.by_cpu and not counts.instructions else counts.instructions

    def differences(self, old: Counts, new: Counts) -> dict[str, tuple[int, int]]:
        found = {}
        for metric, least in _LEAST.items():
            before, after = getattr(old, metric), getattr(new, metric)
            share = max(self.threshold, _LEAST_CPU_CHANGE * (metric == "cpu"))
            is_read = metric != "cpu" or self.by_cpu
            if is_read and abs(after - before) >= max(least, share * min(before, after)):
                found[metric] = before, after
        return found if found.keys() & _TELLING else {}

    def _logs(self, old: Counts, new: Counts) -> dict[str, float]:
        return {
            name: weight * math.log((getattr(new, name) + damping) / (getattr(old, name) + damping))
            for name, weight in _TELLING.items()
            if (name != "cpu" or self.by_cpu) and (damping := _OVERHEAD * _LEAST[name])
        }

    def score(self, old: Counts, new: Counts) -> float:
        """About the logarithm of the largest ratio: above 0 if the later build does worse."""
        return max(self._logs(old, new).values(), key=abs)

    def leading(self, old: Counts, new: Counts) -> str:
        """The metric behind that score."""
        logs = self._logs(old, new)
        return max(logs, key=lambda name: abs(logs[name]))


class Pair(NamedTuple):
    old: Counts
    new: Counts

    @property
    def has_new_plan(self) -> bool:
        return self.old.plan != self.new.plan

    @property
    def share(self) -> float:
        """Of the later build's instructions, those in changed functions."""
        return self.new.changed / (self.new.instructions + _OVERHEAD * _LEAST["instructions"])

    @property
    def local_change(self) -> float:
        """The difference in instructions, against those in changed functions; at most 1."""
        difference = abs(self.new.instructions - self.old.instructions)
        return min(1.0, difference / (self.new.changed + _LEAST["instructions"]))

    @property
    def ran_away(self) -> bool:
        return "endless" in (self.old.trouble, self.new.trouble)


@dataclass(frozen=True)
class Trial:
    """A case on two builds, each in a session of its own."""

    case: Case
    executions: tuple[Pair, ...]
    failed_setup: frozenset[int] = frozenset()
    """What failed on both builds, and so is not needed."""
    setup_instructions: int = 0

    @property
    def pair(self) -> Pair:
        """The execution that stands for the case: a warm one, unless one side ran away."""
        return next((pair for pair in self.executions if pair.ran_away), self.executions[-1])

    @property
    def leaks(self) -> bool:
        """Whether even a warm execution keeps more on the later build."""
        return len(self.executions) > 1 and self.pair.new.kept > self.pair.old.kept

    @property
    def works(self) -> bool:
        """To run away on just one side is a result too."""
        troubles = {(old.trouble, new.trouble) for old, new in self.executions}
        if not troubles or not troubles <= {("", ""), ("", "endless"), ("endless", "")}:
            return False
        quick, slow = sorted(self.pair, key=lambda side: bool(side.trouble))
        return not slow.trouble or slow.cpu > _RUNNING_AWAY * quick.cpu


def agreed(
    one: dict[str, tuple[int, int]], other: dict[str, tuple[int, int]]
) -> dict[str, tuple[int, int]]:
    """The differences of the second count that the first showed too, at about their size."""

    def agrees(metric: str) -> bool:
        first, second = (each[metric][1] - each[metric][0] for each in (one, other))
        return 0.5 < first / second < 2 or (metric == "cpu" and first * second > 0)

    found = {metric: other[metric] for metric in other if metric in one and agrees(metric)}
    return found if found.keys() & _TELLING else {}
