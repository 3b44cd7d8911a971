"""How much of the change a commit has, going by its stored count."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from pgweigh.analysis import Result
from pgweigh.bisect.counts import Count, Order
from pgweigh.bisect.history import Commit
from pgweigh.bisect.outcome import Probe
from pgweigh.bisect.plan import store
from pgweigh.errors import BadInput
from pgweigh.results import codec
from pgweigh.study import Study

Counter = Callable[[Order], Count]

_LEAST_SHARE = 0.25
"""Of the change, for counts to show it. Some instructions take longer than others."""
_PATIENCE, _LEAST_SECONDS = 10, 60.0
"""A count may take so many times as long as those of the ends, and at least this long."""


class Guide:
    def __init__(
        self, study: Study, commits: Sequence[Commit], ends: Result, directory: Path, count: Counter
    ) -> None:
        """`study` has the followed point, and a build for each commit."""
        self._study = study
        self._commits = commits
        self._ends = ends
        self._directory = directory
        self._count = count
        self._counts: dict[int, Count] = {}

    def why_not(self) -> str | None:
        """Count the ends. If that does not show the change, say why, as a clause."""
        ends = self._ends
        if ends.kind != "time" and ends.metric != "instructions":
            return f"instructions say nothing of {ends.metric}"
        for number in (0, len(self._commits) - 1):
            if why := self._unusable(self._at(number, (), self._study.options.max_time)):
                return f"{self._commits[number].short} cannot be counted: {why}"
        self._good, self._bad = self._counts.values()
        growth = self._growth(self._bad)
        slowdown = math.log(ends.ratio or 1) * (-1 if ends.better == "higher" else 1)
        if growth / slowdown < _LEAST_SHARE:
            return f"the instructions, at {math.expm1(growth):+z.1%}, do not show the change"
        return None

    def probe(self, number: int, neighbours: Iterable[int]) -> Probe | None:
        """None if it has to be timed."""
        seconds = max(_LEAST_SECONDS, _PATIENCE * max(self._good.seconds, self._bad.seconds))
        found, commit = self._at(number, neighbours, seconds), self._commits[number]
        if found.broken:
            return Probe(commit, None, skipped_because=found.failure)
        if self._unusable(found):
            return None
        progress = self._growth(found) / self._growth(self._bad)
        if found.borrowed:
            return Probe(commit, progress, weighed_by="same code")
        return Probe(commit, progress, 1, weighed_by="counts")

    def _growth(self, count: Count) -> float:
        return math.log(count.instructions / self._good.instructions)

    def _unusable(self, count: Count) -> str | None:
        if count.failure or count.instructions <= 0:
            return count.failure or "the step executes no code that has counters"
        return None if count.method == self._counts[0].method else "the way of counting has changed"

    def _at(self, number: int, neighbours: Iterable[int], seconds: float | None) -> Count:
        path = self._directory / f"count-{self._commits[number].short}.json"
        if not path.exists():
            builds, counts = self._study.builds, self._counts
            study = self._study.model_copy(update={"builds": (builds[number],)})
            known = [(builds[n], counts[n]) for n in neighbours if not self._unusable(counts[n])]
            store(path, {}, self._count(Order(study, self._ends.step, known, seconds)))
        try:
            self._counts[number] = codec.decode(Count, json.loads(path.read_bytes()))
        except (OSError, ValueError) as error:
            hint = "Remove it, and resume the bisection."
            raise BadInput("this file cannot be read", str(error), hint, str(path)) from None
        return self._counts[number]
