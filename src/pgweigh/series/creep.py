"""Adds up the moves of a history's commits, and picks out the cases that have crept; pure."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from pgweigh.reviewing.moves import Move
from pgweigh.series.values import Step

_MOST_CREEPS = 10
_LEAST_PART = 1 / 30
"""Of a creep. A smaller step is within what a count varies by, and no commit is blamed for it."""
_CANCELS = 0.1


@dataclass
class Course:
    """One case through a history."""

    move: Move
    """Its latest."""
    steps: list[Step] = field(default_factory=list)
    has_leapt: bool = False


@dataclass(frozen=True)
class Crept:
    move: Move
    steps: tuple[Step, ...]
    """Those that contributed."""
    leaps: float
    """The ratio of the steps that passed the threshold alone, which are no part of it."""


def courses(moves: Iterable[tuple[str, Sequence[Move]]]) -> dict[str, Course]:
    """By key, from each commit's moves in order."""
    found: dict[str, Course] = {}
    for commit, own in moves:
        for move in own:
            course = found.get(move.key) or found.setdefault(move.key, Course(move))
            course.move = move
            course.steps.append(Step(commit, move.ratio))
            course.has_leapt |= move.is_confirmed
    return found


def creeps(every: Iterable[Course], threshold: float) -> Iterator[Crept]:
    """One case for each group of commits: if there is one, a step of the suite or the user's."""
    crept = filter(None, (_crept(each, threshold) for each in every if len(each.steps) > 1))
    blamed: set[str] = set()
    found = 0
    for each in sorted(crept, key=lambda c: (c.move.is_derived, -ratio_of(c.steps), c.move.key)):
        others = ratio_of(step for step in each.steps if step.commit not in blamed)
        if others**2 > ratio_of(each.steps) and (found := found + 1) <= _MOST_CREEPS:
            blamed.update(step.commit for step in each.steps)
            yield each


def ratio_of(steps: Iterable[Step]) -> float:
    return math.prod(step.ratio for step in steps)


def reach(steps: Iterable[Step]) -> float:
    """The logarithm of the furthest that they lead from the start."""
    return max(map(abs, itertools.accumulate(math.log(step.ratio) for step in steps)))


def _crept(course: Course, threshold: float) -> Crept | None:
    limit = 1 + threshold
    small = [step for step in course.steps if 1 / limit < step.ratio < limit]
    growth, whole = ratio_of(small), ratio_of(course.steps)
    if min(growth, whole) < limit:
        return None
    rising: list[Step] = []
    for step in small:
        size = math.log(step.ratio)
        undone = (s for s in rising if abs(math.log(s.ratio) + size) < _CANCELS * abs(size))
        if size > 0:
            rising.append(step)
        elif earlier := next(undone, None):
            rising.remove(earlier)
    least = min(growth**_LEAST_PART, math.sqrt(growth ** (1 / max(1, len(rising)))))
    return Crept(course.move, tuple(step for step in rising if step.ratio >= least), whole / growth)
