"""The cache: directories that appear whole, are shared between processes, and can be pruned.

An entry is finished once it holds its record, which is written last. Users hold a shared lock on
it and pruning needs an exclusive one. The kernel drops locks, so a killed process leaves none.
"""

from __future__ import annotations

import contextlib
import fcntl
import grp
import hashlib
import json
import os
import pwd
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from pgweigh.errors import BadInput, RunFailed

Say = Callable[[str], None]
Record = dict[str, Any]
RECORD = "entry.json"
RECHECK_SECONDS = 24 * 3600


_recordings: list[set[Path]] = []


def say_nothing(_: str) -> None:
    """The default receiver of progress messages."""


def cache_dir() -> Path:
    """The cache's root, created if need be. What is in it gets run, so it must be ours alone."""
    if chosen := os.environ.get("PGWEIGH_CACHE"):
        root = Path(chosen).expanduser().resolve()
    elif os.geteuid() == 0:
        root = Path("/var/cache/pgweigh")  # servers cannot read root's home
    else:
        root = platformdirs.user_cache_path("pgweigh").resolve()
    hint = "Set PGWEIGH_CACHE to a directory that only you can write."
    try:
        make_directory(root)
        status = root.stat()
    except OSError as error:
        raise BadInput(f"cannot create the cache {root}", error.strerror, hint) from None
    if status.st_uid != os.geteuid():
        raise BadInput(f"the cache {root} belongs to another user", hint=hint)
    if status.st_mode & stat.S_IWOTH or (
        status.st_mode & stat.S_IWGRP and not _is_private_group(status.st_gid)
    ):
        raise BadInput(f"other users can write to the cache {root}", hint=f"chmod go-w {root}")
    return root


def _is_private_group(gid: int) -> bool:
    try:
        group, user = grp.getgrgid(gid), pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return False
    return group.gr_name == user and set(group.gr_mem) <= {user}


def make_directory(path: Path, mode: int = 0o755) -> Path:
    """Like `mkdir -p`, whatever the umask."""
    if not path.is_dir():
        make_directory(path.parent)
        try:
            path.mkdir(mode)
            path.chmod(mode)
        except FileExistsError:
            if not path.is_dir():
                raise
    return path


def make_readable(root: Path) -> None:
    """Let everyone read a tree, and only its owner write it."""
    for path in [root, *root.rglob("*")]:
        mode = path.lstat().st_mode
        wanted = 0o755 if mode & stat.S_IXUSR or stat.S_ISDIR(mode) else 0o644
        if not stat.S_ISLNK(mode) and stat.S_IMODE(mode) != wanted:
            path.chmod(wanted)


def note_use(path: Path) -> None:
    """Of a file in a folder, from which those go first that were not used for longest."""
    with contextlib.suppress(FileNotFoundError):
        os.utime(path)
    for used in _recordings:
        used.add(path)


@contextlib.contextmanager
def recording_uses() -> Iterator[set[Path]]:
    """Collects the entries, and the files in folders, that this process uses meanwhile."""
    _recordings.append(set())
    try:
        yield _recordings[-1]
    finally:
        _recordings.pop()


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_record(path: Path) -> Record | None:
    try:
        record: Record = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return record


def write_record(path: Path, record: Record) -> None:
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(json.dumps(record))
    Path(file.name).replace(path)


@contextlib.contextmanager
def lock(name: str, *, shared: bool = False, wait: bool = True) -> Iterator[int]:
    """Hold a lock and yield its descriptor. Without `wait`, may raise BlockingIOError."""
    path = make_directory(cache_dir() / "locks", 0o700) / name
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    try:
        fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)
        yield descriptor
    finally:
        os.close(descriptor)


def is_locked(name: str) -> bool:
    try:
        with lock(name, wait=False):
            return False
    except BlockingIOError:
        return True


@dataclass(frozen=True)
class Entry:
    name: str
    """Its kind, a hyphen, and a key."""

    @staticmethod
    def all(prefix: str = "") -> list[Entry]:
        return [Entry(path.name) for path in sorted(Entry("").path.glob(prefix + "*"))]

    @property
    def path(self) -> Path:
        return make_directory(cache_dir() / "entries") / self.name

    @property
    def record_file(self) -> Path:
        return self.path / RECORD

    def record(self) -> Record | None:
        """None unless the entry is finished."""
        return read_record(self.record_file)

    @contextlib.contextmanager
    def use(self, fill: Callable[[Path], Record], say: Say = say_nothing) -> Iterator[Record]:
        """Keep the entry from being pruned, having `fill` make it first if it is missing."""
        with lock(f"{self.name}.use", shared=True):
            record = self.record() or self._make(fill, say)
            os.utime(self.record_file)
            note_use(self.path)
            yield record

    @contextlib.contextmanager
    def use_as_folder(self, description: str, mode: int = 0o700) -> Iterator[Path]:
        """A directory whose users look after its contents themselves."""
        with self.use(lambda _: {"description": description}):
            yield make_directory(self.path / "files", mode)

    def _make(self, fill: Callable[[Path], Record], say: Say) -> Record:
        if is_locked(f"{self.name}.make"):
            say(f"waiting for another pgweigh that is making {self.name}")
        with lock(f"{self.name}.make"):
            if record := self.record():
                return record
            try:
                self.remove()
                record = fill(make_directory(self.path, 0o700))
                make_readable(self.path)
                write_record(self.record_file, record)
            except BaseException as error:
                shutil.rmtree(self.path, ignore_errors=True)
                if isinstance(error, OSError):
                    raise cache_failure(error) from error
                raise
            return record

    def remove(self) -> None:
        self.record_file.unlink(missing_ok=True)
        if self.path.exists():
            shutil.rmtree(self.path)


def cache_failure(error: OSError) -> RunFailed:
    return RunFailed(
        f"cannot write to the cache {cache_dir()}",
        detail=str(error),
        hint='If the disk is full, run "pgweigh cache prune" or set PGWEIGH_CACHE.',
    )


def newest_release(kind: str, major: str, look_up: Callable[[], str]) -> str:
    """The newest minor release. `look_up` is asked at most daily, and may fail if one is cached."""
    cached = [e.name.split("-")[1] for e in Entry.all(f"{kind}-{major}.") if e.record()]
    memo = make_directory(cache_dir() / "newest") / f"{kind}-{major}.json"
    known = read_record(memo)
    if known and known["version"] in cached and time.time() - known["time"] < RECHECK_SECONDS:
        return str(known["version"])
    try:
        cached.append(look_up())
    except (BadInput, RunFailed):
        if not cached:
            raise
    version = max(cached, key=version_order)
    write_record(memo, {"version": version, "time": time.time()})
    return version


def version_order(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split("."))
