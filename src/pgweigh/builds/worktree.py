"""Lasting trees of source and objects, moved from one snapshot to another by content.

Only the files that differ are written, so only they are newer than the objects, whether the step
is to a new patch, back from one, or to a neighbouring commit.
"""

from __future__ import annotations

import contextlib
import itertools
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pgweigh.builds.cache import (
    Entry,
    Record,
    Say,
    is_locked,
    lock,
    make_directory,
    read_record,
    write_record,
)
from pgweigh.builds.source_tree import SourceTree, is_executable
from pgweigh.deadline import POLL_SECONDS

_NEAR = 0.25
"""A tree of another major release is reused if at most this share of the files differs."""
_HEADER_WEIGHT = 30


@dataclass
class WorkTree:
    entry: Entry
    root: Path
    lock: int
    """Compilers inherit it, so that one that outlives a killed pgweigh keeps the tree locked."""
    state: Record

    @property
    def source(self) -> Path:
        return self.root / "source"

    def remember(self, **facts: Any) -> None:
        self.state.update(facts)
        write_record(self.root / "state.json", self.state)

    def differences(self, snapshot: SourceTree) -> list[str]:
        """The files to write or remove, with any that were changed behind our back."""
        known = self.state["files"]
        stale = [
            path
            for path, identifier in snapshot.files.items()
            if known.get(path) != [identifier, *self._stamp(path)]
        ]
        return [*(known.keys() - snapshot.files.keys()), *stale]

    def _stamp(self, path: str) -> list[int]:
        try:
            status = Path(f"{self.root}/source/{path}").stat()
        except OSError:
            return [0, 0]
        return [status.st_mtime_ns, status.st_size]

    def sync(self, snapshot: SourceTree, paths: list[str]) -> None:
        known = self.state["files"]
        known.update({path: [None] for path in paths})  # unknown, should we be killed
        self.remember(major=snapshot.major)
        for path in paths:
            if path not in snapshot.files:
                self._remove(path)
                del known[path]
        for path, content in snapshot.contents(p for p in paths if p in snapshot.files):
            target = self.source / path
            make_directory(target.parent)
            target.unlink(missing_ok=True)
            target.touch(0o600)
            target.write_bytes(content)
            target.chmod(0o755 if is_executable(snapshot.files[path]) else 0o644)
            known[path] = [snapshot.files[path], *self._stamp(path)]
        self.remember()

    def _remove(self, path: str) -> None:
        (self.source / path).unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # stop at the first directory that is not empty
            for parent in Path(path).parents[:-1]:
                (self.source / parent).rmdir()

    def empty(self) -> None:
        self.remember(configured=False, files={})
        for directory in (self.source, self.root / "build"):
            if directory.exists():
                shutil.rmtree(directory)

    def lend(self) -> contextlib.AbstractContextManager[int]:
        """Tell others not to wait for the tree: it is held for long, maybe by the same caller."""
        return lock(f"{self.entry.name}.lent")


@contextlib.contextmanager
def open_work_tree(
    key: str, snapshot: SourceTree, description: str, say: Say
) -> Iterator[WorkTree]:
    """Lock the nearest tree that was set up for `key`. Waiting for one beats compiling another."""
    with contextlib.ExitStack() as stack:
        for attempt in itertools.count():
            with lock("trees"):
                near = _near_trees(key, snapshot)
                free = [entry for entry in near if not is_locked(f"{entry.name}.work")]
                if free or all(is_locked(f"{entry.name}.lent") for entry in near):
                    entry = free[0] if free else _unused_entry()
                    root = stack.enter_context(entry.use_as_folder(description, 0o755))
                    descriptor = stack.enter_context(lock(f"{entry.name}.work"))
                    state = read_record(root / "state.json")
                    tree = WorkTree(entry, root, descriptor, state or {})
                    if not state:
                        tree.state.update(key=key, major=snapshot.major, files={}, configured=False)
                        tree.remember(new_because=_why_new(snapshot, bool(near)))
                    break
            if attempt == 0:
                say("waiting for another pgweigh that is compiling")
            time.sleep(POLL_SECONDS * 5)
        yield tree


def _why_new(snapshot: SourceTree, in_use: bool) -> str:
    if in_use:
        return "a check is using the work tree that would serve"
    states = (read_record(entry.path / "files/state.json") for entry in Entry.all("tree-"))
    if any(state and state["major"] == snapshot.major for state in states):
        return f"the cached work trees of {snapshot.major} have another compiler, flags or options"
    return f"the cache has no work tree of {snapshot.major}"


def _near_trees(key: str, snapshot: SourceTree) -> list[Entry]:
    costs = {}
    for entry in Entry.all("tree-"):
        state = read_record(entry.path / "files/state.json")
        if state and state["key"] == key:
            known = state["files"]
            differing = [p for p, file in snapshot.files.items() if known.get(p, [""])[0] != file]
            if state["major"] == snapshot.major or len(differing) < _NEAR * len(snapshot.files):
                costs[entry] = sum(_HEADER_WEIGHT if p.endswith(".h") else 1 for p in differing)
    return sorted(costs, key=costs.__getitem__)


def _unused_entry() -> Entry:
    entries = (Entry(f"tree-{number}") for number in itertools.count(1))
    return next(e for e in entries if not e.path.exists() and not is_locked(f"{e.name}.work"))
