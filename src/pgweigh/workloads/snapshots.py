"""Stopped clusters that are made once and copied for each round."""

from __future__ import annotations

import contextlib
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar, cast

from pgweigh.builds import Build
from pgweigh.cluster import Workspace, copy_datadir, init_datadir, remove_tree
from pgweigh.cluster.datadir import strip_copy
from pgweigh.cluster.full_disk import blaming_full_disk
from pgweigh.deadline import Deadline
from pgweigh.model import Point
from pgweigh.script import is_dump, script_files, variables_used
from pgweigh.script.dumps import refuse_empty
from pgweigh.study import BaseWorkload, Study, workload_at

T = TypeVar("T")
_PERMANENT = "initdb"
# These steer how a query runs, and not what it stores.
_LEAVES_DATA_ALONE = re.compile(
    r"enable_.*|.*_cost|jit.*|geqo.*|effective_.*|.*_collapse_limit|plan_cache_mode|work_mem"
    r"|hash_mem_multiplier|shared_buffers|temp_buffers|huge_pages|io_.*|max_connections"
    r"|synchronous_commit|fsync|track_.*|log_.*|constraint_exclusion"
)


class Snapshots:
    def __init__(self, workspace: Workspace, *, checksums: bool) -> None:
        self.checksums = checksums
        self._workspace = workspace
        self._paths: dict[tuple[Hashable, Hashable], Path] = {}
        self._values: dict[Path, object] = {}
        self._stripped: dict[Path, list[Path]] = defaultdict(list)
        self._locks: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)

    def get(self, group: Hashable, key: Hashable, make: Callable[[Path], None]) -> Path:
        """`make` fills an empty directory, the first time. `group` decides how long it is kept."""
        with self._locks[group, key]:
            if (group, key) not in self._paths:
                path = self._workspace.server_directory("snapshot")
                try:
                    with blaming_full_disk(self._workspace.path):
                        make(path)
                except BaseException:
                    remove_tree(path)
                    raise
                self._paths[group, key] = path
            return self._paths[group, key]

    def derived(self, group: Hashable, key: Hashable, make: Callable[[Path], T]) -> T:
        """What `make` returned when it filled its directory."""

        def fill(path: Path) -> None:
            self._values[path] = make(path)

        return cast(T, self._values[self.get(group, key, fill)])

    def initial(self, build: Build) -> Path:
        """A cluster as initdb leaves it."""
        key = (build.info.identity, build.spec.initdb)
        return self.get(
            _PERMANENT, key, lambda path: init_datadir(build, path, checksums=self.checksums)
        )

    @contextlib.contextmanager
    def copy(self, snapshot: Path, deadline: Deadline, *, recycle: bool) -> Iterator[Path]:
        """With `recycle`, its untouched small files go into a later copy."""
        try:
            path = self._stripped[snapshot].pop()
        except IndexError:
            path = self._workspace.server_directory("data")
        with contextlib.ExitStack() as unless_kept:
            unless_kept.callback(remove_tree, path)
            copied_at = time.time()
            copy_datadir(snapshot, path, deadline)
            yield path
            if recycle:
                with contextlib.suppress(OSError):
                    strip_copy(snapshot, path, copied_at)
                    self._stripped[snapshot].append(path)
                    unless_kept.pop_all()

    def keep_only(self, groups: Container[Hashable]) -> None:
        while self._stripped:
            for path in self._stripped.popitem()[1]:
                remove_tree(path)
        for group, key in list(self._paths):
            if group != _PERMANENT and group not in groups:
                remove_tree(self._paths.pop((group, key)))


_surveys: dict[Path, tuple[list[Path], Hashable, set[str]]] = {}
"""For each set-up: its files, their state, and the variables that they then used."""


def _variables_used(path: Path) -> set[str]:
    """Each point asks, and a program may edit the files between two runs."""
    if path not in _surveys or _surveys[path][1] != _state(_surveys[path][0]):
        refuse_empty(path)
        files = [path] if (dump := is_dump(path)) else script_files(path)
        _surveys[path] = (files, _state(files), set() if dump else variables_used(path))
    return _surveys[path][2]


def _state(files: list[Path]) -> Hashable:
    found = (file.stat() for file in files if file.exists())
    return tuple((each.st_ino, each.st_size, each.st_ctime_ns) for each in found)


def setup_variables(spec: BaseWorkload) -> set[str]:
    return set[str]().union(*map(_variables_used, spec.setups))


def setup_group(study: Study, point: Point) -> Hashable:
    """Equal for points whose `setup` does the same."""
    spec = workload_at(study, point)
    used = setup_variables(spec)
    values = tuple((name, repr(value)) for name, value in point.params if name in used)
    return (spec.setups, values, spec.extensions, spec.database, spec.vacuum)


def settings_that_shape_data(settings: Mapping[str, str], spec: BaseWorkload) -> Hashable:
    text = b"".join(path.read_bytes() for path in spec.setups if not is_dump(path)).lower()
    return tuple(
        (name, value)
        for name, value in sorted(settings.items())
        if not _LEAVES_DATA_ALONE.fullmatch(name) or name.encode() in text
    )
