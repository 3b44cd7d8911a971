"""Mutates cases, and keeps the mutants on which the builds differ most or that reach new code."""

from __future__ import annotations

import heapq
import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pgweigh import hardware
from pgweigh.counting.counts import Block
from pgweigh.deadline import Deadline
from pgweigh.engine.progress import Progress
from pgweigh.reviewing.bench import Bench
from pgweigh.search.contrast import Pair, Trial
from pgweigh.search.family import Mutator
from pgweigh.search.mutation import Mutant

_GENERATION_WORK = 16 * 10**9
_SESSION_WORK = 10**8
"""In instructions, so that the choices do not depend on the machine's speed."""
_MOST_STEPS = 4
_PLAIN = math.log(1.5)
"""A score that needs no further search, unless the user has given it time."""
_SECONDS_EACH = 1.0
"""Of CPU time, after which a mutant is taken to have run away."""


class Tried(NamedTuple):
    mutant: Mutant
    trial: Trial

    @property
    def pair(self) -> Pair:
        return self.trial.pair


@dataclass
class Search:
    bench: Bench
    mutator: Mutator
    seed: int
    progress: Progress
    mutants: int = 0

    def run(
        self, seeds: Sequence[Tried], generations: int | None, deadline: Deadline
    ) -> list[Tried]:
        """The seeds and the mutants that work. Only the deadline makes two searches differ."""
        chance, pool = random.Random(self.seed), list(seeds)
        tried = {each.mutant.case.id for each in seeds}
        records: dict[Block, int] = {}
        novel = [each for each in seeds if _breaks_a_record(each, records)]
        parenthood: Counter[str] = Counter()
        generation = 0
        while deadline.remaining() > 0 and generation != generations:
            generation += 1
            self.progress.status(f"searching: {self.mutants} mutants tried")
            parents = list(self._parents(pool, novel, parenthood)) if generation > 1 else seeds
            parenthood.update(parent.mutant.case.id for parent in parents)
            children = {
                child.case.id: child
                for parent in parents
                for child in self._children(parent, len(parents), chance)
                if child.case.id not in tried
            }
            if not parents:
                break
            tried.update(children)
            trials = self.bench.quickly(
                [c.case for c in children.values()], deadline, _SECONDS_EACH
            )
            self.mutants += sum(bool(trial.executions) for trial in trials)
            born = [
                Tried(*each)
                for each in zip(children.values(), trials, strict=True)
                if each[1].works and not each[1].failed_setup
            ]
            novel = [each for each in born if _breaks_a_record(each, records)]
            pool += born
            if generations and any(self.bench.yardstick.score(*t.pair) > _PLAIN for t in pool):
                break
        return pool

    def _children(self, parent: Tried, among: int, chance: random.Random) -> list[Mutant]:
        """The cheaper the case, the more of them."""
        counts = max(parent.pair, key=lambda side: side.instructions)
        each = _SESSION_WORK + parent.trial.setup_instructions + 2 * counts.instructions
        most = max(1, _GENERATION_WORK * _width() // among // each)
        return self.mutator.children(parent.mutant, counts, chance, most)

    def _parents(
        self, pool: Sequence[Tried], novel: Sequence[Tried], parenthood: Counter[str]
    ) -> Iterator[Tried]:
        """The worst, the best, the busiest and the newest; more of each with more cores."""
        score, chosen = self.bench.yardstick.score, set()
        ways: list[tuple[Sequence[Tried], Callable[[Pair], float], int]] = [
            (pool, lambda pair: score(*pair) + 0.1 * pair.has_new_plan, 3),
            (pool, lambda pair: -score(*pair), 1),
            (pool, lambda pair: pair.share * (0.1 + pair.local_change), 1),
            (novel, lambda pair: pair.share + abs(score(*pair)), 1),
        ]
        for among, merit, count in ways:
            best: dict[str, tuple[float, int]] = {}
            for number, each in enumerate(among):
                case = each.mutant.case.id
                value = merit(each.pair) / (1 + 3 * parenthood[case])
                is_open = len(each.mutant.steps) < _MOST_STEPS and parenthood[case] < 3
                if is_open and case not in chosen and value > 1e-3 and not each.pair.ran_away:
                    family = each.mutant.seed.id
                    best[family] = max(best.get(family, (0, 0)), (value, -number))
            for _, number in heapq.nlargest(count * _width(), best.values()):
                chosen.add(among[-number].mutant.case.id)
                yield among[-number]


def _width() -> int:
    return max(1, hardware.usable_cpus() // 4)


def _breaks_a_record(tried: Tried, records: dict[Block, int]) -> bool:
    """Whether it runs a changed block that none did before, or twice as often as any."""
    blocks = tried.pair.new.blocks or {}
    higher = {block: count for block, count in blocks.items() if count > 2 * records.get(block, 0)}
    records |= higher
    return bool(higher)
