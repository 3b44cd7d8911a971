"""Which of the many statements that execute changed code become steps; pure."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from pgweigh.reviewing.derived.weighing import Example
from pgweigh.reviewing.slicing import needed_setup

_PER_FUNCTION = 3
_FOR_BRANCHES = 5
_MOST_EXAMPLES = 12


def chosen(
    examples: Sequence[Example], functions: Collection[str], in_suite: Collection[str]
) -> list[Example]:
    """Those for what the suite lacks first, each with just the set-up that it needs."""

    def for_functions(names: Iterable[str]) -> Iterator[Example]:
        return _interleaved(_varied([e for e in examples if name in e.reached]) for name in names)

    ranked = itertools.chain(
        for_functions(name for name in functions if name not in in_suite),
        itertools.islice(_for_new_branches(examples, in_suite), _FOR_BRANCHES),
        for_functions(name for name in functions if name in in_suite),
    )
    distinct: dict[str, Example] = {}
    for example in ranked:
        distinct.setdefault(example.sql, example)
    return [
        replace(example, setup=needed_setup(example.setup, example.sql))
        for example in itertools.islice(distinct.values(), _MOST_EXAMPLES)
    ]


def _interleaved(lists: Iterable[Iterable[Example]]) -> Iterator[Example]:
    return filter(None, itertools.chain(*itertools.zip_longest(*lists)))


def _varied(examples: Sequence[Example]) -> Iterator[Example]:
    """From each origin its first, which is the most specific, and then some from further on."""
    by_origin: dict[str, list[Example]] = defaultdict(list)
    for example in examples:
        by_origin[example.origin].append(example)
    spread = (own[:: -(-len(own) // _PER_FUNCTION)] for own in by_origin.values())
    return itertools.islice(_interleaved(spread), _PER_FUNCTION + 1)


def _for_new_branches(examples: Sequence[Example], in_suite: Collection[str]) -> Iterator[Example]:
    covered = set(in_suite)
    while best := max(examples, key=lambda each: len(each.reached - covered), default=None):
        if not (new := best.reached - covered):
            return
        covered |= new
        yield replace(best, reached=new)
