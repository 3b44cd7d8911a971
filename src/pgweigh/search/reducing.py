"""Simpler forms of a case. A count must show which of them still do what the case does."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from pgweigh.cases.statements import is_query, names_in, needed_setup, subjects, words
from pgweigh.model import Case
from pgweigh.script.tokens import fold
from pgweigh.search.inlining import inlined
from pgweigh.search.mutation import Mutant
from pgweigh.search.sizes import size_mutations, sizes_in
from pgweigh.search.tables import all_tables, generated, makes_table
from pgweigh.search.text import (
    CLAUSE_ENDS,
    COPY_END,
    GSET,
    Place,
    items,
    repeatable,
    span_of,
    until,
    unwrapped,
)

_STAY = {"begin", "vacuum", "analyze"}
"""Without the last two, a case would be one that nobody should believe."""
_FEW_ROWS = 500
_WIDTH = 100
_MOST_PARTS = 4
_DEPTH = 4
"""Of objects that depend on each other."""


def standalone(case: Case, plans: Sequence[str]) -> Iterator[Mutant]:
    """A case out of a batch, the simplest form first, and as it was counted last."""
    again = repeatable(inlined(case, with_loops=False))
    bare = sliced(unwrapped(again) or again)
    used = {node.partition(" using ")[2].partition(" ")[0] for node in plans}
    is_read = is_query(bare.sql) and Place(bare).word(0) != "explain"
    idle = {n for n, each in enumerate(bare.setup) if is_read and _is_idle_index(each, used)}
    lean, looped = without(bare, idle), sliced(inlined(case, with_loops=True))
    yield shrunk(generated(sliced(_essential(lean))))
    yield shrunk(generated(lean))
    yield shrunk(looped)
    forms = [generated(bare), bare, sliced(again), looped, sliced(repeatable(case))]
    forms += [replace(sliced(case), once=True), repeatable(case), replace(case, once=True)]
    yield from map(Mutant.of, forms)


def shrunk(case: Case) -> Mutant:
    """Counts show as much in a little data, and far more mutants can then be tried."""
    if max(sizes_in(case), default=0) <= _FEW_ROWS:
        return Mutant.of(case)
    return Mutant.of(case).then(next(size_mutations(case)), _FEW_ROWS)


def _essential(case: Case) -> Case:
    """Without what was dropped again, and without what only refers to the statement's objects."""
    kept: list[str] = []
    needed, dropped = set(names_in(case.sql)), set[str]()
    for statement in reversed(case.setup):
        verb, about = (*words(statement), "")[0], subjects(statement)
        if verb == "drop":
            dropped.update(about)
        elif dropped.isdisjoint(about) and verb not in ("update", "delete", "merge", "truncate"):
            kept.append(statement)
    for _ in range(_DEPTH):
        is_part = {"partition", "index"}.intersection
        own = [
            each
            for each in kept
            if not (about := subjects(each))
            or not needed.isdisjoint(about if is_part(words(each)[:6]) else about[:1])
            or not _STAY.isdisjoint(words(each)[:1])
        ]
        needed.update(*(names_in(each) for each in own if _STAY.isdisjoint(words(each)[:1])))
    return replace(case, setup=tuple(reversed(own)))


def _is_idle_index(statement: str, used: Collection[str]) -> bool:
    start = words(statement)[:3]
    return start[:2] == ("create", "index") and start[2] not in ("on", *used)


def sliced(case: Case) -> Case:
    """With only the set-up that the statement seems to need."""
    setup = needed_setup(case.setup, case.sql)
    # Before any other statement, a RESET has nothing to undo.
    setup = tuple(itertools.dropwhile(lambda each: words(each)[:1] == ("reset",), setup))
    return _with_own_vacuums(_without_idle_variables(replace(case, setup=setup)))


def _without_idle_variables(case: Case) -> Case:
    used = set(re.findall(r":['\"]?(\w+)", " ".join([*case.setup, case.sql]).lower()))
    makers = (n for n, each in enumerate(case.setup) if each.endswith(GSET))
    return without(case, {n for n in makers if used.isdisjoint(names_in(case.setup[n]))})


