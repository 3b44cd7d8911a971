"""Mutations of what a statement meets: more rows, more objects, other types, other settings."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from pgweigh.cases.statements import is_in_transaction, names_in, setting_of, subjects, words
from pgweigh.model import Case
from pgweigh.script.tokens import solid_tokens
from pgweigh.search.mutation import Mutation, always
from pgweigh.search.text import items, with_data

Columns = Sequence[tuple[str, str]]
"""Their names and types."""
_SERIES = re.compile(r"(generate_series\(\s*[01],\s*)(\d{2,})(?=\s*\))")
_FEW_ROWS = 2000
_MOST_ROWS = 300_000
_MOST_TABLES = 3
_INTEGER = re.compile(r"(?<=\w )(int|int4|integer)\b(?=\s*[,)]| not| primary| unique)", re.I)
_VALUES = {
    r"(small|big)?int\w*|serial|bigserial|oid|numeric|decimal|float\d?|real|double": "{}",
    r"text|(var)?char\w*|name|bpchar": "{}::text",
    r"bool\w*": "{} % 2 = 0",
    r"date|timestamp\w*": "date '2000-01-01' + {}",
    r"jsonb?": "to_jsonb({})",
    r"point": "point({0}, {0} % 97)",
    r"box": "box(point({0}, {0} % 97))",
}
_CONSTRAINTS = {"constraint", "primary", "unique", "check", "foreign", "exclude", "like"}
_SWITCHES = {
    "HashJoin": "enable_hashjoin",
    "MergeJoin": "enable_mergejoin",
    "NestLoop": "enable_nestloop",
    "SeqScan": "enable_seqscan",
    "IndexScan": "enable_indexscan",
    "BitmapHeapScan": "enable_bitmapscan",
    "HashAgg": "enable_hashagg",
    "Sort": "enable_sort",
    "Material": "enable_material",
}
_SETTINGS = {
    "work_mem = 64kB": {"work_mem": "'64kB'"},
    "work_mem = 256MB": {"work_mem": "'256MB'"},
    "a parallel plan": {
        "max_parallel_workers_per_gather": "2",
        **dict.fromkeys(("parallel_setup_cost", "parallel_tuple_cost"), "0"),
        "min_parallel_table_scan_size": "0",
    },
}


def data_mutations(case: Case) -> Iterator[Mutation]:
    if largest := _largest_series(case):
        size = min(_MOST_ROWS, max(6 * largest, 2000))
        yield Mutation("rows", partial(_scaled, case, largest), size, "series")
    tables = _tables(case)
    for spread, name in (("g", "more rows"), ("(g % 20)", "more rows of few values")):
        if tables:
            yield Mutation(name, partial(_filled, case, tables, spread), 2000)
    for number, (table, columns) in enumerate(tables.items()):
        if len(tables) > 1:
            for spread, kind in (("g", ""), ("(g % 20)", " of few values")):
                make = partial(_filled, case, {table: columns}, spread)
                yield Mutation(f"more rows{kind} in {table}", make, 20_000)
        if columns and not number:
            yield from _objects(case, table, columns[0][0])
    if tables and not is_in_transaction(case.setup):
        yield Mutation("open subtransactions", partial(_in_subtransactions, case), 200)
    for name in ("numeric", "text"):
        setup = tuple(_INTEGER.sub(name, s) if _makes_table(s) else s for s in case.setup)
        if setup != case.setup:
            yield Mutation(f"{name} columns", always(replace(case, setup=setup)))


def shrunk(case: Case) -> Case:
    """Counts show as much in a little data, and far more mutants can then be tried."""
    largest = _largest_series(case)
    if largest <= _FEW_ROWS:
        return case
    names_a_size = re.search(r"\d{3}", case.title)
    title = case.title + ", on less data" * bool(names_a_size)
    return replace(_scaled(case, largest, _FEW_ROWS), title=title)


def _largest_series(case: Case) -> int:
    sizes = (int(found[2]) for text in (*case.setup, case.sql) for found in _SERIES.finditer(text))
    return max(sizes, default=0)


def _scaled(case: Case, largest: int, size: int) -> Case:
    def scale(text: str) -> str:
        return _SERIES.sub(
            lambda m: f"{m[1]}{max(min(int(m[2]), size, 10), int(m[2]) * size // largest)}", text
        )

    return replace(case, setup=tuple(map(scale, case.setup)), sql=scale(case.sql))


def _makes_table(statement: str) -> bool:
    return words(statement)[:1] == ("create",) and "table" in words(statement)[:3]


def _tables(case: Case) -> dict[str, list[tuple[str, str]]]:
    """Those that the statement names, each with the names and types of its columns if it has."""
    found = {}
    for statement in filter(_makes_table, case.setup):
        if (name := (*subjects(statement), "")[0]) in names_in(case.sql) and name != "input":
            tokens = list(solid_tokens(statement))
            at = words(statement).index(name) + 1
            spans = (
                items(tokens[at + 1 :], {")"}) if words(statement)[at : at + 1] == ("(",) else []
            )
            columns = (statement[slice(*span)].lower().split() for span in spans)
            found[name] = [(c[0], c[1]) for c in columns if len(c) > 1 and c[0] not in _CONSTRAINTS]
    return dict(list(found.items())[:_MOST_TABLES])


def _filled(case: Case, tables: Mapping[str, Columns], spread: str, rows: int) -> Case:
    inserts = (_insert(table, own, [spread] * len(own), rows) for table, own in tables.items())
    return with_data(case, *inserts, f"analyze {', '.join(tables)};")


def _insert(table: str, columns: Columns, spreads: Sequence[str], rows: int) -> str:
    values = {
        name: value.format(spread)
        for (name, kind), spread in zip(columns, spreads, strict=True)
        for pattern, value in _VALUES.items()
        if re.fullmatch(rf"({pattern})(\(.*)?", kind)
    }
    series = f"generate_series(1, {rows}) g"
    if values:
        rest = f"({', '.join(values)})\n  select {', '.join(values.values())} from {series}"
    else:
        rest = f"select t.* from {series}, {table} t limit {rows}"
    return f"insert into {table} {rest} on conflict do nothing;"


def generated(case: Case) -> Case:
    """With a series in place of loaded data, for the columns that the case names.

    Each has as many distinct values as it had.
    """
    users = (s for s in case.setup if not _makes_table(s) or "select" in words(s))
    named = names_in(case.sql).union(*map(names_in, users))

    setup = list(case.setup)
    for at, statement in enumerate(case.setup):
        if not statement.endswith("\n\\.") or "(" in words(statement):
            continue
        table, rows = (*subjects(statement), "")[0], statement.split("\n")[1:-1]
        columns = _tables(replace(case, sql=table)).get(table, [])
        counts = [len(set(each)) for each in zip(*(row.split("\t") for row in rows), strict=False)]
        if len(counts) == len(columns) and len(rows) >= _FEW_ROWS / 100:
            used = [n for n, (name, _) in enumerate(columns) if name in named] or [0]
            spreads = ["g" if counts[n] == len(rows) else f"(g % {counts[n]})" for n in used]
            own = [columns[n] for n in used]
            setup[at] = _insert(table, own, spreads, len(rows))
            setup[_creation(case, table)] = (
                f"create table {table} ({', '.join(map(' '.join, own))});"
            )
    return replace(case, setup=tuple(setup))


def _creation(case: Case, table: str) -> int:
    makers = (n for n, each in enumerate(case.setup) if _makes_table(each))
    return max(n for n in makers if subjects(case.setup[n])[:1] == (table,))


def _each(statement: str, last: int, first: int = 1) -> str:
    return f"select format('{statement}', g) from generate_series({first}, {last}) g \\gexec"


def _objects(case: Case, table: str, column: str) -> Iterator[Mutation]:
    kinds = {
        "indexes": (f"create index i%s on {table} ({column})", 40),
        "constraints": (f"alter table {table} add check (%s > 0 or {column} is null)", 100),
        "more columns": (f"alter table {table} add c%s int default 0", 100),
        "other tables": ("create table other%s (i int)", 100),
    }
    for name, (statement, size) in kinds.items():
        yield Mutation(name, partial(_with_objects, case, statement), size)
    at = _creation(case, table)
    if "partition" not in words(case.setup[at]):
        yield Mutation("partitions", partial(_partitioned, case, at, table, column), 64)


def _with_objects(case: Case, statement: str, count: int) -> Case:
    return with_data(case, _each(statement, count))


def _partitioned(case: Case, at: int, table: str, column: str, count: int) -> Case:
    parent = f"{case.setup[at].removesuffix(';')} partition by hash ({column});"
    bounds = f"for values with (modulus {count}, remainder %1$s)"
    children = _each(f"create table p%s partition of {table}\n  {bounds}", count - 1, first=0)
    return replace(case, setup=(*case.setup[:at], parent, children, *case.setup[at + 1 :]))


def _in_subtransactions(case: Case, count: int) -> Case:
    """The data is the transaction's own, so that each look at it has to ask about them all."""
    setup = (re.sub(r"(?i)^vacuum\s+(\(.*?\)|analyze)?", "analyze ", each) for each in case.setup)
    marks = _each("savepoint s%s; insert into marks values (1)", count)
    sql = re.sub(r"(?ms)\Abegin;(.*)^rollback;", r"savepoint s;\1rollback to s;", case.sql)
    return replace(case, setup=("create table marks (i int);", "begin;", *setup, marks), sql=sql)


def setting_mutations(
    case: Case,
    plan: Sequence[str] | None,
    more: Mapping[str, Sequence[str]],
    given: Collection[str],
) -> Iterator[Mutation]:
    """Those that can matter to this plan, or else all. `more` has values for further settings."""
    nodes = {node.removeprefix("Parallel ").partition(" ")[0] for node in plan or _SWITCHES}
    choices = {f"{name} = off": {name: "off"} for node, name in _SWITCHES.items() if node in nodes}
    if nodes & {"HashJoin", "MergeJoin"}:
        choices["nested loops"] = {"enable_hashjoin": "off", "enable_mergejoin": "off"}
    choices |= _SETTINGS if nodes - {"Result"} else {}
    choices = {} if plan == () else choices
    choices |= {f"{name} = {value}": {name: value} for name in more for value in more[name]}
    for name, settings in choices.items():
        if settings.keys().isdisjoint(given):
            kept = (each for each in case.setup if setting_of(each) not in settings)
            setup = (*kept, *(f"set {key} = {value};" for key, value in settings.items()))
            yield Mutation(name, always(replace(case, setup=setup)))
