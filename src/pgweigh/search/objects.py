"""Mutations that surround a statement with many objects, in the database or in its session."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pgweigh.cases.statements import is_in_transaction, names_in, words
from pgweigh.model import Case
from pgweigh.search.lists import FIRST_LENGTH
from pgweigh.search.mutation import Mutation, always
from pgweigh.search.tables import all_tables, tables_of
from pgweigh.search.text import NUMBER, Place, end_of, for_each, joined, series, spliced, with_data

_PLURALS = {"index": "indexes", "policy": "policies", "statistics": "statistics objects"}
_PLURALS |= {"declare": "cursors", "prepare": "prepared statements", "listen": "channels"}
_PLURALS |= {
    kind: f"{kind}s"
    for kind in (
        *("table", "view", "function", "procedure", "type", "domain", "sequence", "role", "rule"),
        *("schema", "trigger", "publication", "aggregate", "collation", "constraint", "column"),
    )
}
_OF_A_TABLE = {
    "indexes": ("create index on TABLE (COLUMN)", 20),
    "constraints": ("alter table TABLE add check (# > 0 or COLUMN is null)", 30),
    "children": ("create table child# () inherits (TABLE)", 300),
    "triggers": (
        "create trigger t# before update on TABLE for each row\n"
        "  execute function suppress_redundant_updates_trigger()",
        10,
    ),
    "statistics objects": ("create statistics s# on (COLUMN::text || #) from TABLE", 10),
    "views of the table": ("create view other# as table TABLE", 100),
    "referencing tables": (
        "create table other# (like TABLE, foreign key (COLUMN) references TABLE)",
        100,
    ),
}
_OF_THE_SESSION = {
    "other tables in use": ("create table other# (i int); select from other#", 10_000),
    "temporary tables": ("create temp table other# (i int) on commit delete rows", 100),
    "types in use": ("create domain kind# as int; select array[1::kind#] = '{}'", 1000),
    "functions in use": (
        "create function other#() returns int language plpgsql as 'begin return 1; end';"
        " select other#()",
        1000,
    ),
    "prepared statements": ("prepare other# as select # from pg_am", 1000),
    "open cursors": ("declare other# cursor with hold for select #", 30),
    "roles": ("create role other#; grant other# to current_user", 1000),
}
"""In these templates, # stands for the number of the copy."""
_OF_THE_TRANSACTION = {
    "open subtransactions": ("savepoint s; insert into marks values (#)", 64),
    "finished subtransactions": ("savepoint s; insert into marks values (#); release s", 1000),
    "tables made in the transaction": ("create table other# (i int)", 1000),
}
_BOUNDS = {
    "hash": "for values with (modulus COUNT, remainder #)",
    "list": "for values in (#)",
    "range": "for values from (#) to (# + 1)",
}
_MOST_COPIED = 4


def plural_of_made(statement: str) -> str:
    """What a statement, or one that it executes, makes. Empty if there is no telling."""
    if "partition of" in statement:
        return "partitions"
    kinds = "|".join(_PLURALS)
    found = re.search(
        rf"\b(?:create (?:\w+ ){{0,2}}?|add |(?=prepare|listen))({kinds})\b", statement
    )
    return _PLURALS[found[1]] if found else ""


def renamed(place: Place) -> tuple[str, str] | None:
    """If the statement makes an object: what that is, and a template that makes others like it."""
    at = next((n for n in range(6) if place.word(n) in _PLURALS), None)
    if at is None or place.word(0) not in ("create", "declare", "prepare", "listen"):
        return None
    at += 1 + 3 * (place.word(at + 1) == "if")
    if not place.word(at).isidentifier() or place.has_variables:
        return None
    text = place.text
    if place.word(at) != "on":
        text = spliced(text, (end_of(place.tokens[at]),) * 2, f"_{NUMBER}")
    head, middle, bounds = re.split(r"(?i)(for values)|$", text, maxsplit=1)
    numbers = iter(range(100_000, 200_000))
    bounds = re.sub(r"-?\d+", lambda _: f"{next(numbers)} + {NUMBER}", bounds)
    kind = plural_of_made(text.lower()) or _PLURALS.get(place.word(0), "objects")
    return kind, f"{head}{middle or ''}{bounds}"


