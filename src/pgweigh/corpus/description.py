"""What queries can be written about, as the catalogs and the statistics tell it."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

ALIAS = "\0"
"""Stands for the table's alias in an expression."""

TABLES = """
with recursive remote (oid) as (
  select ftrelid from pg_foreign_table
  union select inhparent from pg_inherits join remote on inhrelid = remote.oid
), tables as (
  select c.oid, c.relkind, c.relispartition from pg_class c
  where c.relkind in ('r', 'p', 'm') and c.relispopulated and c.relpersistence = 'p'
    and c.oid >= 16384 and c.oid not in (table remote)
    and not exists (select from pg_depend
                    where (classid, objid, deptype) = ('pg_class'::regclass, c.oid, 'e'))
)"""
"""The start of a query. Reading a foreign table could reach a server or start a program."""

QUERY = f"""{TABLES}, columns as (
  select a.attrelid, a.attnum, json_build_object(
    'number', a.attnum, 'name', quote_ident(a.attname), 'not_null', a.attnotnull,
    'type', coalesce(nullif(t.typbasetype, 0), t.oid)::regtype::text, 'category', t.typcategory,
    'common', s.most_common_vals::text::text[], 'bounds', s.histogram_bounds::text::text[],
    'elements', s.most_common_elems::text::text[]) as about
  from pg_attribute a join pg_type t on t.oid = a.atttypid
  join pg_class c on c.oid = a.attrelid join pg_namespace n on n.oid = c.relnamespace
  left join lateral (
    select * from pg_stats
    where (schemaname, tablename, attname) = (n.nspname, c.relname, a.attname)
    order by inherited desc limit 1) s on true
  where a.attnum > 0 and not a.attisdropped and c.oid >= 16384 and not c.relispartition
)
select coalesce(json_agg(json_build_object(
  'name', t.oid::regclass::text,
  'columns', (select json_agg(about order by attnum) from columns where attrelid = t.oid),
  'partition_key', (
    select json_agg(distinct own.attnum) from pg_partition_tree(t.oid)
    join pg_partitioned_table on partrelid = relid
    join pg_attribute part on part.attrelid = relid and part.attnum = any (partattrs)
    join pg_attribute own on (own.attrelid, own.attname) = (t.oid, part.attname)),
  'indexes', (
    select json_agg(json_build_object(
      'unique', indisunique, 'predicate', pg_get_expr(indpred, indrelid, true),
      'keys', (select json_agg(json_build_array(
                 indkey[attnum - 1], pg_get_indexdef(indexrelid, attnum, true), about
               ) order by attnum)
               from columns where attrelid = indexrelid and attnum <= indnkeyatts)
    ) order by indexrelid::regclass::text collate "C")
    from pg_index where indrelid = t.oid and indisvalid),
  'references', (
    select json_agg(json_build_array(conkey, confrelid::regclass::text, confkey) order by conname)
    from pg_constraint where conrelid = t.oid and contype = 'f')
) order by t.oid::regclass::text collate "C"), '[]') from tables t where not relispartition;"""

_INTEGERS = ("smallint", "integer", "bigint")
_PLAIN_VALUE = re.compile(r"[^\\\x00-\x1f]{0,80}")
"""Others would need escapes, or make a query long."""
_WORD = re.compile(r"""'(?:[^']|'')*'|(?:::|\.)?(?:"(?:[^"]|"")*"|[\w$]+)\(?""")


@dataclass(frozen=True, eq=False)
class Column:
    """Or an expression that an index has."""

    name: str
    sql: str
    type: str
    category: str
    not_null: bool
    common: tuple[str, ...]
    """The commonest first. These and the next are literals."""
    bounds: tuple[str, ...]
    """The histogram of the other values."""
    elements: tuple[str, ...]

    @property
    def is_scalar(self) -> bool:
        """It can be sorted, grouped and compared with a value."""
        is_ordered = self.category in "BDEINST" or self.type == "uuid"
        return is_ordered and bool(self.common or self.bounds) and not self.type.startswith("reg")

    @property
    def is_exact_number(self) -> bool:
        """Its sum does not depend on the order of the rows."""
        return self.type in (*_INTEGERS, "numeric")

    @property
    def family(self) -> str:
        """Columns of one family can be compared."""
        if self.type in _INTEGERS:
            return "integer"
        return "text" if self.type == "character varying" else self.type


class Index(NamedTuple):
    keys: tuple[Column, ...]
    is_unique: bool
    predicate: str


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    columns: tuple[Column, ...]
    scalars: tuple[Column, ...]
    indexes: tuple[Index, ...]
    partition_key: tuple[Column, ...]

    @property
    def unique_keys(self) -> list[tuple[Column, ...]]:
        plain = (index for index in self.indexes if index.is_unique and not index.predicate)
        return [index.keys for index in plain if set(index.keys) <= set(self.scalars)]


