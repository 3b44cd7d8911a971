"""What the cache holds, and making it smaller."""

from __future__ import annotations

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pgweigh.builds.cache import (
    RECORD,
    Entry,
    cache_dir,
    is_locked,
    lock,
    read_record,
    write_record,
)
from pgweigh.errors import BadInput
from pgweigh.study.values import parse_size

_VARIABLE, _DEFAULT_SIZE = "PGWEIGH_CACHE_SIZE", "20GB"
_SOON_MADE_AGAIN = ("build", "tarball")
_GROWING = ("counts", "counting", "tests", "ccache", "logs", "baselines")
"""Folders from which single files can go."""
_GROWING_SHARE, _TRIMMED_SHARE = 0.25, 0.2
_REMEASURE_SECONDS, _LONGEST_USE = 600, 3600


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


def cache_size() -> int:
    try:
        return parse_size(os.environ.get(_VARIABLE) or _DEFAULT_SIZE)
    except BadInput as error:
        raise BadInput(error.message, hint=error.hint, where=_VARIABLE) from None


def keep_cache_within_size() -> None:
    """Builds go before what takes minutes to make. It is cheap, since sizes are remembered."""
    most = cache_size()
    with contextlib.suppress(BlockingIOError), lock("sizes", wait=False):
        memo = cache_dir() / "sizes.json"
        known, used = _measured(read_record(memo) or {})

        def total(*kinds: str) -> float:
            return sum(size for name, (size, _) in known.items() if name.startswith(kinds))

        if total("") > most and total(*_GROWING) > _GROWING_SHARE * most:
            folders = [name for name in known if name.startswith(_GROWING)]
            _trim(folders, _TRIMMED_SHARE * most)
            known |= {name: [_disk_usage(Entry(name).path), time.time()] for name in folders}
        for name in sorted(known, key=lambda n: (not n.startswith(_SOON_MADE_AGAIN), used[n])):
            if total("") <= most:
                break
            with contextlib.suppress(BlockingIOError), lock(f"{name}.use", wait=False):
                Entry(name).remove()
                del known[name]
        write_record(memo, known)


def _measured(earlier: dict[str, list[float]]) -> tuple[dict[str, list[float]], dict[str, float]]:
    """By entry, its size and when that was measured; and its last use."""
    known: dict[str, list[float]] = {}
    used, now = {}, time.time()
    for path in Entry("").path.iterdir():
        name = path.name
        try:
            used[name] = (path / RECORD).stat().st_mtime
        except OSError:  # it is being made, or was left unfinished and goes first
            known[name], used[name] = [_disk_usage(path), 0], 0.0
            continue
        size, when = earlier.get(name, (0, 0))
        # Only a folder changes. A use that began before the last measuring may have gone on.
        is_due = (path / "files").exists() and now - when > _REMEASURE_SECONDS
        if not when or (is_due and used[name] > when - _LONGEST_USE):
            size, when = _disk_usage(path), now
        known[name] = [size, when]
    return known, used


def _trim(names: list[str], most: float) -> None:
    """Remove the files that were not used for longest. Those with one stem go together."""
    with contextlib.ExitStack() as stack:
        groups = defaultdict(list)
        for name in names:
            with contextlib.suppress(BlockingIOError):
                stack.enter_context(lock(f"{name}.use", wait=False))
                for path, status in _files(Entry(name).path / "files"):
                    groups[path.with_suffix("")].append((path, status))
        left = sum(_bytes(status) for group in groups.values() for _, status in group)
        for group in sorted(groups.values(), key=lambda g: max(s.st_mtime for _, s in g)):
            if left <= most:
                return
            for path, status in sorted(group):
                path.unlink(missing_ok=True)
                left -= _bytes(status)
                if path.parent.name != "files":
                    with contextlib.suppress(OSError):
                        path.parent.rmdir()


def _files(root: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for directory, _, names in os.walk(root):
        for path in (Path(directory, name) for name in names):
            with contextlib.suppress(FileNotFoundError):  # a compile is going on
                yield path, path.lstat()


def _bytes(status: os.stat_result) -> int:
    return status.st_blocks * 512 // max(status.st_nlink, 1)


def _disk_usage(root: Path) -> int:
    return sum(_bytes(status) for _, status in _files(root))