def object_mutations(case: Case) -> Iterator[Mutation]:
    def many(
        name: str, template: str, ordinary: int, promise: float, variant: str = ""
    ) -> Mutation:
        make = partial(_with_copies, case, template)
        return Mutation(name, make, FIRST_LENGTH, variant, ordinary, promise=promise)

    made = (Place(case, n) for n, each in enumerate(case.setup) if words(each)[:1] == ("create",))
    copies = {found[0]: (found[1], place.label) for place in made if (found := renamed(place))}
    for name, (template, label) in list(copies.items())[-_MOST_COPIED:]:
        yield many(name, template, 300, 2, label)
    for table, columns in list(tables_of(case).items())[:1]:
        column = columns[0][0] if columns else "tableoid"
        for name, (template, ordinary) in _OF_A_TABLE.items():
            own = template.replace("#", NUMBER).replace("TABLE", table).replace("COLUMN", column)
            yield many(name, own, ordinary, 0.7)
        make = partial(_with_columns, case, table)
        yield Mutation("more columns", make, FIRST_LENGTH, "", 300, promise=3)
        if "partition" not in words(case.setup[all_tables(case)[table]]):
            for method in _BOUNDS:
                make = partial(_partitioned, case, table, column, method)
                yield Mutation("partitions", make, FIRST_LENGTH, method, 1000)
    for table, columns in tables_of(case).items():
        for column in [name for name, _ in columns if name in names_in(case.sql)][:2]:
            for kind in ("", "unique "):
                index = f"create {kind}index on {table} ({column});", f"analyze {table};"
                name = f"{'a unique' if kind else 'an'} index on {column}"
                yield Mutation(name, always(with_data(case, *index)), 0, table, commonness=0.95)
    for name, (template, ordinary) in _OF_THE_SESSION.items():
        yield many(name, template.replace("#", NUMBER), ordinary, 0.4)
    for name, (template, ordinary) in _OF_THE_TRANSACTION.items():
        if not is_in_transaction(case.setup):
            make = partial(_in_transaction, case, template.replace("#", NUMBER))
            yield Mutation(name, make, FIRST_LENGTH, "", ordinary, promise=0.6)


def _with_copies(case: Case, template: str, count: int) -> Case:
    return with_data(case, f"{for_each(template, count)};")


def _with_columns(case: Case, table: str, count: int) -> Case:
    """After all rows are in, and so with a default."""
    columns = joined(f"add more{NUMBER} int default 0", ", ")
    return with_data(
        case, f"select 'alter table {table} ' || {columns} from {series(count)} \\gexec"
    )


def _partitioned(case: Case, table: str, column: str, method: str, count: int) -> Case:
    at = all_tables(case)[table]
    parent = f"{case.setup[at].removesuffix(';')} partition by {method} ({column});"
    bounds = _BOUNDS[method].replace("COUNT", str(count)).replace("#", NUMBER)
    children = for_each(f"create table part{NUMBER} partition of {table} {bounds}", count)
    more = [f"{children.replace(', g)', ', g - 1)')};"]
    more += [f"create table rest partition of {table} default;"] * (method != "hash")
    return replace(case, setup=(*case.setup[:at], parent, *more, *case.setup[at + 1 :]))


def _in_transaction(case: Case, template: str, count: int) -> Case:
    """The data is the transaction's own, so that each look at it has to ask about the rest."""
    setup = (re.sub(r"(?i)^vacuum\s+(\(.*?\)|analyze)?", "analyze ", each) for each in case.setup)
    more = f"select {joined(template, '; ')} from {series(count)} \\gexec"
    sql = re.sub(r"(?ms)\Abegin;(.*)^rollback;", r"savepoint s;\1rollback to s;", case.sql)
    marks = ["create table marks (i int);"] * ("marks" in template)
    return replace(case, setup=(*marks, "begin;", *setup, more), sql=sql)