class Link(NamedTuple):
    """A way to join two tables."""

    table: Table
    columns: tuple[Column, ...]
    other: Table
    other_columns: tuple[Column, ...]
    multiplies: bool
    """A row of `table` may match many."""


@dataclass(frozen=True)
class Schema:
    tables: tuple[Table, ...]
    """Those that have statistics."""
    links: Mapping[Table, Sequence[Link]]


def read_schema(answer: str) -> Schema:
    """From the answer to QUERY."""
    described = {each["name"]: each for each in json.loads(answer)}
    numbered = {
        name: {c["number"]: _column(c, f"{ALIAS}.{c['name']}") for c in each["columns"] or ()}
        for name, each in described.items()
    }
    every = (_table(each, numbered[name]) for name, each in described.items())
    tables = {table.name: table for table in every if table.scalars}
    links: dict[Table, list[Link]] = {table: [] for table in tables.values()}
    by_name = _keys_by_name(tables.values())
    for name, table in tables.items():
        declared = [
            Link(
                table,
                tuple(numbered[name][number] for number in own),
                tables[other],
                tuple(numbered[other][number] for number in theirs),
                multiplies=False,
            )
            for own, other, theirs in described[name]["references"] or ()
            if other in tables
        ]
        taken = {link.columns for link in declared}
        guessed = (link for link in _guessed_links(table, by_name) if link.columns not in taken)
        for link in (*declared, *guessed):
            links[table].append(link)
            back = Link(link.other, link.other_columns, table, link.columns, multiplies=True)
            links[link.other].append(back)
    for table in (table for table, own in links.items() if not own):
        key = (*table.unique_keys, (max(table.scalars, key=lambda c: len(c.bounds)),))[0]
        links[table].append(Link(table, key, table, key, multiplies=not table.unique_keys))
    return Schema(tuple(tables.values()), links)


def _column(about: Mapping[str, Any], sql: str) -> Column:
    def literals(key: str) -> tuple[str, ...]:
        values = (v for v in about[key] or () if isinstance(v, str) and _PLAIN_VALUE.fullmatch(v))
        is_bare = about["type"] in _INTEGERS
        return tuple(v if is_bare and v.isdigit() else quoted(v) for v in values)

    facts = about["name"], sql, about["type"], about["category"], about["not_null"]
    return Column(*facts, literals("common"), literals("bounds"), literals("elements"))


def quoted(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def _table(about: Mapping[str, Any], numbered: Mapping[int, Column]) -> Table:
    names = {column.name for column in numbered.values()}

    def qualified(sql: str) -> str:
        return _WORD.sub(lambda word: f"{ALIAS}." * (word[0] in names) + word[0], sql)

    def key(number: int, sql: str, own: Mapping[str, Any]) -> Column:
        return numbered[number] if number else _column(own, qualified(sql))

    indexes = tuple(
        Index(
            tuple(key(*each) for each in index["keys"]),
            index["unique"],
            qualified(index["predicate"] or ""),
        )
        for index in about["indexes"] or ()
    )
    columns = tuple(numbered.values())
    partition_key = (numbered[number] for number in about["partition_key"] or () if number)
    return Table(
        about["name"],
        columns,
        tuple(column for column in columns if column.is_scalar),
        indexes,
        tuple(column for column in partition_key if column.is_scalar),
    )


_Keys = Mapping[str, Sequence[tuple[Table, tuple[Column, ...]]]]


def _keys_by_name(tables: Collection[Table]) -> _Keys:
    """Under the name that a column which refers to them would have."""
    found: dict[str, list[tuple[Table, tuple[Column, ...]]]] = {}
    for table in tables:
        stem = re.sub("ies$", "y", table.name.rpartition(".")[2].strip('"')).removesuffix("s")
        for key in table.unique_keys[:1]:
            name = _bare(key[0])
            found.setdefault(f"{stem.lower()}id" if name == "id" else name, []).append((table, key))
    return found


def _bare(column: Column) -> str:
    return re.sub('["_]', "", column.name.lower())


def _guessed_links(table: Table, keys: _Keys) -> Iterator[Link]:
    """Many schemas declare no foreign keys."""
    own = {_bare(column): column for column in table.scalars}
    for name, first in own.items():
        for other, key in keys.get(name, ())[:3]:
            columns = (first, *(own[_bare(each)] for each in key[1:] if _bare(each) in own))
            if other is not table and [c.family for c in columns] == [c.family for c in key]:
                yield Link(table, columns, other, key, multiplies=False)
