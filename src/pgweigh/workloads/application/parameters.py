"""Values for the parameters that a log does not give, from the data that they are compared with."""

from __future__ import annotations

import contextlib
import functools
import re
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pgweigh.cluster import Psql, StatementFailed
from pgweigh.cluster.psql import quote_literal, quote_name
from pgweigh.logs import Example
from pgweigh.logs.shapes import SQUASHED_LIST, is_placeholder, parameterized
from pgweigh.script.tokens import fold, tokens
from pgweigh.workloads.application.roles import Column, Reading, Role

_SAMPLED_ROWS = 10_000
_LONGEST_VALUE = 2000
_LIST_LENGTH = 3
_FRACTIONS = (0.01, 0.45, 0.5, 0.51, 0.55, 0.99)
_BOUNDS = {
    ("above", False): (0.5, 0.99),
    ("below", False): (0.5, 0.01),
    ("above", True): (0.45, 0.5),
    ("below", True): (0.55, 0.51),
}
"""By use, and by whether the column has both bounds: the percentiles for many rows and for few."""
_BY_TYPE = (
    (r".*\[\]|jsonb?", "'{}'"),
    (r"smallint|integer|bigint|numeric|real|double precision", "1"),
    (r"boolean", "true"),
    (r"regconfig", "'simple'"),
    (r"date|time.*", "'2024-01-01 12:00'"),
    (r"interval", "'1 day'"),
    (r"uuid", f"'{uuid.UUID(int=1)}'"),
)
_COLUMNS = """
    SELECT n.nspname, c.relname, c.oid::regclass, pg_table_is_visible(c.oid), a.attname,
           CASE WHEN c.relkind IN ('r', 'm', 'p') THEN c.reltuples ELSE 0 END,
           format_type(a.atttypid, NULL), a.attnum IN (
               SELECT unnest(indkey) FROM pg_index WHERE indrelid = c.oid AND indisunique
               EXCEPT
               SELECT unnest(conkey) FROM pg_constraint WHERE conrelid = c.oid AND contype = 'f')
      FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
      JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
     WHERE c.relkind IN ('r', 'm', 'p', 'v') AND c.oid >= 16384 ORDER BY c.oid, a.attnum
"""


class Bound(NamedTuple):
    """A statement that can be run."""

    sql: str
    values: str
    """Those of its parameters, for the report."""


