"""Mutations that execute a statement many times or in another way, or make it part of another."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from pgweigh.cases.statements import is_query
from pgweigh.model import Case
from pgweigh.search.lists import FIRST_LENGTH
from pgweigh.search.mutation import RARE, ROWS, Mutation, always
from pgweigh.search.objects import renamed
from pgweigh.search.tables import tables_of
from pgweigh.search.text import (
    NUMBER,
    Place,
    for_each,
    joined,
    literal,
    loop,
    numbered,
    series,
    spliced,
    with_data,
)
from pgweigh.search.values import constants

_FIRST_ROWS = 500
_FIRST_TURNS = 40


def _repeated(
    words: str, make: Callable[[int], Case], variant: str = "", promise: float = 1.0
) -> Mutation:
    size = _FIRST_ROWS if words == "rows" else _FIRST_TURNS
    return Mutation(words, make, size, variant, ROWS, 0.95, promise, multiplies=True, is_last=True)


def repetitions(main: Place) -> Iterator[Mutation]:
    verb, tables = main.word(0), tables_of(main.case)
    reads = is_query(f"{main.text};") and verb not in ("show", "explain")
    if verb == "explain":
        inner = (t.start for t in main.tokens[1:] if t.text.lower() in ("select", "with", "update"))
        if start := next(inner, 0):
            made = always(main.rewritten(main.text[start:]))
            yield Mutation("the query executed", made, commonness=1, promise=4)
            made = always(main.rewritten(f"explain (verbose) {main.text[start:]}"))
            yield Mutation("VERBOSE", made)
    elif reads:
        if not tables:
            yield from _for_many_rows(main)
        if "from" in map(main.word, range(len(main.tokens))):
            yield from _rescans(main, list(tables))
            yield from _in_larger_queries(main)
            for words in ("EXPLAIN", "EXPLAIN VERBOSE", "EXPLAIN ANALYZE"):
                yield Mutation(words, always(main.rewritten(f"{words.lower()} {main.text}")))
    if not main.has_variables and "$do$" not in main.text:
        yield from _loops(main, reads=reads)
    if tables and verb != "create":
        sql = f"grant select on {', '.join(tables)} to public;\n{main.text}"
        yield Mutation("its tables' cache entries rebuilt", always(main.rewritten(sql)))


def _rescans(main: Place, tables: list[str]) -> Iterator[Mutation]:
    def make(inner: str, count: int) -> Case:
        outer = f"select count(q) from (select generate_series(1, {count}) turn) turns"
        return main.rewritten(f"{outer},\n  lateral ({inner} offset turn - turn) q")

    yield _repeated("rescans", partial(make, f"select * from ({main.text}) q"), promise=2)
    # With a parameter that has changed, each node starts afresh.
    own = (f"{t} as not materialized (select * from public.{t} where turn > 0)" for t in tables)
    if tables:
        inner = f"with {', '.join(own)}\n  select * from ({main.text}) q"
        yield _repeated("rescans", partial(make, inner), "tables", 2)
    if (inner := re.sub(r"(?i)\bwhere\b", "where turn > 0 and", main.text)) != main.text:
        yield _repeated("rescans", partial(make, f"select * from ({inner}) q"), "conditions")


def _in_larger_queries(main: Place) -> Iterator[Mutation]:
    query, first, second = main.text, main.variable(), main.variable(1)

    def with_list(text: str, template: str, joint: str, count: int) -> Case:
        return main.rewritten(text, joined(template, joint), source=series(count))

    def subqueries(count: int) -> Case:
        values = f"repeat('select * from (', {count})", f"repeat(') q', {count})"
        return main.rewritten(f"select * from (:{first} {query} :{second}) q", *values)

    def views(count: int) -> Case:
        each = "execute format('create view view%s as select * from view%s', g, g - 1);"
        named = query if "*" in query or "." in query else f"select * from ({query}) q (first)"
        setup = *main.case.setup, f"create view view0 as {named};", f"{loop(each, count)};"
        return replace(main.rewritten(f"select * from view{count}"), setup=setup)

    lists = {
        "arms of a UNION ALL": (f"({query}) union all :{first}", f"({query})", " union all "),
        "WITH queries": (
            f"with w0 as (select), :{first} select * from ({query}) q",
            f"w{NUMBER} as ({query})",
            ", ",
        ),
        "subqueries": (f"select :{first}", f"exists ({query})", ", "),
        "left joins": (
            f"select q.* from ({query}) q :{first}",
            f"left join ({query} limit 1) q{NUMBER} on true",
            " ",
        ),
    }
    for words, arguments in lists.items():
        make = partial(with_list, *arguments)
        yield Mutation(words, make, FIRST_LENGTH, "whole", 30, multiplies=True)
    yield Mutation("nested subqueries", subqueries, FIRST_LENGTH, "", 10, RARE)
    yield Mutation("nested views", views, FIRST_LENGTH, "", 10, RARE)


def _loops(main: Place, *, reads: bool) -> Iterator[Mutation]:
    def in_loop(body: str, count: int) -> Case:
        return main.rewritten(loop(body, count))

    def in_function(count: int) -> Case:
        body = literal(f"select count(q) from ({main.text}) q" if reads else main.text)
        head = f"create function once() returns {'bigint' if reads else 'void'} language sql as"
        return with_data(
            main.rewritten(f"select count(once()) from (select generate_series(1, {count})) q"),
            f"{head} {body};",
        )

    def copies(template: str, count: int) -> Case:
        return main.rewritten(for_each(template, count))

    if named := renamed(main):
        yield replace(_repeated(named[0], partial(copies, named[1]), "main", 2), ordinary=1000)
    if main.word(0) in ("create", "drop", "vacuum"):
        return
    dynamic = f"execute {literal(main.text)};"
    yield _repeated("executions in one transaction", partial(in_loop, dynamic), promise=2)
    if NUMBER in (template := numbered(main.text)) and not reads:
        yield _repeated("executions with other values", partial(copies, template))
    yield _repeated("executions in subtransactions", partial(in_loop, _guarded(main)), promise=0.5)
    if reads or main.word(0) in ("insert", "update", "delete", "merge", "call"):
        static = f"perform q from ({main.text}) q;" if reads else f"{main.text};"
        yield _repeated("executions in PL/pgSQL", partial(in_loop, static), promise=1.5)
        yield _repeated("calls of an SQL function", in_function, promise=0.7)


def _guarded(main: Place) -> str:
    return f"begin execute {literal(main.text)}; exception when others then null; end;"


def with_errors_caught(case: Case) -> Case:
    """A case that works, from one whose statement fails."""
    main = Place(case)
    return main.rewritten(loop(_guarded(main), _FIRST_TURNS))


def _for_many_rows(main: Place) -> Iterator[Mutation]:
    """Constants would be folded, so they come from a subquery, a table or a plan's parameters."""
    found = list(constants(main))
    values = [main.text[slice(*span)] for span, _ in found]
    columns = "".join(f", {value} as a{n}" for n, value in enumerate(values, 1))

    def with_names(name: str, *, computed: bool = False) -> str:
        text = main.text
        for number, (span, kind) in reversed(list(enumerate(found, 1))):
            text = spliced(
                text, span, f"{name}{number}" + f"::text::{kind}" * (computed and kind > "")
            )
        return text

    def counting(select: str, source: str, *, plainly: bool = False) -> str:
        rest = select[len("select") :].strip()
        if has_source:
            return f"select count(q) from {source}, lateral ({select}) q"
        if plainly:
            return f"select count({rest}) from {source}"
        return f"select count(q) from (select {rest} from {source}) q"

    def from_subquery(select: str, rows: int, *, plainly: bool = False) -> Case:
        source = f"(select generate_series(1, {rows}){columns}) input"
        return main.rewritten(counting(select, source, plainly=plainly))

    def from_table(rows: int) -> Case:
        made = main.rewritten(counting(with_names("a"), "input"))
        table = f"create table input as select g{columns} from {series(rows)};"
        return replace(made, setup=(*made.setup, table))

    def from_parameters(rows: int) -> Case:
        query = counting(with_names("$"), series(rows))
        made = main.rewritten(f"execute q({', '.join(values)})")
        setup = "set plan_cache_mode = force_generic_plan;", f"prepare q as {query};"
        return replace(made, setup=(*made.setup, *setup))

    has_source = main.word(0) != "select" or bool(re.search(r"(?i)\bfrom\s+\w*\s*\(", main.text))
    yield _repeated("rows", partial(from_subquery, with_names("a")), "subquery", 5)
    if not has_source:
        yield _repeated("rows", partial(from_subquery, with_names("a"), plainly=True), "plain", 5)
    if values:
        computed = partial(from_subquery, with_names("a", computed=True))
        yield _repeated("rows", computed, "computed", 2)
        yield _repeated("rows", partial(from_subquery, main.text, plainly=True), "constants", 2)
        yield _repeated("rows", from_table, "table")
        yield _repeated("rows", from_parameters, "parameters", 0.7)
