"""What statements have in common when they differ only in their values."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence

from pgweigh.script.tokens import Token, fold, solid_tokens, tokens

PLANNED = frozenset(["SELECT", "WITH", "VALUES", "TABLE", "INSERT", "UPDATE", "DELETE", "MERGE"])
MEASURED = PLANNED | {"CALL"}
SQUASHED_LIST = "/*, ... */"
"""From 18, pg_stat_statements writes this for all but the first value of a list."""
_VALUE = "\0"
_ITEM = rf"{_VALUE}(?: :: \w+)?"
_LIST = re.compile(rf"(\bin \(|\barray \[) ({_ITEM})(?: , {_ITEM})* (?=[])])")
_ROWS = re.compile(r"(\((?:[^()]|\([^()]*\))*\))(?: , \1)+")
_ENDS_ORDERING = {"limit", "offset", "fetch", "having", "for", "union", "rows", "range", ")"}
_PREPARE = re.compile(
    r'\s*prepare\s+(?:\w+|"[^"]+")\s*(?:\((?:[^()]|\([^()]*\))*\))?\s*as\b\s*', re.IGNORECASE
)


def is_placeholder(token: Token) -> bool:
    return token.text[0] == "$" and token.text[1:].isdecimal()


def _is_value(token: Token) -> bool:
    if token.kind == "other":
        return token.text[0].isdigit() or is_placeholder(token)
    return token.kind in ("dollar", "unclosed") or (token.kind == "quoted" and token.text[0] != '"')


def _without_values(found: Sequence[Token]) -> Iterator[tuple[Token, bool]]:
    """Each token, and whether it is a value. The 2 of `ORDER BY 2` is none, nor of `char(2)`."""
    ordering, words = False, ["", "", "", *(token.text.lower() for token in found)]
    for at, token in enumerate(found):
        before = words[at + 2]
        ordering = before == "by" or (ordering and before not in _ENDS_ORDERING)
        position = ordering and before in ("by", ",") and token.text.isdigit()
        length = before == "(" and words[at] == "::" and token.text.isdigit()
        yield token, _is_value(token) and not position and not length


def command_of(sql: str) -> str:
    first = next((token for token in solid_tokens(sql) if token.text != "("), None)
    return first.text.upper() if first and first.kind == "word" else ""


def key_of(sql: str) -> str:
    """Equal for statements that differ in values, lengths of lists, case, spaces and comments."""
    words = [
        _VALUE if is_value else token.text if token.kind == "quoted" else token.text.lower()
        for token, is_value in _without_values(list(solid_tokens(sql)))
    ]
    text = re.sub(rf"(?<=[=<>(,] )- (?={_VALUE})", "", " ".join(words))
    return _ROWS.sub(r"\1", _LIST.sub(r"\1 \2 ", text))


def parameterized(sql: str) -> tuple[str, dict[int, str]]:
    """On one line, with a parameter for each value as in pg_stat_statements; and those values."""
    sql = fold(sql.replace(f" {SQUASHED_LIST}", ", ..."))
    found = list(solid_tokens(sql))
    last = max((int(token.text[1:]) for token in found if is_placeholder(token)), default=0)
    values = (t for t, is_value in _without_values(found) if is_value and not is_placeholder(t))
    numbers = {token: number for number, token in enumerate(values, last + 1)}
    parts = (
        f"${numbers[t]}" if t in numbers else t.text for t in tokens(sql) if t.kind != "comment"
    )
    return "".join(parts).strip(), {number: token.text for token, number in numbers.items()}


def split(sql: str) -> list[str]:
    """The statements that a client sent at once."""
    ends = [token.start for token in solid_tokens(sql) if token.text == ";"]
    parts = (sql[a + 1 : b] for a, b in itertools.pairwise([-1, *ends, len(sql)]))
    return [part for part in parts if any(solid_tokens(part))]


def prepared_body(sql: str) -> str:
    """Executions are shown with the text of their PREPARE."""
    return sql[found.end() :] if (found := _PREPARE.match(sql)) else sql
