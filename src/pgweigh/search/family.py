"""All the mutations of a case, as a patch suggests them, and the same steps with other sizes."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from pgweigh.cases.plain import PLAIN_CASES
from pgweigh.cases.statements import words
from pgweigh.search.growth import HEAVY_WORK
from pgweigh.search.lists import list_mutations
from pgweigh.search.mutation import Mutant, Mutation, Step
from pgweigh.search.objects import object_mutations
from pgweigh.search.repetition import repetitions
from pgweigh.search.settings import setting_mutations
from pgweigh.search.siblings import sibling_mutations
from pgweigh.search.sizes import size_mutations, sizes_in
from pgweigh.search.tables import row_mutations
from pgweigh.search.text import Place
from pgweigh.search.values import value_mutations

_SETTING_VALUES = ("on", "off", "0", "64", "100000")
"""The server refuses those of the wrong type."""
_LIMIT = re.compile(r"[<>]=?\s*(\d+)\b|\b(\d+)\s*[<>]|#\s*define\s+\w+\s+\(?(\d+)\b")
_SHIFT = re.compile(r"<<=?|>>=?|->")
_LIMITS = range(3, 20_001)
_MOST_LIMITS = 4
_FIRST_WORK = 30_000_000
"""Counts are exact, so a small mutant tells whether a large one is worth trying."""
_LEAST_FACTOR = 4
_MOST_PLACES = 3
_NAMED = 3.0
"""How much more a mutation promises if the patch has one of its words."""
_STEM = 5
_IDLE_STEMS = {"value", "place", "more", "with", "that", "each", "rows", "null", "list", "true"}
_IDLE_STEMS |= {"false", "from", "table", "other", "equal"}


def stems(text: str) -> frozenset[str]:
    """The starts of its words, with names in C taken apart."""
    found = re.findall(r"[A-Z]?[a-z]{4,}|[A-Z]{4,}", text)
    return frozenset(word.lower().removeprefix("sub")[:_STEM] for word in found) - _IDLE_STEMS


@dataclass(frozen=True)
class Mutator:
    limits: tuple[int, ...] = ()
    """The constants with which the patch compares something."""
    settings: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Values for the settings that the patch names."""
    given: frozenset[str] = frozenset()
    """The user's own settings, which no mutant may hide."""
    stems: frozenset[str] = frozenset()

    @staticmethod
    def for_lines(
        lines: Iterable[str], setting_names: Collection[str], given: Collection[str]
    ) -> Mutator:
        text = "\n".join(lines)
        numbers = (int("".join(each)) for each in _LIMIT.findall(_SHIFT.sub(" ; ", text)))
        limits = sorted({number for number in numbers if number in _LIMITS})[:_MOST_LIMITS]
        named = sorted(set(re.findall(r"\w+", text.lower())).intersection(setting_names))
        return Mutator(
            tuple(limits), dict.fromkeys(named, _SETTING_VALUES), frozenset(given), stems(text)
        )

    @property
    def edges(self) -> list[int]:
        """The sizes on both sides of each limit."""
        return sorted({limit + offset for limit in self.limits for offset in (-1, 0, 1)})

    def _mutations(self, mutant: Mutant, plan: Sequence[str] | None) -> Iterator[Mutation]:
        case = mutant.case
        if not any(step.size and not step.is_own for step in mutant.steps):
            yield from size_mutations(case)
        yield from setting_mutations(case, plan, self.settings, self.given)
        yield from row_mutations(case)
        if (main := Place(case)).text and not any(step.is_last for step in mutant.steps):
            yield from repetitions(main)
            yield from list_mutations(main)
            yield from value_mutations(main)
            yield from sibling_mutations(main)
        makers = [n for n, each in enumerate(case.setup) if words(each)[:1] == ("create",)]
        for place in (Place(case, n) for n in makers[-_MOST_PLACES:]):
            yield from list_mutations(place)
            yield from (replace(each, promise=0.3) for each in sibling_mutations(place))
        # A plain case is there to show what its surroundings cost it.
        weight = 5 if case in PLAIN_CASES else 0.3 if any(s.is_last for s in mutant.steps) else 1
        yield from (replace(m, promise=m.promise * weight) for m in object_mutations(case))

    def offers(self, mutant: Mutant, plan: Sequence[str], work: int) -> Iterator[Mutation]:
        """Each with a size that keeps the mutant cheap."""
        taken = {step.key[0] for step in mutant.steps}
        room = max(_LEAST_FACTOR, _FIRST_WORK // max(1, work))
        for each in self._mutations(mutant, plan):
            if each.words in taken or (each.multiplies and work > HEAVY_WORK):
                continue
            is_named = not self.stems.isdisjoint(stems(each.words.partition(" in place of")[0]))
            size = min(each.size, room) if each.multiplies else each.size
            yield replace(each, size=size, promise=each.promise * (_NAMED if is_named else 1))

    def replayed(self, mutant: Mutant, steps: Iterable[Step]) -> Mutant | None:
        """From the same seed. None if some step no longer applies."""
        made = Mutant.of(mutant.seed)
        for step in steps:
            found = next((m for m in self._mutations(made, None) if m.key == step.key), None)
            if not found:
                return None
            made = made.then(found, step.size)
        return made

    def with_each_own_size(self, mutant: Mutant) -> Iterator[Mutant]:
        """The same case several times, each with a first step for one of the seed's own sizes."""
        own = tuple(itertools.takewhile(lambda step: step.is_own, mutant.steps))
        if start := self.replayed(mutant, own):
            seed, sizes = Mutant.of(start.case), sorted(sizes_in(start.case), reverse=True)
            singles = list(size_mutations(start.case))[len(sizes) > 1 :]
            for mutation, size in zip(singles, sizes, strict=False):
                steps = *seed.then(mutation, size).steps, *mutant.steps[len(own) :]
                yield from filter(None, [self.replayed(seed, steps)])

    def resized(self, mutant: Mutant, at: int, size: int) -> Mutant | None:
        """With another size for the step at this position."""
        steps = mutant.steps
        return self.replayed(mutant, (*steps[:at], replace(steps[at], size=size), *steps[at + 1 :]))
