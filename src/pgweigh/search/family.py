"""All the mutations of a case, and the same steps taken again with other sizes."""

from __future__ import annotations

import random
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from pgweigh.counting.counts import Counts
from pgweigh.search.mutation import Mutant, Mutation, Step
from pgweigh.search.statements import statement_mutations
from pgweigh.search.surroundings import data_mutations, setting_mutations

_SETTING_VALUES = ("on", "off", "0", "64", "100000")
"""The server refuses those of the wrong type."""
_MOST_WORK = 300_000_000
"""The instructions that a mutant should stay under."""
_LEAST_FACTOR = 8
_CONSTANTS = range(4, 5001)


@dataclass(frozen=True)
class Mutator:
    sizes: tuple[int, ...] = ()
    """Those on both sides of each constant in the patch."""
    settings: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Values for the settings that the patch names."""
    given: frozenset[str] = frozenset()
    """The user's own settings, which no mutant may hide."""

    @staticmethod
    def for_lines(
        lines: Iterable[str], setting_names: Collection[str], given: Collection[str]
    ) -> Mutator:
        found = set(re.findall(r"\w+", " ".join(lines).lower()))
        constants = {int(word) for word in found if word.isdecimal() and int(word) in _CONSTANTS}
        sizes = sorted(size for each in constants for size in (each - 1, each + 1, 2 * each))
        named = sorted(found.intersection(setting_names))
        return Mutator(tuple(sizes), dict.fromkeys(named, _SETTING_VALUES), frozenset(given))

    def _mutations(self, mutant: Mutant, plan: Sequence[str] | None) -> Iterator[Mutation]:
        yield from statement_mutations(mutant.case)
        yield from data_mutations(mutant.case)
        yield from setting_mutations(mutant.case, plan, self.settings, self.given)

    def children(
        self, mutant: Mutant, counts: Counts, chance: random.Random, most: int
    ) -> list[Mutant]:
        """More rows are always among them, since nothing is as ordinary."""
        taken, room = (
            {step.key[0] for step in mutant.steps},
            _MOST_WORK // max(1, counts.instructions),
        )
        fresh = [
            replace(each, size=min(each.size, room)) if each.multiplies else each
            for each in self._mutations(mutant, counts.plan)
            if each.words not in taken and (room >= _LEAST_FACTOR or not each.multiplies)
        ]
        chance.shuffle(fresh)
        fresh.sort(key=lambda each: each.words not in ("rows", "more rows"))
        children = [mutant.then(each) for each in fresh[:most]]
        sized = [
            each
            for each in fresh
            if each.size and self.sizes and (room > max(self.sizes) or not each.multiplies)
        ]
        for each in chance.sample(sized, min(len(sized), most // 4)):
            children.append(mutant.then(each, chance.choice(self.sizes)))
        return [child for child in children if child.case.id != mutant.case.id]

    def replayed(self, mutant: Mutant, steps: Iterable[Step]) -> Mutant | None:
        """From the same seed. None if some step no longer applies."""
        made = Mutant.of(mutant.seed)
        for step in steps:
            found = next((m for m in self._mutations(made, None) if m.key == step.key), None)
            if not found:
                return None
            made = made.then(found, step.size)
        return made
