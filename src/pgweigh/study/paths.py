"""Finding the files that a user names."""

from __future__ import annotations

import contextlib
import glob
import os
from pathlib import Path

from pgweigh.errors import BadInput
from pgweigh.study.values import check_line, nearest

# os.path is used where pathlib raises: for an unknown ~user, and for a name that is too long.


def absolute(text: str | Path, directory: Path) -> Path:
    path = directory.absolute() / os.path.expanduser(text)  # noqa: PTH111
    check_line(str(path), f"path {str(path)!r}")
    # Dropping ".." from the text would go wrong behind a symbolic link.
    return Path(os.path.realpath(path)) if ".." in path.parts else path


def exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110


def is_directory(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112


def matches(text: str, directory: Path) -> tuple[Path, ...]:
    """The path itself if it exists, else what it matches as a glob, in name order."""
    found = [absolute(text, directory)]
    if not text or not exists(found[0]):
        names = glob.glob(os.path.expanduser(text), root_dir=directory)  # noqa: PTH111, PTH207
        found = [absolute(directory.absolute() / name, directory) for name in sorted(names)]
    for path in found:
        if not is_directory(path):
            check_file(path, "file")  # not a pipe or a dangling link
    return tuple(found)


def is_glob(text: str) -> bool:
    return any(character in text for character in "*?[")


def missing(path: Path, what: str) -> BadInput:
    if is_glob(path.name):
        return BadInput(f'no {what} matches "{path}"')
    neighbours = []
    with contextlib.suppress(OSError):
        neighbours = [each.name for each in path.parent.iterdir()]
    hint = nearest(path.name, neighbours)
    return BadInput(
        f'{what} "{path}" does not exist', hint=hint if hint.startswith("Did you") else None
    )


def check_file(path: Path, what: str) -> None:
    if not exists(path):
        if os.path.islink(path):  # noqa: PTH114
            raise BadInput(f'{what} "{path}" is a link that leads nowhere')
        raise missing(path, what)
    if not path.is_file():
        found = "a directory" if path.is_dir() else "not a regular file"
        hint = None if path.is_dir() else "A pipe can be read only once, so save it to a file."
        raise BadInput(f'{what} "{path}" is {found}', hint=hint)
