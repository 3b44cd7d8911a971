"""Plain SQL in place of the calls of the suite's helpers, so that it can be mutated and read."""

from __future__ import annotations

import re

from pgweigh.model import Case
from pgweigh.script.tokens import Token, solid_tokens
from pgweigh.search.text import (
    Place,
    end_of,
    items,
    literal,
    loop,
    series,
    span_of,
    spliced,
    statements_in,
    unquoted,
    until,
)

_PREFIXES = {"run": "", "answer": "", "plan": "explain (costs off) "}


def inlined(case: Case, *, with_loops: bool) -> Case:
    """Without loops, what the statement has a helper repeat is executed once."""
    if not any(re.match(r"create \w+ (list|for_each|run|plan|answer)\(", s) for s in case.setup):
        return case
    for position in reversed(range(len(case.setup))):
        case = _without_helpers(Place(case, position), with_loops=True)
    return _without_helpers(Place(case), with_loops=with_loops)


def _without_helpers(place: Place, *, with_loops: bool) -> Case:
    if (text := _without_lists(place.text)) != place.text:
        place = Place(place.rewritten(text), place.position)
    helper, arguments = place.word(1), items(place.tokens[3:], {")"})
    if helper not in (*_PREFIXES, "for_each") or len(arguments) != 2 or place.word(2) != "(":
        return place.case
    count, command = (place.text[slice(*span_of(each))] for each in arguments)
    if not count.isdecimal():
        return place.case
    if helper == "for_each":
        return place.rewritten(loop(f"execute {_numbering(command, arguments[1])};", int(count)))
    if with_loops and count != "1":
        command = f"'{_PREFIXES[helper]}' || {command}" if _PREFIXES[helper] else command
        return place.rewritten(loop(f"execute {command};", int(count)))
    text, values = _as_statement(place, arguments[1]) or (f":{place.variable()}", [command])
    return place.rewritten(_PREFIXES[helper] + text.strip().removesuffix(";"), *values)


def _numbering(expression: str, tokens: list[Token]) -> str:
    """In the helpers' texts, # stands for 1 to n, and ? for 0 to n - 1."""
    if len(tokens) > 1 or (text := unquoted(tokens[0])) is None:
        return f"replace(replace({expression}, '#', g::text), '?', (g - 1)::text)"
    template = text.strip().replace("%", "%%").replace("#", "%1$s").replace("?", "%2$s")
    return f"format({literal(template)}, g{', g - 1' * ('?' in text)})"


def _without_lists(text: str) -> str:
    tokens = list(solid_tokens(text))
    for at in reversed(range(1, len(tokens) - 1)):
        if (tokens[at].text, tokens[at + 1].text) != ("list", "("):
            continue
        inside = until(tokens[at + 2 :], {")"})
        if len(found := items(inside, set())) == 3 and found[2][0].text.isdecimal():
            item, joint, count = (text[slice(*span_of(each))] for each in found)
            value = f"(select string_agg({_numbering(item, found[0])}, {joint})"
            span = tokens[at].start, end_of(inside[-1]) + 1
            return _without_lists(spliced(text, span, f"{value} from {series(int(count))})"))
    return text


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
