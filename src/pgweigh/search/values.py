"""Mutations of the constants in a statement: longer, larger, empty, invalid or in another order."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial

from pgweigh.model import Case
from pgweigh.script.tokens import Token
from pgweigh.search.lists import FIRST_LENGTH
from pgweigh.search.mutation import RARE, Mutation, always
from pgweigh.search.text import (
    NUMBER,
    Place,
    Span,
    end_of,
    joined,
    literal,
    numbered,
    series,
    span_of,
    spliced,
    unquoted,
    until,
)

_MOST_PLACES = 3
_LONGEST_VALUE = 300
_BEFORE_A_VALUE = {"select", "like", "ilike", "in", "from", "for", "to", "and", "or", "between"}
_BEFORE_A_VALUE |= {"when", "then", "else", "variadic", "zone", "escape", "distinct"}
_TYPE_WORDS = {"precision", "varying", "with", "without", "time", "zone"}
_ORDERS = {
    "elements in a value": "g",
    "descending elements in a value": "100000 - g",
    "shuffled elements in a value": "g * 7919 % 100003",
    "equal elements in a value": "1",
}
_CODE = re.compile(r"\s*(begin|declare|select|with|insert|update|explain)\s", re.IGNORECASE)
_JOINTS = (",", "&", "|", "<->", " ", ".", "/", ";")


def constants(place: Place) -> Iterator[tuple[Span, str]]:
    """Each with its type, be that written before it or after. The type alone comes second."""
    at = 0
    while at < len(place.tokens):
        token, last = place.tokens[at], _end_of_cast(place, at)
        if _is_constant(place, at):
            last = _end_of_cast(place, at + 1) if place.word(at + 1) == "::" else at
            is_typed = token.kind == "quoted" and place.tokens[at - 1].kind == "word"
            is_typed = is_typed and place.word(at - 1) not in _BEFORE_A_VALUE
            cast = place.tokens[at + 2 : last + 1] or place.tokens[at - is_typed : at]
            kind = place.text[slice(*span_of(cast))] if cast else "int" * token.text.isdecimal()
            is_variable = place.word(at - 1) == ":"  # as in :'name'
            yield (
                (place.tokens[at - (is_typed or is_variable)].start, end_of(place.tokens[last])),
                kind,
            )
        at = last + 1


def _is_constant(place: Place, at: int) -> bool:
    token = place.tokens[at]
    return (token.text[0].isdigit() and place.word(at - 1) != "by") or (
        token.kind == "quoted" and token.text[0] != '"'
    )


def _end_of_cast(place: Place, at: int) -> int:
    """The position of the type's last token, or `at` itself if no cast begins there."""
    if place.word(at) != "::":
        return at
    at += 1
    while (following := place.word(at + 1)) in {*_TYPE_WORDS, "[", "]", "("}:
        at += len(until(place.tokens[at + 2 :], {")"})) + 2 if following == "(" else 1
    return min(at, len(place.tokens) - 1)


def value_mutations(place: Place) -> Iterator[Mutation]:
    strings = [
        (token, value)
        for at, token in enumerate(place.tokens)
        if (value := unquoted(token)) and len(value) < _LONGEST_VALUE
        if place.word(at - 1) != ":" and not _CODE.match(value)
    ][:_MOST_PLACES]
    for number, (token, value) in enumerate(strings):
        for way, (words, expression) in enumerate(_longer(value)):
            make = partial(_with_values, place, [token], [expression])
            yield Mutation(words, make, FIRST_LENGTH, f"{number} {way}", 10_000)
        for words, other in _others(value).items():
            made = always(place.replaced(span_of([token]), other))
            promise = 1.0 if "invalid" not in words else 6 if "pg_input" in place.text else 0.3
            yield Mutation(words, made, 0, str(number), commonness=0.8, promise=promise)
    # A search may end at the first match, and a comparison at the first difference.
    if len(strings) > 1:
        tokens, (first, second) = [t for t, _ in strings[:2]], (v for _, v in strings[:2])
        for way, (words, one) in enumerate(_longer(first)):
            other = dict(_longer(second)).get(words, one).replace(", g)", ", g + 100000)")
            for kind, pair in {"two equal values": [one, one], "two values": [one, other]}.items():
                both = re.sub("a value$", f"each of {kind}", words)
                make = partial(_with_values, place, tokens, pair)
                yield Mutation(both, make, FIRST_LENGTH, str(way), 10_000, promise=0.7)
    numbers = (at for at, token in enumerate(place.tokens) if token.text[0].isdigit())
    numbers = (at for at in numbers if "by" not in (place.word(at - 1), place.word(at - 3)))
    for number, at in zip(range(_MOST_PLACES + 1), numbers, strict=False):
        yield from _numbers(place, at, str(number))


