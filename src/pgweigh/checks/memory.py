"""What was observed of a build is kept in the cache, so that it is paid for once."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from pgweigh.builds.cache import (
    Entry,
    cache_failure,
    digest,
    file_digest,
    read_record,
    write_record,
)
from pgweigh.checks.parallel import on_all_cpus
from pgweigh.deadline import Deadline

T = TypeVar("T")
_FORMAT = 1
"""Raise it when a check observes something else than it used to."""
_DESCRIPTION = "results of checks"
_ENTRY = Entry("checks-results")


def remembered(kind: type[T], key: object, observe: Callable[[], T]) -> T:
    """`key` is JSON that stands for all inputs. If `observe` raises, nothing is kept."""
    adapter = TypeAdapter(kind)
    with _ENTRY.use_as_folder(_DESCRIPTION) as folder:
        path = _path(folder, key)
        if record := read_record(path):
            return adapter.validate_python(record["value"])
        value = observe()
        try:
            write_record(path, {"value": adapter.dump_python(value)})
        except OSError as error:
            raise cache_failure(error) from error
        return value


def each_remembered(
    kind: Any,
    key: object,
    names: Sequence[str],
    prepare: Callable[[], Callable[[str, Deadline], T]],
) -> dict[str, T]:
    """Observe many things on all CPUs. Each is kept alone, so an interrupted check loses little.

    `prepare` returns the observer. It is called once, and only if something is not yet known.
    """
    with _ENTRY.use_as_folder(_DESCRIPTION) as folder:  # which keeps it from being pruned
        complete = all(read_record(_path(folder, (key, name))) for name in names)
        prepared = functools.cache(prepare)
        if not complete:
            prepared()  # in this thread, where Ctrl-C can end a compile

        def recall(name: str, deadline: Deadline) -> T:
            found: T = remembered(kind, (key, name), lambda: prepared()(name, deadline))
            return found

        return dict(zip(names, on_all_cpus(recall, names), strict=True))


def _path(folder: Path, key: object) -> Path:
    return folder / f"{digest(_FORMAT, version('pgweigh'), key)}.json"


def contents(paths: Iterable[Path]) -> list[tuple[str, str]]:
    """Stands for some files in a key."""
    return [(path.name, file_digest(path)) for path in paths]
