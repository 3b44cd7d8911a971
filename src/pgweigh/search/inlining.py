"""Plain SQL in place of the calls of the suite's helpers, so that it can be mutated and read."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from pgweigh.cases.suite import suite_helpers
from pgweigh.model import Case
from pgweigh.script.tokens import Token, fold, solid_tokens
from pgweigh.search.text import (
    Place,
    Span,
    end_of,
    items,
    literal,
    loop,
    span_of,
    spliced,
    statements_in,
    unquoted,
    until,
)

_DEFINITION = re.compile(r"create \w+ (\w+)\((.*?)\).*?\$\$(.*)\$\$;", re.DOTALL)
_LOOP = re.compile(r"for g in 1\.\.n loop (.*) end loop;")
_NUMBERING = r"replace\(replace\((\w+), '#', g::text\), '\?', \(g - 1\)::text\)"
_ONLY_EXECUTES = re.compile(r"execute (?:'([^']*)' \|\| )?\w+;")


@dataclass(frozen=True)
class _Helper:
    definition: str
    parameters: list[str]
    body: str
    """Its query, or what its loop repeats."""
    is_loop: bool


class _Call(NamedTuple):
    helper: _Helper
    span: Span
    """Of a loop's whole statement, or of an expression."""
    arguments: dict[str, str]


@functools.cache
def _helpers() -> dict[str, _Helper]:
    helpers = {}
    for definition in suite_helpers():
        parts = _DEFINITION.fullmatch(definition)
        assert parts, definition
        parameters, body = [each.split()[0] for each in parts[2].split(",")], fold(parts[3])
        if repeated := _LOOP.search(body):
            body = repeated[1].replace(" into result", "")
        helpers[parts[1]] = _Helper(definition, parameters, body, bool(repeated))
    return helpers


def inlined(case: Case, *, with_loops: bool) -> Case:
    """Without loops, what the statement has a helper repeat is executed once."""
    helpers = {name: each for name, each in _helpers().items() if each.definition in case.setup}
    if not helpers:
        return case
    definitions = {each.definition for each in helpers.values()}
    queries = {name: each for name, each in helpers.items() if not each.is_loop}
    case = replace(case, setup=tuple(each for each in case.setup if each not in definitions))
    case = _expanded(case, queries)
    for position in reversed(range(len(case.setup))):
        case = _executed_directly(Place(case, position), helpers, with_loops=True)
    return _expanded(_executed_directly(Place(case), helpers, with_loops=with_loops), helpers)


def _calls(text: str, helpers: Mapping[str, _Helper]) -> Iterator[_Call]:
    """The last one first."""
    if not any(f"{name}(" in text for name in helpers):
        return
    tokens = list(solid_tokens(text))
    for at in reversed(range(1, len(tokens) - 1)):
        if (helper := helpers.get(tokens[at].text)) and tokens[at + 1].text == "(":
            inside = until(tokens[at + 2 :], {")"})
            values = [text[slice(*span_of(each))] for each in items(inside, set())]
            if len(values) == len(helper.parameters):  # PARTITION BY LIST (a) is no call
                span = tokens[at - helper.is_loop].start, end_of(tokens[at + 2 + len(inside)])
                yield _Call(helper, span, dict(zip(helper.parameters, values, strict=True)))


def _expanded(case: Case, helpers: Mapping[str, _Helper]) -> Case:
    def expand(text: str) -> str:
        while call := next(_calls(text, helpers), None):
            text = spliced(text, call.span, _expansion(call))
        return text

    return replace(case, setup=tuple(map(expand, case.setup)), sql=expand(case.sql))


def _expansion(call: _Call) -> str:
    helper, _, arguments = call
    if not helper.is_loop:
        return f"({_filled(helper.body, arguments)})"
    name, count = helper.parameters[-1], int(arguments["n"])
    if _string(arguments[name]) is not None:
        return loop(_filled(helper.body, arguments), count)
    # It is computed once, as for the call, and where the loop's g cannot be taken for its own.
    return loop(helper.body, count, f"{name} text = {arguments[name]}")


def _filled(body: str, arguments: Mapping[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        if not found[1]:
            return arguments.get(found[0], found[0])
        if (text := _string(arguments[found[1]])) is None:
            return found[0].replace(found[1], arguments[found[1]], 1)
        template = text.strip().replace("%", "%%").replace("#", "%1$s").replace("?", "%2$s")
        return f"format({literal(template)}, g{', g - 1' * ('?' in text)})"

    return re.sub(rf"{_NUMBERING}|'[^']*'|\w+", value, body)


def _string(expression: str) -> str | None:
    first, *rest = solid_tokens(expression)
    return None if rest else unquoted(first)


def _executed_directly(place: Place, helpers: Mapping[str, _Helper], *, with_loops: bool) -> Case:
    """With the statement itself in place of a helper that would only execute it."""
    call = next(_calls(place.text, helpers), None)
    if not call or not (executes := _ONLY_EXECUTES.fullmatch(call.helper.body)):
        return place.case
    if with_loops and call.arguments["n"] != "1":
        return place.case
    command = items(place.tokens[3:], {")"})[-1]
    computed = f":{place.variable()}", [place.text[slice(*span_of(command))]]
    text, values = _as_statement(place, command) or computed
    return place.rewritten((executes[1] or "") + text.strip().removesuffix(";"), *values)


def _as_statement(place: Place, command: list[Token]) -> tuple[str, list[str]] | None:
    """Its text, with variables for the parts that are computed, and their values."""
    if len(command) == 1:
        return (text, []) if (text := unquoted(command[0])) else None
    template, *parts = items(command[2:], {")"}) or [[]]
    is_format = command[0].text == "format" and len(until(command[2:], {")"})) == len(command) - 3
    if not is_format or len(template) != 1 or not (text := unquoted(template[0])):
        return None
    is_quoted = any("%s" in token.text for token in solid_tokens(text))
    if is_quoted or text.count("%s") != len(parts) or len(statements_in(text)) > 1:
        return None
    names = (f" :{place.variable(number)} " for number in range(len(parts)))
    text = re.sub(" ?%s ?", lambda _: next(names), text).replace("%%", "%")
    return text, [place.text[slice(*span_of(each))] for each in parts]
