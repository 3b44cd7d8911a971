"""What a query promises about the order and the choice of its rows."""

from __future__ import annotations

import itertools

from pgweigh.script.tokens import solid_tokens

_CHOOSING = {"LIMIT", "OFFSET", "FETCH", "STRING_AGG", "ARRAY_AGG", "JSON_AGG", "JSONB_AGG"}


def is_ordered(query: str) -> bool:
    """Whether it has an ORDER BY of its own, and not only in a subquery, window or aggregate."""
    words = _words(query)
    while words[:1] == ["("] and _outside_parentheses(words) in ([], [";"]):
        words = words[1:]
        del words[-1 - words[::-1].index(")") :]
    return ("ORDER", "BY") in itertools.pairwise(_outside_parentheses(words))


def leaves_choice(query: str) -> bool:
    """Whether its values depend on an order that it nowhere asks for."""
    words = _words(query)
    pairs = set(itertools.pairwise(words))
    chooses = ("DISTINCT", "ON") in pairs or not _CHOOSING.isdisjoint(words)
    return chooses and ("ORDER", "BY") not in pairs


def _words(query: str) -> list[str]:
    return [token.text.upper() for token in solid_tokens(query)]


def _outside_parentheses(words: list[str]) -> list[str]:
    depth, outside = 0, []
    for word in words:
        depth += word == "("
        if not depth:
            outside.append(word)
        depth -= word == ")"
    return outside if not depth else words
