"""Why a query got slower, from EXPLAIN ANALYZE on two builds; and the settings worth trying."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Node = Mapping[str, Any]

_GROSS = 10
"""An estimate is wrong if it is off by this factor."""
_BLOCK_BYTES = 8192
_LEAST_SPILL = 100 << 10
_SWITCHES = {
    "Nested Loop": "enable_nestloop",
    "Hash Join": "enable_hashjoin",
    "Merge Join": "enable_mergejoin",
    "Memoize": "enable_memoize",
    "Materialize": "enable_material",
    "Incremental Sort": "enable_incremental_sort",
    "Hashed Aggregate": "enable_hashagg",
    "Gather Merge": "enable_gathermerge",
    "Bitmap Heap Scan": "enable_bitmapscan",
    "Index Only Scan": "enable_indexonlyscan",
    "Index Scan": "enable_indexscan",
    "Seq Scan": "enable_seqscan",
    "Sort": "enable_sort",
}
_LAST_RESORTS = (
    *(("random_page_cost", "1.1"), ("work_mem", "64MB")),
    *(("join_collapse_limit", "1"), ("join_collapse_limit", "20")),
)


@dataclass(frozen=True)
class Explained:
    """What EXPLAIN (FORMAT JSON) gave for each statement of a step."""

    statements: Sequence[Node]

    def nodes(self) -> Iterator[Node]:
        waiting = [each["Plan"] for each in self.statements]
        while waiting:
            yield (node := waiting.pop())
            waiting += node.get("Plans", ())

    @property
    def shape(self) -> list[str]:
        return [f"{_name(node)} {node.get('Index Name', '')}" for node in self.nodes()]

    @property
    def kinds(self) -> Counter[str]:
        return Counter(map(_kind, self.nodes()))

    def total(self, key: str) -> float:
        return sum(each.get(key, each["Plan"].get(key, 0)) for each in self.statements)

    @property
    def ran(self) -> bool:
        return any("Execution Time" in each for each in self.statements)

    @property
    def seconds(self) -> float:
        return (self.total("Planning Time") + self.total("Execution Time")) / 1000

    @property
    def spilled_bytes(self) -> float:
        """By the statement that spills most."""
        blocks = (each["Plan"].get("Temp Written Blocks", 0) for each in self.statements)
        return float(max(blocks, default=0) * _BLOCK_BYTES)

    @property
    def jit_level(self) -> int:
        used = [each["JIT"]["Options"] for each in self.statements if "JIT" in each]
        return max((1 + each["Inlining"] + each["Optimization"] for each in used), default=0)

    def worst_estimate(self) -> tuple[float, Node]:
        """Of too few rows. A node that gave fewer than expected may have been stopped early."""
        ratios = ((n.get("Actual Rows", 0) / max(1, n["Plan Rows"]), n) for n in self.nodes())
        return max(ratios, key=lambda pair: pair[0], default=(0.0, {}))


def _kind(node: Node) -> str:
    return "Hashed " * (node.get("Strategy") == "Hashed") + str(node["Node Type"])


def _name(node: Node) -> str:
    return _kind(node) + (f" on {node['Relation Name']}" if "Relation Name" in node else "")


def _spills_more(old: Explained, new: Explained) -> bool:
    return new.spilled_bytes > max(2 * old.spilled_bytes, _LEAST_SPILL)


def causes(old: Explained, new: Explained) -> Iterator[str]:
    """As clauses about the new build."""
    if old.shape != new.shape:
        yield "it has another plan"
    if new.jit_level > old.jit_level:
        yield "JIT optimizes it" if old.jit_level else "JIT compiles it"
    if not (old.ran and new.ran):
        return
    if _spills_more(old, new):
        before = f"{old.spilled_bytes / 2**20:.1f} MB" if old.spilled_bytes else "nothing"
        yield f"it spills {new.spilled_bytes / 2**20:.1f} MB to disk, against {before}"
    error, node = new.worst_estimate()
    if error > _GROSS and error > _GROSS / 2 * old.worst_estimate()[0]:
        rows = f"{node['Plan Rows']:,.0f}, and there are {node['Actual Rows']:,.0f}"
        yield f"its estimate of the rows from {_name(node)} is {rows}"
    planning = [each.total("Planning Time") for each in (old, new)]
    if planning[1] - planning[0] > max(1, planning[0], 500 * (new.seconds - old.seconds)):
        yield f"planning takes {planning[1]:.1f} ms, against {planning[0]:.1f} ms"
    read = [e.total("Shared Hit Blocks") + e.total("Shared Read Blocks") for e in (old, new)]
    if read[1] > 2 * read[0] + 10:
        yield f"it reads {read[1]:,.0f} buffers, against {read[0]:,.0f}"


def remedies(old: Explained, new: Explained) -> Iterator[tuple[str, str]]:
    """Settings that bear on the causes, the most telling first."""
    if new.jit_level:
        yield "jit", "off"
    if _spills_more(old, new):
        needed = (megabytes for megabytes in (16, 64, 256) if megabytes << 20 > new.spilled_bytes)
        yield from (("work_mem", f"{megabytes}MB") for megabytes in (*needed, 1024))
    if old.shape == new.shape:
        return
    gained = new.kinds - old.kinds
    if any(kind.startswith("Gather") for kind in gained):
        yield "max_parallel_workers_per_gather", "0"
    for kinds in (gained, new.kinds):
        yield from ((switch, "off") for kind, switch in _SWITCHES.items() if kind in kinds)
    yield from _LAST_RESORTS
