"""Mutations of a case's statement: longer, deeper, repeated, or with other values."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from pgweigh.cases.statements import is_query, words
from pgweigh.model import Case
from pgweigh.script.tokens import Token, solid_tokens
from pgweigh.search.mutation import Mutation, always
from pgweigh.search.text import (
    CLAUSE_ENDS,
    Span,
    end_of,
    items,
    main_of,
    numbered,
    spliced,
    until,
    with_data,
    with_main,
)

_INPUT = "create table input as select"
_MOST_PLACES = 3
_LONGEST_SQL = 5000
_BEFORE_A_VALUE = {"select", "like", "ilike", "in", "from", "for", "to", "and", "or", "between"}
_BEFORE_A_VALUE |= {"when", "then", "else", "variadic", "zone", "escape", "distinct"}
_TYPE_WORDS = {"precision", "varying", "with", "without", "time", "zone"}


def statement_mutations(case: Case) -> Iterator[Mutation]:
    return (replace(each, multiplies=bool(each.size)) for each in _mutations(case))


def _mutations(case: Case) -> Iterator[Mutation]:
    main = main_of(case)
    if not main or len(main) > _LONGEST_SQL or "\n\\." in case.sql:
        return
    tokens = list(solid_tokens(main))
    yield from _repetitions(case, main, tokens)
    yield from _lists(case, main, tokens)
    yield from _values(main, partial(with_main, case))
    for number, statement in enumerate(case.setup):
        if statement.startswith(_INPUT):
            yield from _values(statement, partial(_with_setup, case, number))
    yield from _computed_keys(case, main, tokens)


def _computed_keys(case: Case, main: str, tokens: list[Token]) -> Iterator[Mutation]:
    """The columns on one side of each `=` become expressions that allocate memory."""
    signs = [n for n, token in enumerate(tokens) if token.text == "="]
    sides = [n - 1 for n in signs], [n + (3 if _text(tokens, n + 2) == "." else 1) for n in signs]
    for side, suffix in itertools.product((0, 1), ("::text::int", "::text::varchar(999)")):
        text = main
        for token in (tokens[n] for n in reversed(sides[side]) if 0 < n < len(tokens)):
            text = spliced(text, (end_of(token),) * 2, suffix * (token.kind == "word"))
        made = always(with_main(case, text))
        yield Mutation("an expression as the key", made, 0, f"{side}{suffix}")


def _with_setup(case: Case, number: int, statement: str) -> Case:
    return replace(case, setup=(*case.setup[:number], statement, *case.setup[number + 1 :]))


def _repetitions(case: Case, main: str, tokens: list[Token]) -> Iterator[Mutation]:
    reads, own = is_query(f"{main};"), words(main)
    if own[0] == "explain":
        inner = next((t.start for t in tokens[1:] if t.text.lower() in ("select", "with")), 0)
        if inner:
            yield Mutation("the query executed", always(with_main(case, main[inner:])))
    elif reads and own[0] != "show":
        if own[0] == "select" and {"from", "union"}.isdisjoint(own):
            yield from _for_many_rows(case, main, tokens)
        else:
            yield Mutation("EXPLAIN", always(with_main(case, f"explain {main}")))
            again = (
                "select count(q) from generate_series(1, {}) g,\n"
                "  lateral (select * from ({}) q offset g - g) q"
            )
            yield Mutation("rescans", lambda n: with_main(case, again.format(n, main)), 200)
            yield Mutation(
                "arms of a UNION ALL",
                lambda n: with_main(case, "\nunion all ".join([f"({main})"] * n)),
                40,
            )
            yield Mutation(
                "nested subqueries",
                lambda n: with_main(case, f"{'select * from (' * n}{main}{') q' * n}"),
                40,
            )
    if "$q$" not in main and own[0] not in ("create", "drop", "vacuum"):
        loop = "do $do$ begin for i in 1..{} loop\n  execute $q${}$q$;\nend loop; end $do$"
        yield Mutation(
            "executions in one transaction", lambda n: with_main(case, loop.format(n, main)), 100
        )


def _for_many_rows(case: Case, main: str, tokens: list[Token]) -> Iterator[Mutation]:
    """Constants would be folded, so they come from a table, or else are a plan's parameters."""
    spans = list(_constants(tokens))
    values = [main[slice(*span)] for span in spans]

    def expressions(name: str) -> str:
        text = main
        for number, span in reversed(list(enumerate(spans, 1))):
            text = spliced(text, span, f"{name}{number}")
        return text[len("select") :].strip()

    def from_table(rows: int) -> Case:
        columns = ", ".join(f"{value} as a{n}" for n, value in enumerate(values, 1))
        query = f"select count(q) from (select {expressions('a')} from input) q"
        return with_data(
            with_main(case, query), f"{_INPUT} {columns} from generate_series(1, {rows});"
        )

    def from_parameters(rows: int) -> Case:
        inner = f"select {expressions('$')} from generate_series(1, {rows}) offset 0"
        query = f"select count(q) from ({inner}) q"
        setup = ("set plan_cache_mode = force_generic_plan;", f"prepare q as {query};")
        return with_main(
            replace(case, setup=(*case.setup, *setup)), f"execute q({', '.join(values)})"
        )

    yield Mutation("rows", from_table, 3000, "table")
    if any(value.endswith("'") for value in values) and "$" not in main:
        yield Mutation("rows", from_parameters, 3000, "parameters")


