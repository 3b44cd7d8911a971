"""What was observed of a build is kept in the cache, so that it is paid for once."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from pgweigh.builds.cache import (
    Entry,
    cache_failure,
    digest,
    file_digest,
    read_record,
    write_record,
)

T = TypeVar("T")
_FORMAT = 1
"""Raise it when a check observes something else than it used to."""
_ENTRY = Entry("checks-results")


def remembered(kind: type[T], key: object, observe: Callable[[], T]) -> T:
    """`key` is JSON that stands for all inputs. If `observe` raises, nothing is kept."""
    adapter = TypeAdapter(kind)
    with _ENTRY.use_as_folder("results of checks") as folder:
        path = folder / f"{digest(_FORMAT, version('pgweigh'), key)}.json"
        if record := read_record(path):
            return adapter.validate_python(record["value"])
        value = observe()
        try:
            write_record(path, {"value": adapter.dump_python(value)})
        except OSError as error:
            raise cache_failure(error) from error
        return value


def contents(paths: Iterable[Path]) -> list[tuple[str, str]]:
    """Stands for some files in a key."""
    return [(path.name, file_digest(path)) for path in paths]
