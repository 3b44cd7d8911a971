"""The files of a run directory that a stranger's code may have written."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from pgweigh.errors import RunFailed

Files = dict[str, bytes]
"""By relative path."""
MANIFEST, RECORDS = "manifest.json", "records.jsonl"
_FOLDERS = ("reproducers", "artifacts")
_WANTED = re.compile(
    r"\w[\w-]*\.(jsonl?|json\.gz)|(reproducers|artifacts)/\w[\w.+=-]*\.(toml|sql|txt|folded|log)"
)
"""The directory may be served, so it takes nothing that a browser or a web server would run."""
_MOST_BYTES, _MOST_FILES = 256 << 20, 10_000


def read(run: Path) -> Files:
    """Only regular files, and through no link."""
    files: Files = {}
    room = _MOST_BYTES
    for name, descriptor in _opened(run):
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            files[name] = file.read(room + 1)
        room -= len(files[name])
        if room < 0 or len(files) > _MOST_FILES:
            raise RunFailed("the review left more results than any review has")
    return files


def _opened(path: Path | str, parent: int | None = None) -> Iterator[tuple[str, int]]:
    prefix = "" if parent is None else f"{path}/"
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.suppress(OSError))  # a link, or no permission
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
        stack.callback(os.close, descriptor)
        mode = os.fstat(descriptor).st_mode
        if stat.S_ISREG(mode):
            yield str(path), descriptor
        elif stat.S_ISDIR(mode) and (parent is None or path in _FOLDERS):
            for name in sorted(os.listdir(descriptor)):  # noqa: PTH208
                if prefix + name in _FOLDERS or _WANTED.fullmatch(prefix + name):
                    yield from ((prefix + n, each) for n, each in _opened(name, descriptor))


def write(files: Files, run: Path) -> None:
    """Those that it lacks."""
    for name, content in files.items():
        if _WANTED.fullmatch(name) and not (run / name).exists():
            (run / name).parent.mkdir(parents=True, exist_ok=True)
            (run / name).write_bytes(content)
