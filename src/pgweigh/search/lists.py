"""Mutations that make a list in a statement longer, or an expression deeper."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from pgweigh.model import Case
from pgweigh.script.tokens import Token
from pgweigh.search.mutation import RARE, Mutation
from pgweigh.search.text import (
    CLAUSE_ENDS,
    NUMBER,
    Place,
    Span,
    end_of,
    items,
    joined,
    literal,
    numbered,
    series,
    span_of,
    spliced,
    until,
)

FIRST_LENGTH = 24
"""Times four, it stays under PostgreSQL's limits for index columns, arguments and columns."""
_MOST_PLACES = 2
_JOINS = {"join", "left", "right", "full", "inner", "cross", "natural", "where", *CLAUSE_ENDS}
_LIST_ENDS = {*CLAUSE_ENDS, "from", "]", "where", "rows", "range", "groups", "on"}
_ORDINARY = {"arguments": 10, "keys": 10, "joins": 15, "WITH queries": 20, "columns": 300}
_ORDINARY |= dict.fromkeys(("elements", "values in a list", "rows of VALUES"), 10_000)
NOT_FUNCTIONS = {"in", "values", "over", "filter", "any", "all", "exists", "as", "on", "using"}
NOT_FUNCTIONS |= {"from", "join", "where", "and", "or", "select", "by", "lateral", "explain"}
NOT_FUNCTIONS |= {"count", "sum", "avg", "min", "max", "generate_series"}
NOT_FUNCTIONS |= {"sets", "set", "conflict", "row", "array", "not", "cast", "union", "then", "else"}


class _List(NamedTuple):
    words: str
    after: int
    template: str
    joint: str = ", "
    number: str = "g"


def list_mutations(place: Place) -> Iterator[Mutation]:
    def longer(found: _List, count: int) -> Case:
        value = joined(found.template, found.joint, found.number)
        more = f"{found.joint}:{place.variable()} ".removesuffix(" " * (found.after == end))
        return place.replaced((found.after,) * 2, more, value, source=series(count))

    end, seen = len(place.text), Counter[tuple[str, str]]()
    for found in dict.fromkeys(e for at in range(len(place.tokens)) for e in _lists_at(place, at)):
        seen[found.words, found.number] += 1
        if (number := seen[found.words, found.number]) <= _MOST_PLACES:
            yield Mutation(
                found.words,
                partial(longer, found),
                FIRST_LENGTH,
                f"{place.label} {number} {found.number}",
                _ORDINARY.get(found.words, 100),
                promise=(1 if found.words == "arguments" else 2) / number,
            )
    yield from _nestings(place)


def _lists_at(place: Place, at: int) -> Iterator[_List]:
    word, rest = place.word(at), place.tokens[at + 1 :]

    def text(tokens: list[Token]) -> str:
        return place.text[slice(*span_of(tokens))]

    if word in ("where", "having", "on") and (clause := until(rest, {*_JOINS, ",", "when", "do"})):
        if word != "on" or any(token.text in "=<>" for token in clause):
            condition = f"({numbered(text(clause))})"
            yield _List("conditions joined by OR", end_of(clause[-1]), condition, " or ")
            yield _List("conditions", end_of(clause[-1]), condition, " and ")
    elif word == "when" and (arm := until(rest, {"when", "else", "end", ")"})):
        yield _List("arms of a CASE", end_of(arm[-1]), f"when {numbered(text(arm))}", " ")
    elif word == "join" and (join := until(rest, {*_JOINS, ","})):
        yield from _joins(place, at, join)
    elif word == "with" and (queries := items(rest, {"select", "insert", "update", "delete"})):
        query = [token for token in queries[-1] if token.text.lower() != "recursive"]
        if query[1:] and query[-1].text == ")":
            template = f"{query[0].text}{NUMBER} {text(query[1:])}"
            yield _List("WITH queries", end_of(query[-1]), template)
    elif word in ("select", "by", "values", "returning", "(", "[") and (
        found := items(rest, _LIST_ENDS)
    ):
        name = _name_of_list(place, at, len(found))
        last, after = found[-1], end_of(found[-1][-1])
        if name == "columns" and word == "(":
            kinds = (each[1].text for each in found if len(each) > 1)
            yield _List(name, after, f"more{NUMBER} {next(kinds, 'int')}")
        elif name == "columns":
            plain = until(last, {"as"}) or last
            alias = f" as more{NUMBER}" * (plain[-1].text != "*")
            yield _List(name, after, numbered(text(plain)) + alias)
            yield _List(name, after, f"{NUMBER} as more{NUMBER}")
        elif name:
            yield _List(name, after, template := numbered(text(last)))
            if name == "keys" and last[-1].text.lower() not in ("desc", "asc", "first", "last"):
                yield _List(name, after, f"({text(last)})::text || {NUMBER}")
            elif NUMBER in template and _ORDINARY.get(name, 0) > FIRST_LENGTH:
                yield _List(name, after, template, number="100000 - g")


