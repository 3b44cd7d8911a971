"""What a mutation is, and a case with the mutations that led to it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from pgweigh.model import Case


@dataclass(frozen=True)
class Mutation:
    words: str
    """For a title. With a size they follow a number, as `rows` does."""
    make: Callable[[int], Case]
    size: int = 0
    """The one to try first; 0 if it has none."""
    variant: str = ""
    """Tells it from others that have the same words."""

    multiplies: bool = False
    """The case's work may grow by its size as a factor."""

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

    def __str__(self) -> str:
        return f"{self.size:,} {self.key[0]}" if self.size else self.key[0]


@dataclass(frozen=True)
class Mutant:
    seed: Case
    steps: tuple[Step, ...]
    case: Case

    @staticmethod
    def of(seed: Case) -> Mutant:
        return Mutant(seed, (), seed)

    def then(self, mutation: Mutation, size: int | None = None) -> Mutant:
        size = mutation.size if size is None else size
        steps = (*self.steps, Step(mutation.key, size))
        title = f"{self.seed.title}, with {' and '.join(map(str, steps))}"
        return Mutant(self.seed, steps, replace(mutation.make(size), title=title))
