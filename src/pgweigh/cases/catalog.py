"""Calls of the SQL functions that the catalog lists, with made-up arguments; pure."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from pgweigh.cases.batch import Part
from pgweigh.cases.safety import reaches_out

_NUMBERS = ("smallint", "integer", "bigint", "oid")
_TEXTS = ("text", "character varying", "character", "name", "bytea", "citext")
_VALUES = {
    **dict.fromkeys(_NUMBERS, ("7", "2")),
    **dict.fromkeys(("numeric", "real", "double precision", "money"), ("12.345", "0.67")),
    **dict.fromkeys(_TEXTS, ("the quick brown fox", "o")),
    **dict.fromkeys(
        ("json", "jsonb"), ('{"a": [1, 2.5, "x"], "b": {"c": null}}', '[1, "a", {"b": 2}]')
    ),
    **dict.fromkeys(("bit varying", '"bit"'), ("10110010", "01110100")),
    **dict.fromkeys(("inet", "cidr"), ("10.1.2.0/24", "10.0.0.0/8")),
    **dict.fromkeys(("macaddr", "macaddr8"), ("08:00:2b:01:02:03",)),
    **dict.fromkeys(("time without time zone", "time with time zone"), ("12:34:56+02",)),
    **dict.fromkeys(
        ("date", "timestamp without time zone", "timestamp with time zone"),
        ("2021-03-04 05:06:07", "1999-12-31 23:00"),
    ),
    **dict.fromkeys(("integer[]", "bigint[]", "numeric[]"), ("{3,1,2}", "{2,5}")),
    **dict.fromkeys(("box", "lseg", "line"), ("(0,0),(3,4)", "(1,5),(2,1)")),
    **dict.fromkeys(("path", "polygon"), ("((0,0),(3,4),(5,1))", "((1,1),(2,2),(3,1))")),
    "text[]": ("{a,b}", "{b,c}"),
    "boolean": ("true",),
    "interval": ("1 year 2 days 03:04:05", "15 min"),
    "uuid": ("0190163d-8694-739b-aea5-966c26f8ad91",),
    "jsonpath": ("$.a[*] ? (@ > 1)",),
    "tsvector": ("brown:3 fox:4 quick:2", "dog:1"),
    "tsquery": ("fox & quick", "dog"),
    "regconfig": ("english",),
    "point": ("(1,2)", "(3,5)"),
    "circle": ("<(1,2),3>",),
    "pg_lsn": ("16/B374D848",),
    "int4range": ("[1,10)", "[5,20)"),
    "int4multirange": ("{[1,3),[5,8)}", "{[2,6)}"),
}
_POLYMORPHIC = {
    "element|nonarray|compatible|compatiblenonarray": "integer",
    "array|compatiblearray": "integer[]",
    "range|compatiblerange": "int4range",
    "multirange|compatiblemultirange": "int4multirange",
}
_WORDS = ("hex", "day", "UTF8", "YYYY-MM-DD", "UTC", "a")
"""What a text argument may have to be."""
FUNCTIONS = """
    SELECT p.oid::regproc, proname, CASE WHEN lanname IN ('internal', 'c') THEN prosrc END,
           provolatile, array_to_string(proargtypes::oid[]::regtype[], ';'), provariadic <> 0,
           p.oid >= 16384
      FROM pg_proc p JOIN pg_language l ON l.oid = prolang
     WHERE prokind IN ('f', 'a') AND pronargs <= 5 AND proname !~ '^(pg_|lo_|binary_upgrade)'
        OR p.oid >= 16384 AND prokind IN ('f', 'a')
     ORDER BY 2, 5
"""


class Function(NamedTuple):
    """A row of that query."""

    qualified: str
    name: str
    symbol: str
    volatility: str
    arguments: str
    is_variadic: str
    is_extensions: str


def literals_in(tests: Collection[str]) -> dict[str, tuple[str, ...]]:
    """By type, values that these scripts cast to it: an extension's own types need them."""
    found: dict[str, set[str]] = {}
    for text in tests:
        for value, name in re.findall(r"(?<![\w'])'([^'\\\n]{3,40})'::(\w+)(?!\[)", text):
            found.setdefault(name.lower(), set()).add(value)
    return {
        name: tuple(sorted(values, key=lambda v: (-len(v), v))[:2])
        for name, values in found.items()
    }


def calls(
    functions: Iterable[Function], more_values: Mapping[str, tuple[str, ...]]
) -> Iterator[Part]:
    """Several for a function that takes text, of which the server may accept only one."""
    values = {**more_values, **_VALUES}
    for function in functions:
        types = [_concrete(each) for each in filter(None, function.arguments.split(";"))]
        if all(each in values for each in types) and not reaches_out(function.name):
            given = [_value(values[t], types[:n].count(t), t) for n, t in enumerate(types)]
            if function.is_variadic == "t" and types[-1].endswith("[]"):
                given[-1] = f"variadic {given[-1]}"
            choices = [given] + [
                [*given[:n], f"'{word}'::{each}", *given[n + 1 :]]
                for n, each in enumerate(types)
                for word in _WORDS
                if each == "text" and len(types) > 1 and set(types) != {"text"}
            ]
            name = function.qualified.removeprefix("pg_catalog.")
            title = f"{function.name}({', '.join(types)})"
            yield from (Part(f"select {name}({', '.join(each)});", title) for each in choices)


def conversions(values: Mapping[str, tuple[str, ...]] = _VALUES) -> Iterator[Part]:
    for name, own in values.items():
        yield Part(f"select {_value(own, 0, 'text')}::{name};", f"input of {name}")
        check = f"pg_input_is_valid({_value(own, 0, 'text')}, '{name}')"
        yield Part(f"select {check};", f"validation of {name}")
        yield Part(f"select format('%s', {_value(own, 0, name)});", f"output of {name}")


def _concrete(name: str) -> str:
    kinds = (to for kind, to in _POLYMORPHIC.items() if re.fullmatch(f"any({kind})", name))
    return "text" if name == '"any"' else '"bit"' if name == "bit" else next(kinds, name)


def _value(values: tuple[str, ...], number: int, type_name: str) -> str:
    return f"'{values[number % len(values)]}'::{type_name}"
