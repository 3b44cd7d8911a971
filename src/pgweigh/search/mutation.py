"""What a mutation is, and a case with the mutations that led to it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from pgweigh.model import Case

ROWS = 10**7
"""So many rows or calls are still ordinary."""
OWN = "own size"
RARE = 0.6
"""The `commonness` of what few would write."""


@dataclass(frozen=True)
class Mutation:
    words: str
    """For a title. With a size they follow a number, as `rows` does."""
    make: Callable[[int], Case]
    size: int = 0
    """The one to try first; 0 if it has none."""
    variant: str = ""
    """Tells it from others that have the same words."""
    ordinary: int = 100
    """The largest size that applications often have."""
    commonness: float = 0.85
    promise: float = 1.0
    """How often it shows something, against other mutations."""
    multiplies: bool = False
    """The case's work may grow by its size as a factor."""
    is_last: bool = False
    """It wraps the statement, so that only sizes and settings can still change."""

    @property
    def key(self) -> tuple[str, str]:
        return self.words, self.variant


def always(case: Case) -> Callable[[int], Case]:
    """For a mutation that has no size."""
    return lambda _: case


@dataclass(frozen=True)
class Step:
    key: tuple[str, str]
    size: int
    commonness: float = 1.0
    is_last: bool = False

    @property
    def is_own(self) -> bool:
        """It only changes a size that the case had."""
        return self.key[1].startswith(OWN)


@dataclass(frozen=True)
class Mutant:
    seed: Case
    steps: tuple[Step, ...]
    case: Case

    @staticmethod
    def of(seed: Case) -> Mutant:
        return Mutant(seed, (), seed)

    @property
    def commonness(self) -> float:
        """1 for a seed, and less the less it is like what anyone runs."""
        return math.prod(step.commonness for step in self.steps)

    def then(self, mutation: Mutation, size: int | None = None) -> Mutant:
        size = mutation.size if size is None else size
        excess = math.log10(max(1, size / mutation.ordinary))
        step = Step(mutation.key, size, mutation.commonness / (1 + excess), mutation.is_last)
        return Mutant(self.seed, (*self.steps, step), mutation.make(size))
