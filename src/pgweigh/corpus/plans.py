"""Whether two outputs of EXPLAIN are one plan, and which plans changed in the same way."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pgweigh.compare import shape

T = TypeVar("T")
_COSTS = re.compile(r"  \(cost=[\d.]+\.\.([\d.]+) rows=(\d+) width=\d+\)$", re.MULTILINE)
_LINE = re.compile(
    r"^(?: *->  .*|\S.*"
    r"| +((?:Index|Hash|Merge|TID) Cond|(?:Join |One-Time )?Filter|Run Condition|Order By"
    r"|(?:Sort|Presorted|Group|Hash|Cache) Key|Subplans Removed|Workers Planned): .*)",
    re.MULTILINE,
)
"""The nodes, and what they do. A patch that makes EXPLAIN say more has changed no plan."""
_VARIANT = re.compile(
    r" (?:using|on) .*|^(?:Parallel|Partial|Finalize) | Backward"
    r"|(?<=Loop) .*| (?:Left|Right|Full|Semi|Anti)\b"
)
_JOBS = tuple(map(re.compile, ("Join$|Loop", "Scan", "Aggregate|Unique|Group$", "")))
_FOLLOWERS = ("Hash", "Bitmap Index Scan")
"""These only come and go with another node."""


@dataclass(frozen=True)
class Plan:
    text: str

    @property
    def cost(self) -> float:
        return float(found[1]) if (found := _COSTS.search(self.text)) else 0.0

    @property
    def rows(self) -> int:
        """That the whole query is expected to give."""
        return int(found[2]) if (found := _COSTS.search(self.text)) else 0

    @property
    def bare(self) -> str:
        return _COSTS.sub("", self.text)

    @property
    def shape(self) -> tuple[str, ...]:
        return shape(self.bare)

    def is_like(self, other: Plan, *, to_the_letter: bool) -> bool:
        """Releases spell conditions differently, so between them only the nodes are compared."""
        if not to_the_letter:
            return self.shape == other.shape
        own, theirs = ([line[0] for line in _LINE.finditer(p.bare)] for p in (self, other))
        return own == theirs

    def kinds(self) -> Counter[str]:
        names = (_VARIANT.sub("", node) for node in self.shape)
        return Counter(name for name in names if name not in _FOLLOWERS)

    def clauses(self) -> Counter[str]:
        return Counter(filter(None, _LINE.findall(self.bare)))


def ways(old: Plan, new: Plan) -> list[str]:
    """All that may be the heart of a change, in words."""
    for before, after in ((old.kinds(), new.kinds()), (old.clauses(), new.clauses())):
        if found := list(_exchanges(sorted(before - after), sorted(after - before))):
            return found
    indexes = [sorted(re.findall(r"(?:using|Index Scan on) \S+", plan.bare)) for plan in (old, new)]
    if indexes[0] != indexes[1]:
        return ["another index is used"]
    return ["the joins are in another order" if old.shape != new.shape else "the clauses differ"]


def _exchanges(lost: Sequence[str], gained: Sequence[str]) -> Iterator[str]:
    """A node is replaced only by one that does the same job."""
    for job in _JOBS:
        old, new = ([name for name in side if job.search(name)] for side in (lost, gained))
        lost, gained = ([name for name in side if not job.search(name)] for side in (lost, gained))
        yield from (f"{a} became {b}" for a, b in itertools.product(old, new))
        yield from (f"{a} is gone" for a in old if not new)
        yield from (f"{b} is new" for b in new if not old)


def alike(changes: Mapping[T, tuple[list[str], float]]) -> Iterator[tuple[str, list[T]]]:
    """Given each one's ways and weight, groups them under as few ways as will do, heaviest first.

    One cause often brings other changes with it, which vary from query to query.
    """
    left = dict(changes)
    while left:
        weights: dict[str, float] = {}
        for own, weight in left.values():
            for way in own:
                weights[way] = weights.get(way, 0) + weight * (1 + 0.1 / len(own))
        heaviest = max(weights, key=weights.__getitem__)
        group = [key for key, (own, _) in left.items() if heaviest in own]
        yield heaviest, group
        for key in group:
            del left[key]
