"""Calls of the SQL functions that the catalog lists, with made-up arguments."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping

from pgweigh.cluster import Psql
from pgweigh.cluster.psql import quote_literal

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
_FUNCTIONS = """
    SELECT proname, prosrc, provolatile,
           array_to_string(proargtypes::oid[]::regtype[], ';'), provariadic <> 0
      FROM pg_proc p JOIN pg_language l ON l.oid = prolang
     WHERE lanname IN ('internal', 'c') AND prokind IN ('f', 'a') AND pronargs <= 5
       AND proname !~ '^(pg_|lo_|lo(read|write)$|dblink|postgres_fdw|binary_upgrade)'
     ORDER BY p.oid
"""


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
    psql: Psql, changed: Collection[str], more_values: Mapping[str, tuple[str, ...]]
) -> Iterator[tuple[str, list[str]]]:
    """A name, and statements of which the first that works will do. Changed functions first."""
    values = {**more_values, **_VALUES}
    rows = sorted(psql.ask(_FUNCTIONS), key=lambda row: row[1] not in changed)
    for name, symbol, volatility, arguments, variadic in rows:
        types = [_concrete(each) for each in filter(None, arguments.split(";"))]
        if (volatility != "v" or symbol in changed) and all(each in values for each in types):
            given = [_value(values[t], types[:n].count(t), t) for n, t in enumerate(types)]
            if variadic == "t" and types[-1].endswith("[]"):
                given[-1] = f"variadic {given[-1]}"
            choices = [given] + [
                [*given[:n], f"'{word}'::{each}", *given[n + 1 :]]
                for n, each in enumerate(types)
                for word in _WORDS
                if each in ("text", "name")
            ]
            quoted = name if re.fullmatch(r"[a-z]\w*[_\d]\w*", name) else f'"{name}"'
            label = f"{name}({', '.join(types)})"
            yield label, [f"select {quoted}({', '.join(choice)})" for choice in choices]
    for name, own in values.items():
        yield f"input of {name}", [f"select {_value(own, 0, 'text')}::{name}"]
        yield f"output of {name}", [f"select format('%s', {_value(own, 0, name)})"]


def _concrete(name: str) -> str:
    kinds = (to for kind, to in _POLYMORPHIC.items() if re.fullmatch(f"any({kind})", name))
    return "text" if name == '"any"' else '"bit"' if name == "bit" else next(kinds, name)


def _value(values: tuple[str, ...], number: int, type_name: str) -> str:
    return f"{quote_literal(values[number % len(values)]).removeprefix('E')}::{type_name}"
