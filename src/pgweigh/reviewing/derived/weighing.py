"""Turns a statement that merely touches some code into steps that spend their time there; pure."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pgweigh.reviewing.slicing import subjects

COUNT = "\0"
"""Stands in a draft for the number of rows or passes, which a trial settles."""
_LITERAL = re.compile(r"(?<![\w&'])'((?:[^']|'')*)'")
_ARGUMENT = re.compile(rf"{_LITERAL.pattern}|(?<![\w.$])(\d+(\.\d+)?)(?![\w.])")
_ONLY_EXPRESSIONS = re.compile(r"\s*select\s+(?!.*\b(?:from|union|into)\b)(.*)", re.I | re.DOTALL)
_READS = re.compile(
    r"\s*(?:select|values|table|explain)\b(?!.*\b(?:into|for update)\b)", re.I | re.S
)
_GROWTH = 300
_MORE_ROWS = 200


@dataclass(frozen=True)
class Example:
    """A statement, without its semicolon, that executes changed code."""

    origin: str
    setup: tuple[str, ...]
    sql: str
    reached: frozenset[str]
    name: str


@dataclass(frozen=True)
class Draft:
    example: Example
    shape: str
    """Of drafts with one shape, only the first that works is needed."""
    setup: tuple[str, ...]
    template: str


def drafts(example: Example) -> Iterator[Draft]:
    """Many real regressions show only in something large, so one thing at a time is grown."""
    shapes = [("", example.setup, example.sql)]
    shapes += [(shape, example.setup, sql) for shape, sql in _grown_literals(example.sql)]
    if more := _more_rows(example):
        shapes.append(("many rows", (*example.setup, *more), example.sql))
    for shape, setup, sql in shapes:
        for template in filter(None, (_for_many_rows(sql), _in_a_loop(sql))):
            yield Draft(example, shape, setup, template)


def _for_many_rows(sql: str) -> str | None:
    """Parameters of a generic plan keep the expressions from being folded to constants."""
    if not (found := _ONLY_EXPRESSIONS.fullmatch(sql)) or "$" in sql:
        return None
    arguments: list[str] = []

    def parameter(argument: re.Match[str]) -> str:
        if argument[2] and re.search(
            r"(?:::|\bas\s)[\w ]+\([\d, ]*$", found[1][: argument.start()], re.I
        ):
            return argument[0]  # a type's modifier
        arguments.append(argument[0])
        cast = "::numeric" if argument[3] else "::int" if argument[2] else ""
        return f"${len(arguments)}{cast}"

    expressions = _ARGUMENT.sub(parameter, found[1])
    values = f"({', '.join(arguments)})" if arguments else ""
    return (
        "begin;\nset local plan_cache_mode = force_generic_plan;\n"
        f"prepare step as select count(s) from (select {expressions}\n"
        f"  from generate_series(1, {COUNT}) offset 0) s;\n"
        f"execute step{values};\nrollback;\ndeallocate step;"
    )


def _in_a_loop(sql: str) -> str:
    body = f"execute $statement${sql}$statement$;"
    if not _READS.match(sql):
        undo = "raise sqlstate 'PW000';\n  exception when sqlstate 'PW000' then null;"
        body = f"begin\n    {body}\n    {undo}\n  end;"
    return f"do $loop$ begin for i in 1..{COUNT} loop\n  {body}\nend loop; end $loop$;"


def _grown_literals(sql: str) -> Iterator[tuple[str, str]]:
    literals = [found for found in _LITERAL.finditer(sql) if 0 < len(found[1]) < 200][:2]
    for number, found in enumerate(literals, 1):
        for text in _grown(found[1]):
            longer = f"{sql[: found.start(1)]}{text}{sql[found.end(1) :]}"
            yield f"long value {number}", longer
    if len(literals) == 2:
        one, two = literals
        start, middle, end = sql[: one.start(1)], sql[one.end(1) : two.start(1)], sql[two.end(1) :]
        # A search may end at the first match, and a comparison at the first difference.
        for first, other in zip(_grown(one[1]), _grown(two[1], 10 * _GROWTH), strict=False):
            yield "long values that differ", f"{start}{first}{middle}{other}{end}"
            yield "equal long values", f"{start}{first}{middle}{first}{end}"


def _grown(text: str, first_number: int = 10) -> list[str]:
    """Guesses at a larger value of the same type; the server refuses the wrong ones."""
    if re.fullmatch(r"[\d.]+", text):
        return [text.replace(".", "") * (_GROWTH // len(text))]
    bracketed = re.fullmatch(r"([\[{(])(.+)([\]})])", text, re.DOTALL)
    opening, item, closing = bracketed.groups() if bracketed else ("", text, "")
    # Numbered, since many types drop duplicates.
    numbers = itertools.count(first_number)
    place = r"(?<![\d.])\d+|(?<=[a-z])(?<!null)(?<!true)(?<!false)\b"
    items = [re.sub(place, lambda _: str(next(numbers)), item) for _ in range(_GROWTH)]
    guesses = [opening + separator.join(items) + closing for separator in (",", " ", ".", " & ")]
    return [*guesses[: 1 if bracketed else None], text * _GROWTH]


def _more_rows(example: Example) -> list[str]:
    filled = (s for s in example.setup if re.match(r"insert|copy", s, re.I) and len(s) < 20_000)
    tables = {name for s in filled for name in subjects(s)} & set(
        re.findall(r"\w+", example.sql.lower())
    )
    if len(tables) != 1:
        return []
    (table,) = tables
    copies = f"select t.* from {table} t, generate_series(1, {_MORE_ROWS})"
    return [f"insert into {table} {copies};", f"analyze {table};"]
