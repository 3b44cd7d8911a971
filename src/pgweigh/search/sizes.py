"""Mutations of the sizes that a case has of its own: of its series, loops and repetitions."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from pgweigh.model import Case
from pgweigh.search.mutation import OWN, ROWS, Mutation
from pgweigh.search.objects import plural_of_made
from pgweigh.search.text import COPY_END

_SIZE = re.compile(
    r"(?:generate_series\(\s*[01],\s*|\b[01]\s*\.\.\s*|repeat\((?:'[^']*'|\w+),\s*)"
    r"(\d+)(?=\s*(?:\)|loop))",
    re.IGNORECASE,
)
_MOST_SIZES = 4
_LEAST_SIZE = 3
_DISTINCTIVE = 30
"""Wherever a larger number comes again, it most likely means the same."""
_FEW = 10


def size_mutations(case: Case) -> Iterator[Mutation]:
    """First all sizes together, in proportion, and then each on its own."""
    sizes = sizes_in(case)
    ordered = sorted(sizes, reverse=True)
    singles = [[size] for size in ordered[:_MOST_SIZES]] * (len(ordered) > 1)
    for number, chosen in enumerate(filter(None, [ordered, *singles])):
        words = sizes[chosen[0]]
        ordinary = ROWS if words in ("rows", "iterations") else max(1000, chosen[0])
        make = partial(_scaled, case, chosen)
        yield Mutation(
            words, make, 4 * chosen[0], f"{OWN} {number}", ordinary, 1, 4 if number else 6
        )


def sizes_in(case: Case) -> dict[int, str]:
    """Each with the words for what it counts."""
    found = {}
    for text in (each for each in (*case.setup, case.sql) if COPY_END not in each):
        for match in _SIZE.finditer(text):
            if int(match[1]) >= _LEAST_SIZE:
                found[int(match[1])] = _what_it_counts(match[0].lower(), text.lower())
    for number, words in re.findall(r"\b(\d+) ([a-z]+(?: [a-z]+)??s)\b", case.title):
        found |= {int(number): words} if int(number) in found else {}
    return found


def _what_it_counts(phrase: str, statement: str) -> str:
    if phrase.startswith("repeat"):
        return "repetitions in a value"
    if "execute" in statement or "gexec" in statement or ".." in phrase:
        return plural_of_made(statement) or "iterations"
    if "string_agg(" in statement:
        return "items in a list"
    return "elements" if re.search(r"_agg\(|array\s*\(", statement) else "rows"


def _scaled(case: Case, sizes: Collection[int], size: int) -> Case:
    new = {old: max(min(old, size, _FEW), old * size // max(sizes)) for old in sizes}

    def scale(text: str) -> str:
        spots = {match.start(1) for match in _SIZE.finditer(text)}

        def changed(match: re.Match[str]) -> str:
            is_size = match.start() in spots or int(match[0]) > _DISTINCTIVE
            return str(new.get(int(match[0]), match[0]) if is_size else match[0])

        return text if COPY_END in text else re.sub(r"(?<!\w)\d{1,9}\b", changed, text)

    title = re.sub(r"\b\d{1,9}\b", lambda m: str(new.get(int(m[0]), m[0])), case.title)
    return replace(case, title=title, setup=tuple(map(scale, case.setup)), sql=scale(case.sql))
