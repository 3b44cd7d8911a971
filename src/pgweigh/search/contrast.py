"""How two builds' counts of one case differ."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pgweigh.counting.counts import Counts
from pgweigh.model import Case

Differences = dict[str, tuple[int, int]]
"""By metric, the two builds' counts."""
_LEAST = {
    "instructions": 2000,
    "work": 2000,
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
_TELLING |= {"work": 1.0, "kept": 0.5, "lwlocks": 0.3}
"""The metrics that make a suspect, and how much each weighs. The others only explain."""
_LEAST_CPU_CHANGE = 0.12
_INSTRUCTIONS_A_NANOSECOND = 6
_CPU_NOISE = 0.15
_SPIN = 200
"""About the instructions of one turn of a loop that waits under a lightweight lock."""
_REACH = 30
"""How many times its own instructions changed code is believed to cost a parallel statement."""
_STEADINESS = 5
_NEW_PLAN = 0.05
_RUNNING_AWAY = 3
_OVERHEAD = 20
"""So many times the least difference is added to both sides, so that a tiny case ranks low."""
ENOUGH_WORK = 20_000_000
"""In instructions, or in nanoseconds a tenth of that: the round trip then hides no change."""
_STEADY_WORK, _LEAST_MOVE = 50_000, 0.001
"""With this much work, nearly every case's count repeats to within this share."""
FAINT = 0.002
"""A lean that is less than this may come of addresses alone."""


@dataclass(frozen=True)
class Yardstick:
    threshold: float
    by_cpu: bool = False
    """The server's own instructions are not counted, so CPU time has to stand in."""

    def work(self, counts: Counts) -> int:
        return counts.cpu if self.by_cpu and not counts.instructions else counts.work

    def effort(self, counts: Counts) -> int:
        """What it costs to count, as if in instructions."""
        return counts.cpu * _INSTRUCTIONS_A_NANOSECOND if self.by_cpu else counts.work

    def _readable(self, old: Counts, new: Counts) -> Collection[str]:
        """A parallel statement spins while its workers start, and shares its rows out by chance."""
        names = _LEAST.keys() - (() if self.by_cpu else ["cpu"])
        if abs(new.work - old.work) <= 2 * abs(new.instructions - old.instructions):
            names.remove("work")  # the C library has no great part in it
        if not (old.workers or new.workers):
            return names
        spins_alike = abs(new.lwlocks - old.lwlocks) * _SPIN < self.threshold * old.instructions
        is_near = abs(new.instructions - old.instructions) < _REACH * new.changed
        return {"wal_bytes", *["instructions"] * (spins_alike and is_near)}

    def differences(self, old: Counts, new: Counts) -> Differences:
        found, readable = {}, self._readable(old, new)
        for metric, least in _LEAST.items():
            before, after = getattr(old, metric), getattr(new, metric)
            share = max(self.threshold, _LEAST_CPU_CHANGE * (metric == "cpu"))
            if metric in readable and abs(after - before) >= max(least, share * min(before, after)):
                found[metric] = before, after
        return found if found.keys() & _TELLING else {}

    def agreed(self, pairs: Sequence[Pair]) -> Differences:
        """The last count's differences, if they are far larger than what each build varies by."""
        every = [self.differences(*pair) for pair in pairs]

        def is_steady(metric: str) -> bool:
            olds, news = zip(*(each[metric] for each in every), strict=True)
            gap = max(min(news) - max(olds), min(olds) - max(news))
            if metric == "cpu":  # which drifts, but on both sides alike
                return len({new > old for old, new in zip(olds, news, strict=True)}) == 1
            return bool(gap > _STEADINESS * max(max(side) - min(side) for side in (olds, news)))

        shared = (name for name in every[-1] if all(name in each for each in every))
        found = {name: every[-1][name] for name in shared if is_steady(name)}
        return found if found.keys() & _TELLING else {}

    def _logs(self, old: Counts, new: Counts, overhead: int = _OVERHEAD) -> dict[str, float]:
        readable = self._readable(old, new)
        return {
            name: weight * math.log((getattr(new, name) + damping) / (getattr(old, name) + damping))
            for name, weight in _TELLING.items()
            if name in readable and (damping := overhead * _LEAST[name])
        }

    def score(self, old: Counts, new: Counts) -> float:
        """About the logarithm of the largest ratio: above 0 if the later build does worse."""
        return max(self._logs(old, new).values(), key=abs)

    def lean(self, old: Counts, new: Counts) -> float:
        """The same for a search, which can make much of a little. Any loss outweighs a gain."""
        logs = self._logs(old, new, overhead=1)
        logs = {name: log for name, log in logs.items() if name != "cpu" or abs(log) > _CPU_NOISE}
        worst, best = max(logs.values(), default=0), min(logs.values(), default=0)
        return worst if worst > -best / 4 else best

    def tells_apart(self, pair: Pair) -> bool:
        return pair.has_new_plan or bool(self.differences(*pair))

    def strength(self, pair: Pair) -> float:
        """How much it deserves attention. A gain deserves half."""
        score = self.score(*pair)
        return max(score, -score / 2) + _NEW_PLAN * pair.has_new_plan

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
    def has_moved(self) -> bool:
        least, most = sorted(side.work for side in self)
        is_steady = least >= _STEADY_WORK and not (self.old.workers or self.new.workers)
        return is_steady and most > (1 + _LEAST_MOVE) * least

    @property
    def share(self) -> float:
        """Of the later build's instructions, those in changed functions."""
        return self.new.changed / (self.new.instructions + _OVERHEAD * _LEAST["instructions"])

    @property
    def local_lean(self) -> float:
        """The difference in work, against the work in changed functions; from -1 to 1."""
        difference = self.new.work - self.old.work
        return difference / (abs(difference) + self.new.changed + self.new.work / 100 + 100)

    @property
    def hoard(self) -> int:
        """How many more bytes the later build holds at some time, or for good."""
        return max(self.new.held - self.old.held, self.new.kept - self.old.kept)

    @property
    def heat(self) -> int:
        """How often the busiest block of a changed function ran. It needs detail."""
        return max((count for side in self for count in (side.blocks or {}).values()), default=0)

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
        old, new = self.pair
        return len(self.executions) > 1 and new.kept > old.kept and not new.workers

    @property
    def is_fluke(self) -> bool:
        """Whether a warm execution differs by far more than a cold one, as after a cache reset."""
        cold, warm = (each.new.work - each.old.work for each in (self.executions[0], self.pair))
        return abs(warm) > self.pair.new.work / 100 and cold / warm < 1 / 3

    @property
    def works(self) -> bool:
        """To run away on just one side is a result too."""
        troubles = {(old.trouble, new.trouble) for old, new in self.executions}
        if not troubles or not troubles <= {("", ""), ("", "endless"), ("endless", "")}:
            return False
        quick, slow = sorted(self.pair, key=lambda side: bool(side.trouble))
        return not slow.trouble or slow.cpu > _RUNNING_AWAY * quick.cpu
