"""The corpus for a schema and a seed."""

from __future__ import annotations

import random
import re
from collections.abc import Collection
from dataclasses import dataclass

from pgweigh.analysis.notes import listed
from pgweigh.corpus import shapes
from pgweigh.corpus.clauses import Writer
from pgweigh.corpus.description import Schema

SIZE = 5200
"""A few may fail, as when two collations meet."""
_TRIES = 3
_UNDER_OTHER_SETTINGS = 0.2
_PARTITIONWISE = ("enable_partitionwise_join = on", "enable_partitionwise_aggregate = on")
_SETTINGS = (
    *[("random_page_cost = 1.1",)] * 3,
    *[("work_mem = '64kB'",), ("work_mem = '64MB'",)] * 2,
    # Small tables then get the plans of large ones.
    *[("parallel_setup_cost = 10", "min_parallel_table_scan_size = '64kB'")] * 2,
    ("effective_cache_size = '1MB'",),
    ("enable_hashjoin = off",),
    ("enable_hashagg = off",),
    ("enable_nestloop = off",),
    ("enable_seqscan = off",),
    ("enable_bitmapscan = off",),
    ("join_collapse_limit = 1", "from_collapse_limit = 1"),
    _PARTITIONWISE,
)
_SHAPE_WORDS = {
    "extremes": "min() or max()",
    "first rows": "LIMIT",
    "common table": "WITH query",
    "recursion": "WITH RECURSIVE",
    "distinct": "DISTINCT",
    "joined aggregate": "join with an aggregate",
    "grouping": "GROUP BY",
    "window": "window function",
    "partitions": "query over partitions",
}
_CLAUSE = re.compile(
    r"""('[^']*'|"[^"]*"|distinct from|(?:left|right|full) join)"""
    r"| (?=(?:from|where|(?:left |right |full )?join|group by|order by|having|union) )"
)


@dataclass(frozen=True)
class Query:
    sql: str
    shape: str
    tables: tuple[str, ...]
    settings: tuple[str, ...]
    """As SET statements."""

    @property
    def title(self) -> str:
        """It holds no value, so a bundle can keep it."""
        shape = _SHAPE_WORDS.get(self.shape, self.shape)
        more = f" and {len(self.tables) - 2} more" if self.tables[3:] else ""
        tables = ", ".join(self.tables[:2]) + more if more else listed(self.tables)
        return f"{shape} on {tables}"

    @property
    def laid_out(self) -> str:
        """With a line for each clause."""
        return _CLAUSE.sub(lambda found: found[1] or "\n  ", self.sql)

    @property
    def size(self) -> int:
        return len(self.sql) + 100 * len(self.tables) + 300 * bool(self.settings)


def generate(schema: Schema, seed: int, fixed: Collection[str] = ()) -> list[Query]:
    """Those of one shape come together. None changes a setting that is `fixed`."""
    chance, whole = random.Random(seed), sum(shapes.SHAPES.values())
    found: dict[tuple[str, tuple[str, ...]], Query] = {}
    share = 0.0
    for shape, weight in shapes.SHAPES.items() if schema.tables else ():
        share += weight / whole
        wanted = round(SIZE * share)
        for _ in range(_TRIES * (wanted - len(found))):
            writer, chosen = Writer(schema, chance), list[str]()
            sql = f"{shape(writer)};"
            if shape is shapes.partitions and writer.maybe(0.6):
                chosen += _PARTITIONWISE
            elif writer.maybe(_UNDER_OTHER_SETTINGS):
                chosen += chance.choice(_SETTINGS)
            settings = tuple(f"set {each};" for each in chosen if each.split()[0] not in fixed)
            tables = tuple(dict.fromkeys(t.name for t in writer.used if f"{t.name} t" in sql))
            found[sql, settings] = Query(sql, shape.__name__.replace("_", " "), tables, settings)
            if len(found) == wanted:
                break
    return list(found.values())
