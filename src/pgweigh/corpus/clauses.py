"""The parts of a query, drawn at random: columns, conditions and joins."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from pgweigh.corpus.description import ALIAS, Column, Link, Schema, Table, quoted

T = TypeVar("T")
_JOINS = ("join",) * 12 + ("left join",) * 6 + ("right join", "full join")


class Source(NamedTuple):
    alias: str
    table: Table

    def __str__(self) -> str:
        return f"{self.table.name} {self.alias}"

    def of(self, column: Column) -> str:
        return column.sql.replace(ALIAS, self.alias)

    def all_of(self, columns: Sequence[Column]) -> str:
        return ", ".join(map(self.of, columns))


class Neighbour(NamedTuple):
    """A table that can be joined to one that the query already has."""

    known: Source
    source: Source
    link: Link

    @property
    def on(self) -> str:
        pairs = zip(self.link.columns, self.link.other_columns, strict=True)
        return " and ".join(f"{self.source.of(b)} = {self.known.of(a)}" for a, b in pairs)

    @property
    def outer(self) -> str:
        return self.known.all_of(self.link.columns)

    @property
    def inner(self) -> str:
        return self.source.all_of(self.link.other_columns)


@dataclass
class Body:
    """FROM and WHERE."""

    sources: list[Source]
    tables: str
    conditions: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"from {self.tables}{where(self.conditions)}"


def where(conditions: Sequence[str]) -> str:
    return f" where {' and '.join(conditions)}" if conditions else ""


class Writer:
    """For one query."""

    def __init__(self, schema: Schema, chance: random.Random) -> None:
        self.schema, self.chance = schema, chance
        self.used: list[Table] = []

    def pick(self, *choices: T) -> T:
        return self.chance.choice(choices)

    def maybe(self, share: float) -> bool:
        return self.chance.random() < share

    def source(self, table: Table | None = None) -> Source:
        """Without a table, the better connected of two."""
        links = self.schema.links
        table = table or max(
            self.chance.choices(self.schema.tables, k=self.pick(1, 2)),
            key=lambda each: len(links[each]) + len(each.indexes) + bool(each.partition_key),
        )
        self.used.append(table)
        return Source(f"t{len(self.used)}", table)

    def neighbour(self, known: Source, *, multiplies: bool | None = None) -> Neighbour:
        links = self.schema.links[known.table]
        link = self.pick(*([each for each in links if each.multiplies == multiplies] or links))
        return Neighbour(known, self.source(link.other), link)

    def column(self, table: Table) -> Column:
        """More often one that an index or the partitions can serve."""
        keys = [key for index in table.indexes for key in index.keys if key.is_scalar]
        keys += table.partition_key * 3
        return self.chance.choice(keys if keys and self.maybe(0.55) else table.scalars)

    def value(self, column: Column) -> str:
        if column.common and (not column.bounds or self.maybe(0.4)):
            return self.pick(column.common[0], self.pick(*column.common))
        return self.pick(*column.bounds)

    def keys(self, body: Body, most: int = 3) -> list[str]:
        """To sort or group by: often an index's, in or out of its order."""
        source = self.pick(body.sources[0], self.pick(*body.sources))
        indexes = [i for i in source.table.indexes if all(key.is_scalar for key in i.keys)]
        keys = []
        if indexes and self.maybe(0.6):
            keys = [source.of(key) for key in self.pick(*indexes).keys[: self.pick(1, 2, 3)]]
        if not keys or self.maybe(0.4):
            keys += [self.any_column(body) for _ in range(self.pick(1, 1, 2))]
        return list(dict.fromkeys(keys[:: self.pick(1, 1, 1, -1)]))[:most]

    def order(self, keys: Sequence[str]) -> str:
        way = self.pick("", "", " desc")
        odd = (" desc", " nulls first")
        return ", ".join(key + (self.pick(*odd) if self.maybe(0.08) else way) for key in keys)

    def any_column(self, body: Body) -> str:
        source = self.pick(*body.sources)
        return source.of(self.pick(*source.table.scalars))

    def outputs(self, body: Body) -> str:
        return ", ".join(dict.fromkeys(self.any_column(body) for _ in range(self.pick(1, 1, 2, 3))))

    def extreme(self, source: Source) -> str:
        column = self.column(source.table)
        name = self.pick("min", "max") if column.category in "DNST" else "count"
        return f"{name}({source.of(column)})"

    def aggregate(self, body: Body) -> str:
        source = self.pick(*body.sources)
        column = self.pick(*source.table.scalars)
        sql = source.of(column)
        return self.pick(
            "count(*)",
            f"{self.pick('sum', 'avg') if column.is_exact_number else 'count'}({sql})",
            self.extreme(source),
            self.pick(
                f"count({sql})",
                f"count(distinct {sql})",
                f"count(*) filter (where {sql} > {self.value(column)})",
                f"cardinality(array_agg({sql} order by {sql}))",
            ),
        )

    def conditions(self, source: Source, *numbers: int) -> list[str]:
        return [self.condition(source) for _ in range(self.pick(*numbers))]

    def condition(self, source: Source) -> str:
        draw = self.chance.random()
        if draw < 0.15 and source.table.indexes:
            return self._for_an_index(source)
        if draw > 0.9:
            arms = (self._simple(source) for _ in range(self.pick(2, 2, 3)))
            return f"({' or '.join(arms)})"
        return f"not ({self._simple(source)})" if draw > 0.88 else self._simple(source)

    def _simple(self, source: Source) -> str:
        column = self.column(source.table)
        return self.comparison(source.of(column), column)

    def comparison(self, sql: str, column: Column) -> str:
        value, draw = self.value(column), self.chance.random()
        if column.category == "B":
            test = (
                f"{sql} is {self.pick('', 'not ')}{self.pick('true', 'false', 'unknown', 'null')}"
            )
            return self.pick(sql, f"not {sql}", f"{sql} {self.pick('=', '<>')} {value}", test, test)
        if draw < 0.2:
            return f"{sql} = {value}"
        if draw < 0.3:
            return self._disguised(sql, column)
        if draw < 0.56:
            is_pattern = column.category == "S" and self.maybe(0.6)
            return self._pattern(sql, value) if is_pattern else self._range(sql, column)
        if draw < 0.75:
            count = self.pick(2, 2, 3, 3, 5, 12, 40)
            values = list(dict.fromkeys(self.value(column) for _ in range(count)))
            rows = ", ".join(f"({each}::{column.type})" for each in values[:5])
            array = f"array[{', '.join(values + ['null'] * self.maybe(0.1))}]::{column.type}[]"
            return self.pick(
                *[f"{sql} in ({', '.join(values)})"] * 3,
                *["(" + " or ".join(f"{sql} = {each}" for each in values[:12]) + ")"] * 2,
                f"{sql} not in ({', '.join(values)})",
                f"{sql} {self.pick('= any', '= any', '<> all', '< any', '>= all')} ({array})",
                f"{sql} in (values {rows})",
            )
        if draw < 0.85:
            return f"{sql} is {self.pick('', 'not ')}null"
        return self.pick(
            f"{sql} <> {value}",
            f"{sql} is {self.pick('', 'not ')}distinct from {value}",
            f"coalesce({sql}, {value}) = {self.value(column)}",
            f"({sql} = {value} or {sql} is null)",
            f"{sql} {self.pick('=', '<', '>=')} (select {value}::{column.type})",
            f"case when {sql} > {value} then 1 else 0 end = 1",
            f"{sql} = {self.pick(sql, f'{value} and {sql} = {self.value(column)}')}",
        )

    def _disguised(self, sql: str, column: Column) -> str:
        """A plain comparison, once the planner has simplified it or the executor has started."""
        value, other = (f"{self.value(column)}::{column.type}" for _ in range(2))
        stable = self.pick("now() > '2000-01-01'", "current_user <> ''")
        constant = self.pick(
            f"coalesce({self.pick('null', other)}, {value})",
            f"nullif({value}, {self.pick(other, 'null')})",
            f"{self.pick('greatest', 'least')}({value}, {other})",
            f"case when {self.pick('true', '1 = 0', stable, stable)} then {value} else {other} end",
            f"{value}::text::{column.type}",
            f"(array[{value}])[1]",
            f"{value}::{self.pick('bigint', 'numeric')}" if column.is_exact_number else value,
        )
        plain = f"{sql} {self.pick('=', '=', '=', '<', '>=')} {value}"
        return self.pick(
            *[f"{sql} {self.pick('=', '=', '=', '<', '>=')} {constant}"] * 5,
            *[f"{sql} is not distinct from {self.pick(value, value, constant, 'null')}"] * 2,
            f"{value} {self.pick('=', '>')} {sql}",
            f"({plain}) {self.pick('is true', 'is not false', 'is not unknown', '= true')}",
            self.pick(f"not ({sql} <> {value})", f"({plain} or false)", f"{plain} and {stable}"),
            self.pick(f"coalesce({plain}, false)", f"case when true then {plain} end"),
            f"{self.pick(f'coalesce({sql}, {other})', f'{sql}::{column.type}')} = {value}",
            f"{sql} {self.pick('between symmetric', 'not between')} {value} and {other}",
        )

    def _range(self, sql: str, column: Column) -> str:
        if not column.bounds:
            return f"{sql} {self.pick('<', '<=', '>', '>=')} {self.value(column)}"
        bounds = column.bounds
        width = min(len(bounds) - 1, self.pick(0, 1, 1, 2, 5, 10, 25, 60))
        start = self.chance.randrange(len(bounds) - width)
        return self.pick(
            f"{sql} {self.pick('<', '<=')} {bounds[width]}",
            f"{sql} {self.pick('>', '>=')} {bounds[-1 - width]}",
            f"{sql} between {bounds[start]} and {bounds[start + width]}",
        )

    def _pattern(self, sql: str, value: str) -> str:
        text = value[1:-1].replace("''", "'")
        start, end = text[: self.pick(1, 2, 3, 6, 7)], text[-3:]
        prefix = quoted(f"{start}%")
        return self.pick(
            *[f"{sql} like {prefix}"] * 3,
            f"{sql} {self.pick('ilike', 'not like')} {prefix}",
            f"{sql} like {self.pick(value, quoted(f'%{end}'), quoted(f'%{end}%'))}",
            f"{sql} ~ {quoted('^' + ''.join(filter(str.isalnum, start)))}",
            f"starts_with({sql}, {quoted(start)})",
        )

    def _for_an_index(self, source: Source) -> str:
        index = self.pick(*source.table.indexes)
        first, keys = index.keys[0], [key for key in index.keys if key.is_scalar]
        parts = [f"({index.predicate.replace(ALIAS, source.alias)})"] * bool(index.predicate)
        if first.category == "A" and first.elements:
            element = f"array[{self.pick(*first.elements)}]::{first.type}"
            parts.append(f"{source.of(first)} {self.pick('@>', '&&')} {element}")
        elif first.type in ("jsonb", "inet") and (first.common or first.bounds):
            operator = "@>" if first.type == "jsonb" else "<<="
            parts.append(f"{source.of(first)} {operator} {self.value(first)}")
        elif len(keys) > 1 and self.maybe(0.3):
            values = ", ".join(map(self.value, keys))
            parts.append(f"({source.all_of(keys)}) {self.pick('<', '>', '>=', '=')} ({values})")
        elif keys:
            *leading, last = keys[: self.pick(1, 2, 2, 3)]
            skipped = self.maybe(0.25)
            parts += [f"{source.of(key)} = {self.value(key)}" for key in leading[skipped:]]
            parts.append(self.comparison(source.of(last), last))
        return " and ".join(parts) or self._simple(source)

    def relation(self, source: Source) -> str:
        """The table, or now and then a subquery with the same columns."""
        if not self.maybe(0.12):
            return str(source)
        inner = self.source(source.table)
        rows, condition = f"select * from {inner}", self.condition(inner)
        query = self.pick(
            *[f"{rows} where {condition}"] * 2,
            f"{rows} where {condition} offset 0",
            f"{rows} where {condition} union all {rows} where ({condition}) is not true",
            f"{rows} order by {inner.of(self.column(inner.table))}",
        )
        return f"({query}) {source.alias}"

    def body(self, *sizes: int, filters: Sequence[int] = (0, 1, 1, 1, 2, 2)) -> Body:
        """Of so many tables. Few joins give more rows than the largest table has."""
        grain = self.source()
        body = Body([grain], self.relation(grain))
        for _ in range(self.pick(*sizes) - 1):
            known = self.pick(*body.sources)
            if known is not grain and all(e.multiplies for e in self.schema.links[known.table]):
                known = grain
            near = self.neighbour(known, multiplies=None if known is grain else False)
            grain = near.source if near.link.multiplies else grain
            self._join(body, near)
        for _ in range(self.pick(*filters)):
            body.conditions.append(self.condition(self.pick(*body.sources)))
        if len(body.sources) > 1 and self.maybe(0.12):
            body.conditions.append(self._across(*self.chance.sample(body.sources, 2)))
        return body

    def _join(self, body: Body, near: Neighbour) -> None:
        joined, on = self.relation(near.source), [near.on]
        body.sources.append(near.source)
        if self.maybe(0.1):
            far = self.neighbour(near.source, multiplies=False)
            joined = f"({joined} {self.pick('join', 'left join')} {far.source} on {far.on})"
            body.sources.append(far.source)
        if self.maybe(0.15):
            on.append(self.condition(self.pick(near.source, near.source, near.known)))
        body.tables += f" {self.pick(*_JOINS)} {joined} on {' and '.join(on)}"

    def _across(self, one: Source, other: Source) -> str:
        column = self.pick(*one.table.scalars)
        alike = [each for each in other.table.scalars if each.family == column.family]
        if alike and self.maybe(0.5):
            return (
                f"{one.of(column)} {self.pick('<', '>=', '<>', '=')} {other.of(self.pick(*alike))}"
            )
        arms = (f"{self._simple(one)} and {self._simple(other)}" for _ in range(2))
        return f"({' or '.join(self.pick(list(arms), [self._simple(one), self._simple(other)]))})"