def _name_of_list(place: Place, at: int, length: int) -> str:
    names = {"select": "columns", "returning": "columns", "by": "keys", "[": "elements"}
    names["values"] = "rows of VALUES" * (place.word(at + 1) == "(")
    if name := names.get(place.word(at)):
        return name
    if place.word(at + 1) in ("select", "values", "with") or place.word(at - 1) == "explain":
        return ""
    if place.word(0) == "create" and place.word(at - 2) in ("table", "exists"):
        return "columns"
    if "index" in (place.word(1), place.word(2)) and place.word(at - 2) in ("on", "using"):
        return "keys"
    if place.word(at - 1) in ("in", "enum", "sets"):
        return "values in a list"
    is_fixed = place.word(at - 1) == "generate_series" or place.word(at - 2) == "into"
    return "arguments" if length > 1 and not is_fixed else ""


def _joins(place: Place, at: int, join: list[Token]) -> Iterator[_List]:
    """Further copies of a joined item, each under a name of its own."""
    item = until(join, {"on", "using"})
    if not item or item[-1].kind != "word":
        return
    name, text = item[-1].text, place.text
    for token in reversed(join):
        if token is item[-1] and len(item) == 1:
            text = spliced(text, (end_of(token),) * 2, f" {name}{NUMBER}")
        elif token.text == name and token.start >= item[-1].start:
            text = spliced(text, (end_of(token),) * 2, NUMBER)
    copy = text[join[0].start : end_of(join[-1]) + len(text) - len(place.text)]
    kind = "left " * (not {"left", "outer"}.isdisjoint([place.word(at - 1)]))
    yield _List("joins", end_of(join[-1]), f"{kind}join {copy}", " ")


def _nestings(place: Place) -> Iterator[Mutation]:
    """A function is applied to its own result, again and again."""

    def deeper(call: Span, argument: Span, count: int) -> Case:
        before, after = place.text[call[0] : argument[0]], place.text[argument[1] : call[1]]
        inner = f" :{place.variable()} {place.text[slice(*argument)]} :{place.variable(1)} "
        values = (f"repeat({literal(each)}, {count})" for each in (before, after))
        return place.replaced(argument, inner, *values)

    calls = (
        at
        for at, token in enumerate(place.tokens)
        if token.kind == "word" and place.word(at + 1) == "("
        if place.word(at) not in NOT_FUNCTIONS and place.word(0) != "create"
    )
    for _, at in zip(range(_MOST_PLACES), calls, strict=False):
        inside = until(place.tokens[at + 2 :], {")"})
        if (first := until(inside, {","})) and place.word(last := at + 2 + len(inside)):
            call = place.tokens[at].start, end_of(place.tokens[last])
            make = partial(deeper, call, span_of(first))
            yield Mutation("nested calls", make, FIRST_LENGTH, f"{place.label}{at}", 10, RARE, 0.5)
