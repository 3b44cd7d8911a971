"""A source tree as a value: what each file holds, wherever it came from."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pgweigh.builds.cache import digest

SOURCE_DIRECTORIES = ("src", "contrib", "config", "doc")
BUILD_FILES = ("configure", "meson.build", "meson_options.txt", "meson.options", "GNUmakefile.in")

Files = dict[str, str]
"""By relative path: git's id for the content, then `x` if the file is executable."""


def file_id(content: bytes, executable: bool = False) -> str:
    blob = hashlib.sha1(b"blob %d\0" % len(content), usedforsecurity=False)
    blob.update(content)
    return blob.hexdigest() + "x" * executable


def is_executable(identifier: str) -> bool:
    return identifier.endswith("x")


def affects_build(path: str) -> bool:
    return path in BUILD_FILES or path.partition("/")[0] in SOURCE_DIRECTORIES


@dataclass(frozen=True)
class SourceTree:
    files: Files = field(repr=False)
    fetch: Callable[[Files], Iterable[bytes]]
    """Gives the contents of some of the files, in their order."""
    label: str
    held: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """The contents that `fetch` does not have, by path."""
    commit: str | None = None
    repository: Path | None = None
    notes: tuple[str, ...] = ()

    @functools.cached_property
    def digest(self) -> str:
        return digest({path: file for path, file in self.files.items() if affects_build(path)})

    @functools.cached_property
    def major(self) -> int | None:
        """None if this is not PostgreSQL's source."""
        text = b"".join(self.read(name) or b"" for name in ("configure", "meson.build"))
        found = re.search(rb"PACKAGE_VERSION='(\d+)|\sversion: '(\d+)", text)
        return int(found[1] or found[2]) if found else None

    def read(self, path: str) -> bytes | None:
        return dict(self.contents([path]))[path] if path in self.files else None

    def contents(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        wanted = {}
        for path in paths:
            if path in self.held:
                yield path, self.held[path]
            else:
                wanted[path] = self.files[path]
        if wanted:
            yield from zip(wanted, self.fetch(wanted), strict=True)

    def with_file(self, path: str, content: bytes, executable: bool) -> SourceTree:
        files = {**self.files, path: file_id(content, executable)}
        return dataclasses.replace(self, files=files, held={**self.held, path: content})

    def without(self, paths: Iterable[str]) -> SourceTree:
        files = dict(self.files)
        for path in paths:
            del files[path]
        return dataclasses.replace(self, files=files)

    def with_notes(self, notes: Iterable[str]) -> SourceTree:
        return dataclasses.replace(self, notes=tuple(dict.fromkeys((*self.notes, *notes))))
