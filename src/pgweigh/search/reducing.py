"""Simpler forms of a case. A count must show which of them still do what the case does."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from pgweigh.cases.statements import is_query, needed_setup, words
from pgweigh.model import Case
from pgweigh.search.surroundings import generated, shrunk
from pgweigh.search.text import repeatable, unwrapped

_STAY = {"begin", "vacuum", "analyze"}
"""Without the last two, a case would be one that nobody should believe."""


def standalone(case: Case, plans: Sequence[str]) -> Iterator[Case]:
    """A case out of a batch, the simplest form first, and as it was counted last."""
    again = repeatable(case)
    bare = _sliced(unwrapped(again) or again)
    used = {node.partition(" using ")[2].partition(" ")[0] for node in plans}
    idle = {
        n for n, each in enumerate(bare.setup) if is_query(bare.sql) and _is_idle_index(each, used)
    }
    yield shrunk(generated(without(bare, idle)))
    yield generated(bare)
    yield bare
    yield _sliced(again)
    yield replace(_sliced(case), once=True)
    yield again
    yield replace(case, once=True)


def _is_idle_index(statement: str, used: Collection[str]) -> bool:
    start = words(statement)[:3]
    return start[:2] == ("create", "index") and start[2] not in ("on", *used)


def _sliced(case: Case) -> Case:
    return replace(case, setup=needed_setup(case.setup, case.sql))


def shorter(case: Case, most: int) -> list[Case]:
    """Each without one stretch of the set-up, and together without all that could go."""
    loose = [n for n, each in enumerate(case.setup) if _STAY.isdisjoint(words(each)[:1])]
    width = -(-len(loose) // most) or 1
    stretches = (loose[start : start + width] for start in range(0, len(loose), width))
    return [without(case, set(stretch)) for stretch in stretches]


def without(case: Case, positions: frozenset[int] | set[int]) -> Case:
    return replace(case, setup=tuple(s for n, s in enumerate(case.setup) if n not in positions))
