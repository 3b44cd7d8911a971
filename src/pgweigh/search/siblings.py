"""Mutations that put another word of the same kind in a statement."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pgweigh.search.mutation import Mutation, always
from pgweigh.search.text import Place, end_of, spliced

_TRUTHS = ("null", "true", "false", "unknown", "distinct from null")
_RANKS = ("row_number()", "rank()", "dense_rank()", "percent_rank()", "cume_dist()", "ntile(9)")
_KINDS = (
    tuple(f"is {negation}{truth}" for truth in _TRUTHS for negation in ("", "not ")),
    ("=", "<", ">=", "<>", "is not distinct from"),
    ("left join", "right join", "full join", "inner join", "join"),
    ("union all", "union", "intersect", "except", "except all"),
    ("not in", "in", "= any", "<> all"),
    ("not exists", "exists"),
    ("and", "or"),
    ("like", "ilike", "~", "~*", "similar to"),
    (*_RANKS, "count(*)"),
    ("count", "sum", "avg", "min", "max", "array_agg", "json_agg", "stddev"),
    ("rows", "range", "groups"),
    ("as materialized", "as not materialized"),
    ("asc", "desc"),
    tuple(f"using {name}" for name in ("btree", "hash", "gin", "gist", "spgist", "brin")),
    tuple(f":: {name}" for name in ("int", "bigint", "numeric", "float8", "text")),
    ("json", "jsonb"),
)
_MOST_PLACES = 2


def sibling_mutations(place: Place) -> Iterator[Mutation]:
    text = place.text.lower()
    starts = {token.start for token in place.tokens}
    for kind in _KINDS:
        choices = sorted(kind, key=len, reverse=True)
        pattern = "|".join(re.escape(each).replace("\\ ", r"\s*") for each in choices)
        matches = re.finditer(rf"(?:{pattern})(?<![a-z](?=\w))(?<![<>=~](?=[<>=~]))", text)
        found = [m for m in matches if m.start() in starts and text[m.start() - 1] not in "<>!~@"]
        for number, match in enumerate(found[:_MOST_PLACES]):
            old = " ".join(match[0].split())
            for other in (each for each in kind if each.replace(" ", "") != old.replace(" ", "")):
                made = always(place.replaced(match.span(), f" {other} "))
                words = f"{other.upper()} in place of {old.upper()}"
                yield Mutation(words, made, 0, f"{place.label}{number}", promise=0.5)
    if place.position is None:
        yield from _computed_keys(place)


def _computed_keys(place: Place) -> Iterator[Mutation]:
    """The columns on one side of each `=` become expressions that allocate memory."""
    signs = [n for n, token in enumerate(place.tokens) if token.text == "="]
    sides = [n - 1 for n in signs], [n + (3 if place.word(n + 2) == "." else 1) for n in signs]
    for side, positions in enumerate(sides):
        names = [place.tokens[n] for n in reversed(positions) if place.word(n).isidentifier()]
        for suffix in ("::text::int", "::text::varchar(999)") if names else ():
            text = place.text
            for token in names:
                text = spliced(text, (end_of(token),) * 2, suffix)
            made = always(place.rewritten(text))
            yield Mutation("an expression as the key", made, 0, f"{side}{suffix}")
