"""Temporary directories that the next pgweigh removes if this one is killed."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

_PREFIX = "pgweigh-work-"
_LOCK = "in-use"


@contextlib.contextmanager
def claimed_directory(parent: Path) -> Iterator[Path]:
    _remove_leftovers(parent)
    path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    # Locked before it has its name, so that no other run takes it for a leftover.
    with (path / "claiming").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (path / "claiming").rename(path / _LOCK)
            yield path
        finally:
            _remove_claimed(path)


@contextlib.contextmanager
def all_in_one_directory() -> Iterator[None]:
    """Meanwhile, whatever `tempfile` makes lies in a claimed directory."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # a command that needs no file must still work
            tempfile.tempdir = str(
                stack.enter_context(claimed_directory(Path(tempfile.gettempdir())))
            )
            stack.callback(setattr, tempfile, "tempdir", None)
        yield


def remove_tree(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        with contextlib.suppress(RecursionError):
            shutil.rmtree(path, ignore_errors=True)
        if path.exists():  # a program has locked it, or nested it too deeply for Python
            for argv in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
                subprocess.run([*argv, "--", path], stderr=subprocess.DEVNULL, check=False)
    else:
        path.unlink(missing_ok=True)


def _remove_claimed(path: Path) -> None:
    # The lock goes last: if this is interrupted, the next run still recognises what is left.
    for entry in path.iterdir():
        if entry.name != _LOCK:
            remove_tree(entry)
    remove_tree(path)


def _remove_leftovers(parent: Path) -> None:
    for path in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            status = path.lstat()
            if status.st_uid != os.geteuid() or path.is_symlink():
                continue
            if (path / _LOCK).exists():
                with (path / _LOCK).open() as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove_claimed(path)
            elif time.time() - status.st_mtime > 60:
                (path / "claiming").unlink(missing_ok=True)
                path.rmdir()
