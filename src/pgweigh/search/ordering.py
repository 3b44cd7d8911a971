"""Orders in which the first few of a list are as unlike each other as they can be."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def interleaved(lists: Iterable[Iterable[T]]) -> Iterator[T]:
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*lists)))


def varied(items: Iterable[T], key: Callable[[T], Hashable]) -> Iterator[T]:
    """The first of each kind, then the second of each, and so on."""
    return interleaved(grouped(items, key).values())