def _with_values(place: Place, tokens: Sequence[Token], values: Sequence[str], size: int) -> Case:
    text = place.text
    for number, token in reversed(list(enumerate(tokens))):
        text = spliced(text, span_of([token]), f" :'{place.variable(number)}'")
    is_list = any("string_agg" in value for value in values)
    expressions = (value.replace(NUMBER, str(size)) for value in values)
    return place.rewritten(text.replace("  :'", " :'"), *expressions, source=series(size) * is_list)


def _longer(value: str) -> Iterator[tuple[str, str]]:
    """Guesses at larger values of the same type, as SQL in which NUMBER stands for the size."""

    def around(before: str, middle: str, after: str) -> str:
        parts = [literal(before) * bool(before), middle, literal(after) * bool(after)]
        return " || ".join(filter(None, parts))

    def repeated(text: str) -> str:
        return f"repeat({literal(text)}, {NUMBER})"

    bracketed = re.fullmatch(r"\s*([\[{(])(.+)([\]})])\s*", value, re.DOTALL)
    opening, inside, closing = bracketed.groups() if bracketed else ("", value, "")
    if not bracketed:
        yield "repetitions in a value", repeated(value)
        yield "characters in a value", f"rpad('', {NUMBER}, {literal(value)})"
        yield "non-ASCII characters in a value", around("", repeated("é"), value)
    letters = re.search(r"(?<=\")[a-zA-Z](?![^\"]*\"\s*:)", value) or re.search(r"\w", value)
    if letters:
        at = letters.start()
        yield "equal characters in a value", around(value[:at], repeated(letters[0]), value[at:])
    flat = re.sub(r"[\[{(].*?[\]})]", lambda found: "_" * len(found[0]), inside)
    joint = "," if bracketed else next((each for each in _JOINTS if each in flat), " ")
    item = inside[: flat.index(joint)] if joint in flat else inside
    template = re.sub(r"(?<=[a-z])(?=$|:)", NUMBER, numbered(item.strip()), count=1)
    for words, number in _ORDERS.items():
        if number == "g" or NUMBER in template:
            yield words, around(opening, joined(template, joint, number), closing)
    start = opening + "".join(re.findall(r"^\s*\"\w+\"\s*:", inside)) or "("
    nested = f"{repeated(start)} || {literal(value)} || {repeated(closing or ')')}"
    yield "levels in a value", nested


def _others(value: str) -> dict[str, str]:
    found = {
        "an empty value": literal(value[0] + value[-1] if value[0] in "[{" else ""),
        "a NULL": "null",
        "a non-ASCII character": literal(f"{value[:-1]}é{value[-1]}"),
        "upper case": literal(value.upper()),
    }
    return found | {
        "an invalid first character": literal(re.sub(r"\w", "?", value, count=1)),
        "an invalid last character": literal(re.sub(r"\w(?=\W*$)", "?", value)),
    }


def _numbers(place: Place, at: int, variant: str) -> Iterator[Mutation]:
    span, old = span_of(place.tokens[at : at + 1]), place.word(at).strip("'")

    def with_digits(count: int) -> Case:
        value = f"rpad('', {count}, '314159265')"
        return place.replaced(span, f":'{place.variable()}'::numeric", value)

    if old.isdecimal():
        make = lambda size: place.replaced(span, str(size))  # noqa: E731
        size = max(FIRST_LENGTH, 4 * int(old[:6]))
        yield Mutation(_role_of(place, at), make, size, variant, 10**6, 0.95)
    for words, other in {"0": "0", "NULL": "null", "-2147483647": "(-2147483647)"}.items():
        made = always(place.replaced(span, other))
        yield Mutation(f"{words} in place of {old}", made, 0, variant, promise=0.5)
    yield Mutation("digits in a number", with_digits, FIRST_LENGTH, variant, 40, RARE, 0.5)


def _role_of(place: Place, at: int) -> str:
    if place.word(at - 1) in ("limit", "offset"):
        return f"as the {place.word(at - 1).upper()}"
    depth, position, old = 0, 1, place.word(at)
    for earlier in reversed(range(at)):
        depth += (place.word(earlier) in ")]") - (place.word(earlier) in "([")
        position += not depth and place.word(earlier) == ","
        if depth < 0:
            name = place.word(earlier - 1)
            is_call = name.isidentifier() and name not in _BEFORE_A_VALUE
            return f"as argument {position} of {name}" if is_call else f"in place of {old}"
    return f"in place of {old}"
