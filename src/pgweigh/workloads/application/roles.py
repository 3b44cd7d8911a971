"""What each parameter of a statement stands for, as far as its text and the columns tell; pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pgweigh.logs.shapes import is_placeholder
from pgweigh.script.tokens import Token, solid_tokens, unquote

Use = Literal["equal", "array", "pattern", "above", "below", "stored"]


class Column(NamedTuple):
    table: str
    """As SQL must write it."""
    name: str
    form: str = "{}"
    """What of it a parameter is compared with, such as `lower({})`."""


@dataclass(frozen=True)
class Role:
    column: Column
    use: Use
    alias: str = ""


Tables = Mapping[str, tuple[str, Sequence[str]]]
"""By the name that a statement may use, with or without a schema: a table and its columns."""

_BOUNDARIES = {
    *("select", "from", "join", "on", "where", "having", "by", "limit", "offset", "as", ";"),
    *("case", "when", "then", "else", "end", "and", "or", "set", "values", "returning"),
}
_ARITHMETIC = frozenset("+-*/%|^#")
_UNITS = {"date_trunc": "'month'", "date_part": "'year'", "extract": "'year'"}
_FIXED = {"limit": "10", "first": "10", "next": "10", "offset": "0", "zone": "'UTC'"}
_FIXED |= {"escape": "'!'", "for": "1"}
_KEEPING = {"lower", "upper", "date"}
"""Functions whose result is a form of their argument."""
_OPENING = {"in", "any", "all", "some", "cast", "like", "ilike", "between", "and", *_KEEPING}
_TYPED = {"date", "timestamp", "timestamptz", "time"}
_SOME_DAY = "'2024-01-01 12:00'"


class Reading:
    """One statement's tokens, and the tables that it names."""

    def __init__(self, sql: str, tables: Tables) -> None:
        self._tokens = list(solid_tokens(sql))
        self._words = [*map(_word, self._tokens), ";", ";", ";"]  # -1 finds a boundary too
        self._aliases: dict[str, tuple[str, Sequence[str]]] = {}
        self._places: list[tuple[int, str]] = []
        for at, name in enumerate(self._words):
            qualified = self._words[at - 1] == "."
            before = self._words[at - 3 if qualified else at - 1]
            table = tables.get(f"{self._words[at - 2]}.{name}" if qualified else name)
            if table and before in ("from", "join", "update", "into", "using", "only", ",", "("):
                alias = self._words[at + 1 + (self._words[at + 1] == "as")]
                is_alias = alias[0].isalpha() and alias not in _BOUNDARIES
                self._aliases.setdefault(name, table)
                self._aliases[alias if is_alias else name] = table
                self._places.append((at, alias if is_alias else name))

    def placeholders(self) -> Iterator[tuple[int, int]]:
        """Where each is, and its number."""
        return ((at, int(t.text[1:])) for at, t in enumerate(self._tokens) if is_placeholder(t))

    def fixed_value(self, at: int) -> str | None:
        """Where the place alone says what will do."""
        words = self._words
        if words[at - 1] == "(" and words[at - 2] in _UNITS:
            return _UNITS[words[at - 2]]
        if words[at - 1] == "interval":
            return "'1 day'"
        if words[at - 1] == "from" and words[at + 1] == "for":
            return "1"
        if words[at - 1] in _TYPED or words[at - 4 : at] in (
            ["timestamp", with_, "time", "zone"] for with_ in ("with", "without")
        ):
            return None if self.role(at) else _SOME_DAY
        return _FIXED.get(words[at - 1])

    def role(self, at: int) -> Role | None:
        found = self._inserted(at) or self._in_row(at)
        return found or self._compared(at, -1) or self._compared(at, 1)

    def _in_row(self, at: int) -> Role | None:
        """As in `(a, b) > ($1, $2)`."""
        words, start = self._words, at
        while words[start - 1] == ",":
            start -= 2
        end = start - 2
        while words[end] in "<>=":
            end -= 1
        if end < 0 or words[start - 1] != "(" or words[end] != ")" or "(" not in words[:end]:
            return None
        opening = end - words[end::-1].index("(")
        columns = [place - 1 for place in range(opening, end + 1) if words[place] in ",)"]
        use, position = _use(words[end + 1 : start - 1], -1), (at - start) // 2
        found = use and max(1, position) < len(columns) and self._column(columns[position])
        return Role(found[0], use, found[1]) if use and found else None

    def _compared(self, at: int, step: int) -> Role | None:
        """The nearest column on one side, if a comparison lies between."""
        words, between = self._words, list[str]()
        place = at + step
        while 0 <= place < len(self._tokens):
            word = words[place]
            if words[place + 1] not in (".", "(") and (found := self._column(place)):
                use = _use(between, step)
                if use == "equal" and self._is_assignment(place):
                    use = "stored"
                start = place - 2 if words[place - 1] == "." else place
                column = found[0]
                if "any" in between if step > 0 else "array" in between and "any" not in between:
                    column = column._replace(form="({})[1]")
                elif words[start - 1] == "(" and words[start - 2] in _KEEPING:
                    column = column._replace(form=f"{words[start - 2]}({{}})")
                return use and Role(column, use, found[1])
            in_range = step < 0 and word == "and" and "between" in words[max(0, place - 5) : place]
            signed = word == "-" and place == at - 1 and words[place - 1] in "=<>(,"
            if (word in _BOUNDARIES and not in_range) or (word in _ARITHMETIC and not signed):
                return None
            is_argument = word == "(" and words[place - 1][0].isalpha()
            if word in ",)" if step > 0 else is_argument and words[place - 1] not in _OPENING:
                return None
            between.append(word)
            place += step
        return None

    def _is_assignment(self, at: int) -> bool:
        clauses = (word for word in reversed(self._words[:at]) if word in _BOUNDARIES)
        return next(clauses, "") == "set"

    def _column(self, at: int) -> tuple[Column, str] | None:
        name = self._words[at]
        if self._words[at - 1] == "::" or self._tokens[at].kind not in ("word", "quoted"):
            return None
        nearest = sorted(self._places, key=lambda place: (place[0] > at, abs(place[0] - at)))
        aliases = [alias for _, alias in nearest]
        if self._words[at - 1] == "." and self._words[at - 2] in self._aliases:
            aliases = [self._words[at - 2]]
        for alias in aliases:
            table, columns = self._aliases[alias]
            if name in columns:
                return Column(table, name), alias
        return None

    def _inserted(self, at: int) -> Role | None:
        words = self._words
        if words[0] != "insert" or "values" not in words[:at] or not self._places:
            return None
        start, depth, position = words.index("values"), 0, 0
        for word in words[start + 1 : at]:
            depth += (word in "([") - (word in ")]")
            position = 0 if not depth else position + (depth == 1 and word == ",")
            if not depth and word not in "),":
                return None
        table, columns = self._aliases[self._places[0][1]]
        named = [word for word in words[self._places[0][0] + 1 : start] if word in columns]
        if depth != 1 or position >= len(named or columns):
            return None
        return Role(Column(table, (named or columns)[position]), "stored")


def _word(token: Token) -> str:
    return (unquote(token.text) or "?") if token.text[0] == '"' else token.text.lower()


def _use(between: Sequence[str], step: int) -> Use | None:
    """`between` are the words between a parameter and its column."""
    operator = "".join(word for word in between if word in "<>=!~@&?")
    if {"like", "ilike"} & set(between) or "~" in operator:
        return "pattern"
    if "between" in between:
        return ("below" if "and" in between else "above") if step < 0 else "equal"
    if {"any", "all"} & set(between) and "array" not in between and step < 0:
        return "array"
    if "in" in between or (set(operator) <= set("<>=!") and {"<", ">"} <= set(operator)):
        return "equal"
    if "," in between:
        return None
    if set(operator) <= set("<>=") and set(operator) & set("<>"):
        return "above" if (">" in operator) == (step < 0) else "below"
    return "equal" if operator else None
