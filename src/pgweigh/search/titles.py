"""Words for a test's statement that is too long to be its own title."""

from __future__ import annotations

from dataclasses import replace

from pgweigh.model import Case
from pgweigh.search.lists import NOT_FUNCTIONS
from pgweigh.search.tables import all_tables
from pgweigh.search.text import Place

_PHRASES = {
    "grouping sets": "GROUPING SETS",
    "with recursive": "WITH RECURSIVE",
    "on conflict": "ON CONFLICT",
    " lateral ": "LATERAL",
    " left join ": "a left join",
    " join ": "a join",
    " union ": "UNION",
    "group by": "GROUP BY",
    "order by": "ORDER BY",
}
_BEFORE_A_NAME = {"into", "table", "on", "as", "using", "copy", "view", "::", ")", "analyze"}
_MOST_FEATURES = 2


def with_whole_title(case: Case) -> Case:
    """Such as `SELECT on orders using ntile() and a join`."""
    main = Place(case)
    if not (case.title.endswith("...") and main.text):
        return case
    own = [main.word(at) for at in range(len(main.tokens))]
    calls = [
        f"{word}()"
        for at, word in enumerate(own)
        if word.isidentifier() and main.word(at + 1) == "(" and at
        if word not in NOT_FUNCTIONS and main.word(at - 1) not in _BEFORE_A_NAME
    ]
    phrases = [words for phrase, words in _PHRASES.items() if phrase in " ".join(own)]
    features = [*dict.fromkeys(calls), *phrases[:1]][:_MOST_FEATURES]
    verb = {"do": "a DO block", "with": "a WITH query", "(": "SELECT"}.get(own[0])
    start = [word for word in own if word not in ("or", "replace", "temp", "temporary", "unique")]
    verb = verb or " ".join(start[: 1 + (own[0] in ("create", "alter", "drop"))]).upper()
    tables = [*filter(all_tables(case).__contains__, own)]
    place = "".join(f" on {table}" for table in tables[:1])
    return replace(case, title=verb + place + f" using {' and '.join(features)}" * bool(features))
