"""How many rows a case's set-up leaves in a table, where its SQL makes that plain."""

from __future__ import annotations

import re

from pgweigh.cases.statements import names_in, subjects, words
from pgweigh.model import Case
from pgweigh.search.tables import all_tables, makes_table
from pgweigh.search.text import COPY_END, Place, items, until

_SERIES = re.compile(r"generate_series\(\s*(-?\d+)\s*,\s*(\d+)\s*\)", re.IGNORECASE)
_CHANGES_THE_COUNT = re.compile(
    r"where|limit|offset|fetch|join|group|distinct|union|except|intersect|values|count|sum|avg|min"
    r"|max|unnest|\w+_(agg|each\w*|elements\w*|to_table|matches)|pg_\w+"
)


def rows_in(case: Case, table: str) -> int | None:
    family = {subjects(s)[0] for s in case.setup if makes_table(s) and table in subjects(s)}
    has_key = any({"unique", "primary", "exclude"} & {*words(each)} for each in case.setup)
    total = 0
    for position, statement in enumerate(case.setup):
        own, about = words(statement), subjects(statement)
        verb = own[0] if own else ""
        if verb in ("rollback", "abort") or (verb == "create" and {"trigger", "rule"} & {*own[:4]}):
            return None
        if verb in ("do", "call", "with", "merge") or "\\gexec" in statement:
            if table in names_in(statement) and {"insert", "delete"} & names_in(statement):
                return None
        elif family.isdisjoint(about[:1]):
            continue
        elif verb in ("delete", "truncate", "drop"):
            if "where" in own or about[0] != table:
                return None
            total = 0
        elif statement.endswith(COPY_END):
            total += statement[statement.lower().index("stdin") :].count("\n") - 1
        elif verb in ("insert", "select") or (makes_table(statement) and "as" in own):
            made = _rows_made(Place(case, position))
            if made is None or (has_key and "conflict" in own):
                return None
            total += made
    return total


def _rows_made(place: Place) -> int | None:
    start = len(until(place.tokens, {"values", "select"}))
    rest = place.tokens[start + 1 :]
    if place.has_variables:
        return None
    if place.word(start) == "values":
        return len(items(rest, {"on", "returning"}))
    own = {token.text.lower() for token in rest}
    series = _SERIES.findall(place.text)
    sources = (
        place.tokens[at + 1 :] for at in range(len(place.tokens)) if place.word(at) == "from"
    )
    if (
        len(series) != 1
        or place.text.lower().count("generate_series") != 1
        or any(map(_CHANGES_THE_COUNT.fullmatch, own))
        or not own.isdisjoint(all_tables(place.case))
        or any(len(items(source, {")", "order", "on"})) > 1 for source in sources)
        or re.search(r"(?i)\barray\s*\(", place.text)
    ):
        return None
    return max(0, int(series[0][1]) - int(series[0][0]) + 1)
