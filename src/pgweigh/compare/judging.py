"""How two answers differ, once chance is ruled out."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from enum import Enum, auto

from pgweigh.compare.answers import FLOAT_TYPES, NUMBER_TYPES, Answer, Column

_SHORTEST_FLOATS_SINCE = 12
_FINE, _COARSE = 1e-9, 1e-5


class Difference(Enum):
    NONE = auto()
    CHANCE = auto()
    """They differ only where two runs of the baseline differ too."""
    NOTATION = auto()
    """Equal numbers of another type or scale."""
    ORDER = auto()
    """The same rows in another order, though the query asks for one."""
    VALUES = auto()


def float_tolerance(*majors: int) -> float:
    """Older releases print floats with fewer digits."""
    return _FINE if len({major >= _SHORTEST_FLOATS_SINCE for major in majors}) == 1 else _COARSE


def difference(
    old: Answer,
    new: Answer,
    old_again: Callable[[], Answer | None],
    *,
    ordered: bool,
    tolerance: float = _FINE,
) -> Difference:
    """`old_again` gives a second run of the baseline, and is called only if the two differ.

    If that run gives no answer, nothing shows chance, and the difference stands.
    """
    changed = _other_values(old, new, tolerance)
    regrouped = old.any_order != new.any_order and not any(
        map(_float_on_one_side, _pairs(old, new))
    )
    moved = _other_order(old, new) if ordered else set()
    if old.rows == new.rows and not (changed or regrouped or moved):
        alike = all(map(_written_alike, _pairs(old, new)))
        return Difference.NONE if alike else Difference.NOTATION
    again = old_again() or old
    if again.rows != old.rows:
        return Difference.CHANCE
    unstable = _other_values(old, again, tolerance)
    if old.rows != new.rows or changed - unstable:
        return Difference.VALUES
    if regrouped and again.any_order == old.any_order:
        return Difference.VALUES
    return Difference.ORDER if moved - unstable - _other_order(old, again) else Difference.CHANCE


def _pairs(old: Answer, new: Answer) -> list[tuple[Column, Column]]:
    return list(itertools.zip_longest(old.columns, new.columns, fillvalue=Column()))


def _other_values(old: Answer, new: Answer, tolerance: float) -> set[int]:
    return {
        index
        for index, (a, b) in enumerate(_pairs(old, new))
        if (a.any_order != b.any_order and not _float_on_one_side((a, b)))
        or (_both_numbers(a, b) and abs(a.total - b.total) > tolerance * a.magnitude)
    }


def _other_order(old: Answer, new: Answer) -> set[int]:
    return {
        index
        for index, (a, b) in enumerate(_pairs(old, new))
        if a.in_order != b.in_order and not _float_on_one_side((a, b))
    }


def _both_numbers(a: Column, b: Column) -> bool:
    return a.type in NUMBER_TYPES and b.type in NUMBER_TYPES


def _float_on_one_side(pair: tuple[Column, Column]) -> bool:
    """Only their sums can compare such columns."""
    return _both_numbers(*pair) and sum(column.type in FLOAT_TYPES for column in pair) == 1


def _written_alike(pair: tuple[Column, Column]) -> bool:
    a, b = pair
    return a.padding == b.padding and (a.type == b.type or not _both_numbers(a, b))
