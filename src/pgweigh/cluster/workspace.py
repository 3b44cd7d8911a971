"""The temporary directory of one run, removed at its end or else by the next run."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from pgweigh import process
from pgweigh.errors import BadInput
from pgweigh.temporary import claimed_directory

# A socket's path holds 107 bytes, and ours add about 45 to the parent directory's.
_LONGEST_SOCKET_PARENT = 55


class Workspace:
    """Only pgweigh and its servers can enter `path`."""

    def __init__(self) -> None:
        self._stack = contextlib.ExitStack()
        self._numbers = itertools.count()

    def __enter__(self) -> Self:
        parent = scratch_parent()
        with contextlib.ExitStack() as stack:
            self.path = self._sockets = stack.enter_context(_claimed_directory(parent))
            if len(os.fsencode(parent)) > _LONGEST_SOCKET_PARENT or not _is_plain(parent):
                self._sockets = stack.enter_context(_claimed_directory(Path("/tmp")))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def new_path(self, name: str) -> Path:
        """A path that nothing uses yet."""
        return self.path / f"{name}-{next(self._numbers)}"

    def client_directory(self, name: str) -> Path:
        """A new directory for pgweigh's own user alone."""
        path = self.new_path(name)
        path.mkdir(mode=0o700)
        return path

    def server_directory(self, name: str) -> Path:
        """A new directory for the server's user alone."""
        return _hand_over(self.client_directory(name))

    def socket_directory(self) -> Path:
        path = self._sockets / f"s{next(self._numbers)}"
        path.mkdir(mode=0o700)
        return _hand_over(path)


def _hand_over(path: Path) -> Path:
    if user := process.server_user():
        os.chown(path, user.uid, user.gid)
    return path


def _is_plain(path: Path) -> bool:
    """Whether it can stand in a list of socket directories, and in a shell word, unquoted."""
    return all(c.isascii() and (c.isalnum() or c in "/._-") for c in str(path))


def scratch_parent() -> Path:
    if chosen := os.environ.get("PGWEIGH_SCRATCH"):
        path = Path(chosen).absolute()
        if not _is_usable(path):
            raise BadInput(
                f"PGWEIGH_SCRATCH names {path}, which servers cannot use",
                hint="Name a directory that you can write to and the server's user can enter.",
            )
        return path
    # /var/tmp is on a disk, where /tmp is often in memory and would hide all I/O.
    for candidate in (os.environ.get("TMPDIR"), "/var/tmp", "/tmp"):
        if candidate and _is_usable(Path(candidate)):
            return Path(candidate).absolute()
    raise BadInput("there is no directory for temporary clusters", hint="Set PGWEIGH_SCRATCH.")


def _is_usable(path: Path) -> bool:
    return path.is_dir() and os.access(path, os.W_OK) and process.server_user_can_read(path)


@contextlib.contextmanager
def _claimed_directory(parent: Path) -> Iterator[Path]:
    with claimed_directory(parent) as path:
        if user := process.server_user():
            os.chown(path, -1, user.gid)
            path.chmod(0o710)
        yield path