def _with_own_vacuums(case: Case) -> Case:
    """A VACUUM of the whole database takes long, and one of a missing table fails."""
    setup, made = [], all_tables(case)
    for at, statement in enumerate(case.setup):
        found = re.fullmatch(r"(?i)(vacuum analyze|vacuum|analyze)\b([\w\s,]*);", statement)
        named = set(re.findall(r"\w+", found[2].lower())) if found else set()
        if not found or named & {"freeze", "full"}:
            setup.append(statement)
        elif tables := [name for name in made if made[name] < at and (name in named or not named)]:
            setup.append(f"{found[1].lower()} {', '.join(tables)};")
    return replace(case, setup=tuple(setup))


def shorter(case: Case, most: int) -> list[Case]:
    """Each without one stretch of the set-up."""
    loose = [n for n, each in enumerate(case.setup) if _may_go(each)]
    width = -(-len(loose) // most) or 1
    stretches = (loose[start : start + width] for start in range(0, len(loose), width))
    return [_with_own_vacuums(without(case, set(stretch))) for stretch in stretches]


def combined(case: Case, shortened: Sequence[Case]) -> Iterator[Case]:
    """Without what all of them lack, and without what each half of them lacks."""
    half = len(shortened) // 2
    for some in filter(lambda own: own[1:], (shortened, shortened[:half], shortened[half:])):
        needed = set(case.setup).intersection(*(each.setup for each in some))
        idle = (n for n, each in enumerate(case.setup) if each not in needed and _may_go(each))
        yield _with_own_vacuums(without(case, set(idle)))


def _may_go(statement: str) -> bool:
    return _STAY.isdisjoint(words(statement)[:1]) and not statement.endswith(GSET)


def simpler(case: Case) -> Iterator[Case]:
    """Each without one part of the statement, or without the columns that nothing names."""
    main = Place(case)
    for at in range(len(main.tokens)):
        rest = main.tokens[at + 1 :]
        if main.word(at) in ("where", "order"):
            yield main.replaced(span_of([main.tokens[at], *until(rest, CLAUSE_ENDS)]), "")
        elif main.word(at) == "select" and len(found := items(rest, {*CLAUSE_ENDS, "from"})) > 1:
            for item in found[:_MOST_PARTS]:
                yield main.replaced(span_of(found[0] + found[-1]), main.text[slice(*span_of(item))])
    for position in (n for n, each in enumerate(case.setup) if makes_table(each)):
        yield from _without_idle_columns(Place(case, position))


def _without_idle_columns(place: Place) -> Iterator[Case]:
    others = (s for n, s in enumerate(place.case.setup) if n != place.position)
    named = names_in(place.case.sql).union(*map(names_in, others))
    at = next((n for n in range(8) if place.word(n) in ("(", "select")), None)
    if at is None or not (found := items(place.tokens[at + 1 :], {")", "from"})):
        return
    name_at = 0 if place.word(at) == "(" else -1
    kept = [e for e in found if e[name_at].text.lower() in named or e[0].kind == "variable"]
    if len(kept := kept or found[:1]) < len(found):
        texts = (place.text[slice(*span_of(each))] for each in kept)
        yield place.replaced(span_of(found[0] + found[-1]), ", ".join(texts))


def without(case: Case, positions: frozenset[int] | set[int]) -> Case:
    return replace(case, setup=tuple(s for n, s in enumerate(case.setup) if n not in positions))


def length(case: Case) -> int:
    return sum(map(len, (*case.setup, case.sql)))


def tidied(case: Case) -> Case:
    """Each statement that fits on a line gets just one."""

    def folded(sql: str) -> str:
        is_plain = COPY_END not in sql and sql.count(";") < 2 and "\\" not in sql
        return fold(sql) if is_plain and len(fold(sql)) <= _WIDTH else sql

    case = _without_idle_variables(case)
    return replace(case, setup=tuple(map(folded, case.setup)), sql=folded(case.sql))
