"""The tables of a case, and mutations of their rows and columns."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from pgweigh.cases.statements import names_in, subjects, words
from pgweigh.model import Case
from pgweigh.search.mutation import ROWS, Mutation, always
from pgweigh.search.text import COPY_END, Place, items, series, with_data

Columns = Sequence[tuple[str, str]]
"""Their names, and their types where the case says."""
_MOST_TABLES = 3
_FIRST_ROWS = 500
_LEAST_LOADED_ROWS = 20
_TYPE = r"(?i)(?<=\w )({})\b(?=\s*[,)]| not| primary| unique)"
_VALUES = {
    r"(small|big)?int\d?|integer|serial|bigserial|oid|numeric|decimal|float\d?|real|double": "{}",
    r"text|(var)?char\w*|name|bpchar|citext": "{}::text",
    r"bool\w*": "nullif({0} % 99, 0) % 2 = 0",
    r"date|timestamp\w*": "date '2000-01-01' + {}",
    r"interval": "{} * interval '1 min'",
    r"jsonb?": "jsonb_build_object('a', {})",
    r"point": "point({0}, {0} % 97)",
    r"box|polygon|circle": "box(point({0}, {0} % 97), point({0} + 1, 99))",
    r"int4range": "int4range({0}, {0} + 1)",
    r"int\w*\[\]": "array[{0}, {0} % 97]",
    r"text\[\]": "array[{}::text]",
    r"uuid|bytea|tsvector|ltree": "md5({}::text)::TYPE",
    r"inet": "'10.0.0.0'::inet + {}",
}
_CONSTRAINTS = {"constraint", "primary", "unique", "check", "foreign", "exclude", "like"}
_SPREADS = {
    "more rows": "g",
    "more rows of few values": "(g % 20)",
    "more rows of one value": "(g - g + 1)",
    "more rows in no order": "(g * 7919 % 100003)",
    "more rows that are mostly NULL": "(case when g % 10 = 0 then g end)",
}


def makes_table(statement: str) -> bool:
    return words(statement)[:1] == ("create",) and "table" in words(statement)[:3]


def all_tables(case: Case) -> dict[str, int]:
    """With the position of the statement that makes each."""
    makers = (n for n, each in enumerate(case.setup) if makes_table(each) and subjects(each))
    return {subjects(case.setup[n])[0]: n for n in makers}


def tables_of(case: Case) -> dict[str, Columns]:
    """Those that the statement names, or else those behind its views and functions."""
    made = {name: n for name, n in all_tables(case).items() if name != "input"}
    roots = (name for name, n in made.items() if "of" not in words(case.setup[n])[:6])
    names = [name for name in made if name in names_in(case.sql)] or list(roots)
    return {name: _columns(Place(case, made[name]), name) for name in names[:_MOST_TABLES]}


def _columns(place: Place, table: str) -> Columns:
    own = [token.text.lower() for token in place.tokens]
    at = own.index(table) + 1 if table in own else 0
    if place.word(at) == "(":
        found = ([t.text.lower() for t in each] for each in items(place.tokens[at + 1 :], {")"}))
        return [
            (name, "".join(rest[:1]) + "[]" * ("[" in rest[:2]))
            for name, *rest in found
            if name not in _CONSTRAINTS and name.isidentifier()
        ]
    selected = items(place.tokens[own.index("select") + 1 :], {"from"}) if "select" in own else []
    return [(each[-1].text, "") for each in selected if each[-1].kind == "word"]


def row_mutations(case: Case) -> Iterator[Mutation]:
    def more(name: str, tables: Mapping[str, Columns], spread: str, promise: float) -> Mutation:
        make = partial(_filled, case, tables, spread)
        return Mutation(name, make, _FIRST_ROWS, "", ROWS, 0.95, promise)

    if not (tables := tables_of(case)):
        return
    for number, (name, spread) in enumerate(_SPREADS.items()):
        if not number or any(kind for own in tables.values() for _, kind in own):
            yield more(name, tables, spread, 5 / (1 + number))
            for table, own in tables.items() if len(tables) > 1 and number < 2 else ():
                yield more(f"{name} in {table}", {table: own}, spread, 2)
    yield more("copies of its rows", dict.fromkeys(tables, ()), "", 2)
    for table, own in list(tables.items())[:1]:
        if own:
            update = f"update {table} set {own[0][0]} = {own[0][0]};"
            yield Mutation("dead rows", always(with_data(case, update)), promise=0.5)
        for name in [name for name, kind in own if kind in ("text", "varchar")][:1]:
            make = partial(_widened, case, table, name)
            yield Mutation(f"more characters in each {name}", make, 3000, "", 10**5)
    yield from _other_types(case)


def _widened(case: Case, table: str, column: str, length: int) -> Case:
    update = f"update {table} set {column} = rpad({column}, length({column}) + {length}, '-');"
    return with_data(case, update)


def _other_types(case: Case) -> Iterator[Mutation]:
    changes = {f"{kind} columns": ("int|int4|integer", kind) for kind in ("numeric", "text")}
    changes["NOT NULL columns"] = "int|int4|integer|text", r"\1 not null"
    changes["another collation"] = "text", 'text collate "POSIX"'
    changes["a collation of the C library"] = "text", 'text collate "C.utf8"'
    for name, (old, new) in changes.items():
        setup = (re.sub(_TYPE.format(old), new, s) if makes_table(s) else s for s in case.setup)
        yield Mutation(name, always(replace(case, setup=tuple(setup))))


def _filled(case: Case, tables: Mapping[str, Columns], spread: str, rows: int) -> Case:
    inserts = (_insert(table, own, [spread] * len(own), rows) for table, own in tables.items())
    return with_data(case, *inserts, f"analyze {', '.join(tables)};")


def _insert(table: str, columns: Columns, spreads: Sequence[str], rows: int) -> str:
    values = {
        name: value.format(spread).replace("TYPE", kind)
        for (name, kind), spread in zip(columns, spreads, strict=True)
        for pattern, value in _VALUES.items()
        if re.fullmatch(pattern, kind)
    }
    if values:
        rest = f"({', '.join(values)})\n  select {', '.join(values.values())} from {series(rows)}"
    else:
        rest = f"select t.* from {series(rows)}, {table} t limit {rows}"
    return f"insert into {table} {rest} on conflict do nothing;"


def generated(case: Case) -> Case:
    """With a series in place of loaded data, for the columns that the case names.

    Each has as many distinct values as it had.
    """
    users = (s for s in case.setup if not makes_table(s) or "select" in words(s))
    named = names_in(case.sql).union(*map(names_in, users))
    setup, made = list(case.setup), all_tables(case)
    for at, statement in enumerate(case.setup):
        table = (*subjects(statement), "")[0]
        if not statement.endswith(COPY_END) or "(" in words(statement) or table not in made:
            continue
        rows, columns = statement.split("\n")[1:-1], _columns(Place(case, made[table]), table)
        counts = [len(set(each)) for each in zip(*(row.split("\t") for row in rows), strict=False)]
        if len(counts) == len(columns) and len(rows) >= _LEAST_LOADED_ROWS:
            used = [n for n, (name, _) in enumerate(columns) if name in named] or [0]
            spreads = ["g" if counts[n] == len(rows) else f"(g % {counts[n]})" for n in used]
            own = [columns[n] for n in used]
            setup[at] = _insert(table, own, spreads, len(rows))
            setup[made[table]] = f"create table {table} ({', '.join(map(' '.join, own))});"
    return replace(case, setup=tuple(setup))