class Binder:
    """The same data gives the same values, so that a resumed run measures the same statements."""

    def __init__(self, psql: Psql) -> None:
        self._psql = psql
        self._tables: dict[str, tuple[str, list[str]]] = {}
        self._rows: dict[str, float] = {}
        self._unique_types: dict[Column, str] = {}
        self._ask = functools.cache(self._first_column)
        self._ranked = functools.cache(self._by_frequency)
        for schema, name, table, visible, column, rows, type_, unique in psql.ask(_COLUMNS):
            entry = self._tables.setdefault(f"{schema}.{name}", (table, []))
            entry[1].append(column)
            self._tables |= {name: entry} if visible == "t" else {}
            self._rows[table] = float(rows)
            self._unique_types |= {Column(table, column): type_} if unique == "t" else {}

    def bind(self, examples: Sequence[Example]) -> tuple[list[Bound], str]:
        """And where the values come from, in words."""
        bound, origin = [], "the log"
        for example in examples:
            sql, values = _one_statement(example.sql), example.values
            if _numbers(sql) <= values.keys():
                bound.append(Bound(_filled(sql, values), _listed(values | parameterized(sql)[1])))
            elif not bound:
                sets, origin = self._from_data(sql, values)
                bound = [Bound(_filled(sql, each), _listed(each)) for each in sets]
                break
        return (bound if len(set(bound)) > 1 else bound[:1]), origin

    def _from_data(self, sql: str, given: dict[int, str]) -> tuple[list[dict[int, str]], str]:
        reading, roles, known = Reading(sql, self._tables), dict[int, Role](), dict(given)
        for at, number in reading.placeholders():
            if number not in known and number not in roles:
                if value := reading.fixed_value(at):
                    known[number] = value
                elif role := reading.role(at):
                    roles[number] = role
        sets = [known | dict(self._values(roles, rare)) for rare in (False, True)]
        if unknown := sorted(_numbers(sql) - (sets[0].keys() & sets[1].keys())):
            guesses = self._guesses(sql, sets[0], unknown)
            sets = [each | guesses for each in sets]
        made_up = sorted({*unknown, *known.keys() - given.keys()})
        if len(made_up) == len(sets[0]):
            return sets, "no column, so they are made up"
        return sets, "the data" + f" ({', '.join(f'${n}' for n in made_up)} made up)" * bool(
            made_up
        )

    def _values(self, roles: Mapping[int, Role], rare: bool) -> Iterator[tuple[int, str]]:
        # Values that one table is searched for together come from one row, so that they match.
        together: dict[str, dict[Column, None]] = defaultdict(dict)
        for role in roles.values():
            if role.use in ("equal", "array", "pattern"):
                together[role.alias][role.column] = None
        seen = Counter[Role]()
        for number, role in roles.items():
            nth, found = seen[role], list[str]()
            seen[role] += 1
            if role.use in ("above", "below"):
                uses = {each.use for each in roles.values() if each.column == role.column}
                found = self._percentile(
                    role.column, _BOUNDS[role.use, {"above", "below"} <= uses][rare]
                )
            elif role.use == "stored" and role.column in self._unique_types:
                found = self._unused(role.column, nth)
            else:
                columns = (role.column,) if role.use == "stored" else tuple(together[role.alias])
                rows = self._ranked(columns)[:: -1 if rare else 1]
                found = list(dict.fromkeys(row[columns.index(role.column)] for row in rows))
            if found and role.use == "array":
                quoted = (re.sub(r'["\\]', r"\\\g<0>", each) for each in found[:_LIST_LENGTH])
                yield number, _literal("{" + ",".join(f'"{each}"' for each in quoted) + "}")
            elif found:
                yield number, _literal(found[nth % len(found)] + "%" * (role.use == "pattern"))
            elif role.use == "stored":
                yield number, "NULL"

    def _sample(self, table: str) -> str:
        if (rows := self._rows[table]) > _SAMPLED_ROWS:
            table += f" TABLESAMPLE BERNOULLI ({100 * _SAMPLED_ROWS / rows:.9f}) REPEATABLE (1)"
        return f"(SELECT * FROM {table} LIMIT {2 * _SAMPLED_ROWS}) sample"

    def _by_frequency(self, columns: tuple[Column, ...]) -> list[list[str]]:
        """The commonest rows, then the rarest. Ties are shuffled: the first key is special."""
        names = ", ".join(f"{_sql(column)}::text" for column in columns)
        short = (f"length({_sql(each)}::text) <= {_LONGEST_VALUE}" for each in columns)
        ranked = f"""
            SELECT {names}, count(*) OVER () pgweigh_all,
                   row_number() OVER (ORDER BY count(*) DESC, md5(concat({names}))) pgweigh_rank
              FROM {self._sample(columns[0].table)} WHERE {" AND ".join(short)} GROUP BY {names}"""
        ends = "pgweigh_rank <= 50 OR pgweigh_rank > pgweigh_all - 50"
        with contextlib.suppress(StatementFailed):
            return self._psql.ask(f"SELECT * FROM ({ranked}) r WHERE {ends} ORDER BY pgweigh_rank")
        return []

    def _percentile(self, column: Column, fraction: float) -> list[str]:
        found = self._ask(
            f"SELECT unnest(percentile_disc(ARRAY{list(_FRACTIONS)}) WITHIN GROUP "
            f"(ORDER BY {_sql(column)}))::text FROM {self._sample(column.table)}"
        )
        return found[_FRACTIONS.index(fraction) :][:1]

    def _unused(self, column: Column, nth: int) -> list[str]:
        """A value that a unique index will accept."""
        name, type_ = _sql(column), self._unique_types[column]
        if type_ == "uuid":
            return [str(uuid.UUID(int=nth + 1))]
        if type_.startswith(("text", "char", "citext")):
            return [f"~{nth}"]
        step = f"interval '{nth + 1} s'" if type_.startswith("time") else nth + 1
        found = self._ask(f"SELECT max({name}) + {step} FROM {column.table}")
        return [found[0] or str(nth + 1)] if found else []

    def _first_column(self, query: str) -> list[str]:
        with contextlib.suppress(StatementFailed):
            return [row[0] for row in self._psql.ask(query)]
        return []

    def _guesses(self, sql: str, known: Mapping[int, str], unknown: list[int]) -> dict[int, str]:
        """By the types that the server infers. Where it can infer none, a number is likeliest."""
        renumbered = {number: f"${place}" for place, number in enumerate(unknown, 1)}
        types = self._first_column(
            f"PREPARE pgweigh AS {_filled(sql, {**known, **renumbered})};\n"
            "SELECT unnest(parameter_types) FROM pg_prepared_statements"
        )
        self._psql.command("DEALLOCATE ALL;")
        if len(types) != len(unknown):
            return dict.fromkeys(unknown, "1")
        return {
            number: next((value for name, value in _BY_TYPE if re.fullmatch(name, type_)), "'1'")
            for number, type_ in zip(unknown, types, strict=True)
        }


def _sql(column: Column) -> str:
    return column.form.format(quote_name(column.name))


def _numbers(sql: str) -> set[int]:
    return {int(token.text[1:]) for token in tokens(sql) if is_placeholder(token)}


def _one_statement(sql: str) -> str:
    """Without comments or its semicolon, and with a shortened list made longer again."""
    last = max(_numbers(sql), default=0) if SQUASHED_LIST in sql else 0
    parts = []
    for token in tokens(sql):
        if token.text == SQUASHED_LIST and last:
            parts += [f", ${last + more}" for more in range(1, _LIST_LENGTH)]
            last += _LIST_LENGTH - 1
        elif token.text != ";":
            # psql would take the end of the slice a[1:n] for a variable.
            parts.append(f": {token.text[1:]}" if token.kind == "variable" else token.text)
    return fold("".join(parts))


def _filled(sql: str, values: Mapping[int, str]) -> str:
    return "".join(values[int(t.text[1:])] if is_placeholder(t) else t.text for t in tokens(sql))


def _literal(text: str) -> str:
    return quote_literal(text) if "\\" in text else quote_literal(text)[1:]


def _listed(values: Mapping[int, str]) -> str:
    return ", ".join(f"${number} = {values[number]}" for number in sorted(values))