def _constants(tokens: Sequence[Token]) -> Iterator[Span]:
    """Each with its type, be that written before it or after."""
    at = 0
    while at < len(tokens):
        token, last = tokens[at], _end_of_cast(tokens, at)
        if token.text[0].isdigit() or (token.kind == "quoted" and token.text[0] != '"'):
            last = _end_of_cast(tokens, at + 1) if _text(tokens, at + 1) == "::" else at
            is_typed = token.kind == "quoted" and tokens[at - 1].kind == "word"
            is_typed = is_typed and _text(tokens, at - 1) not in _BEFORE_A_VALUE
            yield tokens[at - is_typed].start, end_of(tokens[last])
        at = last + 1


def _text(tokens: Sequence[Token], at: int) -> str:
    return tokens[at].text.lower() if at < len(tokens) else ""


def _end_of_cast(tokens: Sequence[Token], at: int) -> int:
    """The position of the type's last token, or `at` itself if no cast begins there."""
    if _text(tokens, at) != "::":
        return at
    at += 1
    while (following := _text(tokens, at + 1)) in {*_TYPE_WORDS, "[", "]", "("}:
        at += len(until(tokens[at + 2 :], {")"})) + 2 if following == "(" else 1
    return min(at, len(tokens) - 1)


def _lists(case: Case, main: str, tokens: list[Token]) -> Iterator[Mutation]:
    def longer(span: Span, joint: str, count: int) -> Case:
        item = main[slice(*span)]
        item = item if joint == ", " else f"({item})"
        return with_main(case, spliced(main, span, joint.join([item, *numbered(item, count - 1)])))

    found: dict[str, int] = {}
    for n, token in enumerate(tokens):
        word, earlier = token.text.lower(), tokens[n - 1].text.lower()
        if word == "where" and (clause := until(tokens[n + 1 :], CLAUSE_ENDS)):
            span = clause[0].start, end_of(clause[-1])
            lists = [("conditions joined by OR", span, " or "), ("conditions", span, " and ")]
        elif word in ("select", "by", "values", "(", "[") and (
            spans := items(tokens[n + 1 :], CLAUSE_ENDS | {"from", "]"})
        ):
            names = {"select": "columns", "by": "keys", "values": "rows of VALUES", "[": "elements"}
            name = names.get(word, "values in a list" if earlier == "in" else "arguments")
            is_list = word != "(" or len(spans) > 1 or earlier == "in"
            lists = [(name, spans[-1], ", ")] if is_list else []
        else:
            continue
        for name, span, joint in lists:
            found[name] = found.get(name, 0) + 1
            if found[name] < _MOST_PLACES:
                size = 90 if name == "arguments" else 200
                yield Mutation(name, partial(longer, span, joint), size, str(found[name]))


def _values(text: str, rebuilt: Callable[[str], Case]) -> Iterator[Mutation]:
    strings = [t for t in solid_tokens(text) if t.text[0] == "'" and 2 < len(t.text) < 200]
    strings = strings[:_MOST_PLACES]

    def longer(chosen: Sequence[Token], way: int, apart: int, count: int) -> Case:
        grown = text
        for number, token in reversed(list(enumerate(chosen))):
            source = chosen[number * bool(apart)].text[1:-1]
            value = _longer_value(source, way, count, 1 + apart * number * count)
            grown = spliced(grown, (token.start, end_of(token)), value)
        return rebuilt(grown)

    for number, token in enumerate(strings):
        for way in range(2 if token.text[1] not in "[{(" else 1):
            yield Mutation(
                "times as long a value", partial(longer, [token], way, 0), 200, f"{number} {way}"
            )
        empty = spliced(text, (token.start, end_of(token)), "''")
        yield Mutation("an empty value", always(rebuilt(empty)), 0, str(number))
    # A search may end at the first match, and a comparison at the first difference.
    for way in range(2) if len(strings) > 1 else ():
        yield Mutation(
            "times as long values that differ", partial(longer, strings[:2], way, 1), 200, str(way)
        )
        yield Mutation(
            "times as long, equal values", partial(longer, strings[:2], way, 0), 200, str(way)
        )


def _longer_value(value: str, way: int, count: int, first: int) -> str:
    """A guess at a larger value of the same type, as a literal. The server refuses wrong ones."""
    if re.fullmatch(r"[\d.]+", value):
        return f"'{value.replace('.', '') * count}'"
    bracketed = re.fullmatch(r"([\[{(])(.+)([\]})])", value, re.DOTALL)
    opening, item, closing = bracketed.groups() if bracketed else ("", value, "")
    if not bracketed and not way:
        return f"'{value * count}'"
    copies = (each[:-1] for each in numbered(f"{item}'", count, first * 10))
    joint = (
        " " if " " in item and "," not in item else "." if "." in item and not bracketed else ","
    )
    return f"'{opening}{joint.join(copies)}{closing}'"
