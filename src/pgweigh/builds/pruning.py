"""What the cache holds, and making it smaller."""

from __future__ import annotations

import contextlib
import os
import time
from dataclasses import dataclass
from pathlib import Path

from pgweigh.builds.cache import RECORD, Entry, is_locked, lock


@dataclass(frozen=True)
class CacheItem:
    name: str
    kind: str
    description: str
    bytes: int
    last_used: float
    """Seconds since the epoch."""
    in_use: bool
    path: Path


def list_cache() -> list[CacheItem]:
    """Every entry, the most recently used first."""
    items = []
    for entry in Entry.all():
        record = entry.record()
        with contextlib.suppress(FileNotFoundError):  # pruned meanwhile
            items.append(
                CacheItem(
                    name=entry.name,
                    kind=entry.name.partition("-")[0],
                    description=record["description"] if record else "unfinished",
                    bytes=_disk_usage(entry.path),
                    last_used=(entry.path / RECORD if record else entry.path).stat().st_mtime,
                    in_use=is_locked(f"{entry.name}.use"),
                    path=entry.path,
                )
            )
    return sorted(items, key=lambda item: -item.last_used)


def prune_cache(
    max_bytes: int | None = None, max_age_seconds: float | None = None
) -> list[CacheItem]:
    """Remove entries, the least recently used first, and return them. None in use is removed.

    What killed builds left behind always goes; with no limit, nothing else does.
    """
    items = list_cache()
    total = sum(item.bytes for item in items)
    removed = []
    for item in sorted(items, key=lambda i: (bool(Entry(i.name).record()), i.last_used)):
        entry = Entry(item.name)
        too_big = max_bytes is not None and total > max_bytes
        too_old = max_age_seconds is not None and time.time() - item.last_used > max_age_seconds
        with contextlib.suppress(BlockingIOError), lock(f"{entry.name}.use", wait=False):
            if too_big or too_old or not entry.record():
                entry.remove()
                total -= item.bytes
                removed.append(item)
    return removed


def _disk_usage(root: Path) -> int:
    total = 0
    for directory, _, names in os.walk(root):
        for name in names:
            with contextlib.suppress(FileNotFoundError):  # a compile is going on
                status = Path(directory, name).lstat()
                total += status.st_blocks * 512 // max(status.st_nlink, 1)
    return total
