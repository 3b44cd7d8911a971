"""Tries generation after generation of mutants, until the work or the time is used up."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pgweigh import hardware
from pgweigh.deadline import Deadline
from pgweigh.engine.progress import Progress
from pgweigh.reviewing.bench import Bench
from pgweigh.search.contrast import ENOUGH_WORK, Pair, Trial
from pgweigh.search.family import Mutator
from pgweigh.search.frontier import Frontier, Tried

_GENERATION_WORK = 16 * 10**9
"""In instructions on each build, for every two cores."""
_MOST_WIDTH = 8
_PLAIN = math.log(2)
_AFTER_A_PLAIN_FIND = 2
"""Generations, unless the user has given the search time."""
_SECONDS_EACH = 1.5
"""Of CPU time, after which a mutant is taken to have run away."""


@dataclass
class Searched:
    pool: list[Tried]
    """The seeds and the mutants that work."""
    mutants: int
    limits_crossed: tuple[int, ...]


def search(
    bench: Bench,
    mutator: Mutator,
    seeds: Sequence[Tried],
    *,
    seed: int,
    generations: float,
    deadline: Deadline,
    progress: Progress,
) -> Searched:
    """Only the deadline and the number of cores make two searches differ."""
    width = min(_MOST_WIDTH, max(1, hardware.usable_cpus() // 2))
    edited = bench.change.edited if bench.change else set()
    frontier = Frontier(mutator, bench.yardstick, edited, random.Random(seed), width)
    frontier.plant(seeds)
    tried = 0
    while generations > 0 and deadline.remaining() > 0:
        progress.status(f"searching: {tried:,} mutants tried")
        if not (mutants := frontier.next_generation(width * _GENERATION_WORK)):
            break
        trials = bench.quickly([each.case for each in mutants], deadline, _SECONDS_EACH)
        frontier.record([_lightened(trial, bench) for trial in trials])
        tried += sum(bool(trial.executions) for trial in trials)
        generations -= 1
        if generations < math.inf and any(_is_plain(trial, bench) for trial in trials):
            generations = min(generations, _AFTER_A_PLAIN_FIND)
    return Searched(frontier.pool, tried, tuple(sorted(frontier.limits_crossed)))


def _is_plain(trial: Trial, bench: Bench) -> bool:
    return (
        trial.works
        and bench.yardstick.effort(trial.pair.new) > ENOUGH_WORK
        and bench.yardstick.score(*trial.pair) > _PLAIN
    )


def _lightened(trial: Trial, bench: Bench) -> Trial:
    """Thousands are kept, and only those that differ are asked for their functions."""
    if trial.works and bench.yardstick.tells_apart(trial.pair):
        return trial
    pairs = (
        Pair(*(replace(side, functions=None, output=b"") for side in pair))
        for pair in trial.executions
    )
    return replace(trial, executions=tuple(pairs))
