"""Data directories: make, copy and remove."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import stat
from pathlib import Path

from pgweigh import process
from pgweigh.builds import Build
from pgweigh.cluster.full_disk import blaming_full_disk, raise_if_disk_is_full
from pgweigh.deadline import Deadline
from pgweigh.errors import RunFailed
from pgweigh.temporary import remove_tree as remove_tree

SUPERUSER = "postgres"
_SMALL_BYTES = 1 << 20
_TABLESPACES = "pgweigh_tablespaces"


def checksums_by_default(build: Build) -> bool:
    """This came months into the work on 18, so the version does not tell."""
    return "--no-data-checksums" in _initdb_help(
        build.program("initdb"), build.info.identity, *build.env.items()
    )


@functools.cache
def _initdb_help(initdb: Path, _identity: str, *env: tuple[str, str]) -> str:
    return process.run([initdb, "--help"], env=dict(env), check=False).text


def init_datadir(build: Build, path: Path, *, checksums: bool) -> None:
    """Run initdb in an empty directory of the server's user, with choices equal for all builds."""
    options = ["--no-sync", "--auth=trust", f"--username={SUPERUSER}", "--locale=C", "-E", "UTF8"]
    if checksums:
        options.append("--data-checksums")
    elif checksums_by_default(build):
        options.append("--no-data-checksums")
    finished = process.run(
        [build.program("initdb"), *options, *build.spec.initdb, "-D", path],
        env=build.env,
        user=process.server_user(),
        check=False,
    )
    if finished.status != 0:
        error = RunFailed(
            f'initdb of build "{build.name}" failed',
            detail=process.tail(finished.errors, 40),  # room for a backtrace after its cause
            hint="Check the build's initdb options, and any patch that changes the catalog.",
        )
        raise_if_disk_is_full(error, path.parent)
        raise error


def copy_datadir(source: Path, target: Path, deadline: Deadline | None = None) -> None:
    """Copy a stopped cluster into a directory of the server's user, empty or stripped."""
    with blaming_full_disk(target.parent):
        _copy(source, target, deadline)
        for link in list(target.glob("pg_tblspc/*")):
            _take_in_tablespace(link, source, target, deadline)


def _take_in_tablespace(link: Path, source: Path, target: Path, deadline: Deadline | None) -> None:
    """Give the copy a tablespace of its own, behind a link as pg_upgrade and recovery expect."""
    own = target / _TABLESPACES / link.name
    if not own.exists():
        own.mkdir(parents=True)
        for directory in (own.parent, own):
            shutil.chown(directory, target.stat().st_uid, target.stat().st_gid)
            directory.chmod(0o700)
        if link.is_symlink():
            version = (source / "PG_VERSION").read_text().strip()
            for files in (source / "pg_tblspc" / link.name).glob(f"PG_{version}_*"):
                _copy(files, own / files.name, deadline)
        else:
            link.rename(own)
    link.unlink(missing_ok=True)
    link.symlink_to(own)


def _copy(source: Path, target: Path, deadline: Deadline | None) -> None:
    # No reflinks: the first write to each shared block would pay for the copy while timed.
    argv: process.Argv = ["cp", "-a", "--update", "--reflink=never", "-T", "--", source, target]
    finished = process.run(argv, deadline=deadline, check=False)
    if finished.status != 0:
        raise RunFailed("could not copy a cluster", process.tail(finished.errors, 2))


def strip_copy(source: Path, copy: Path, copied_at: float) -> None:
    """Leave only the small files that are still as in `source`. Making those is most of a copy.

    Large files go, so that no luck in where they lie in memory lasts from round to round.
    """
    with os.scandir(source) as entries:
        originals = {entry.name: entry.stat(follow_symlinks=False) for entry in entries}
    with os.scandir(copy) as entries:
        found = [(entry.name, entry.stat(follow_symlinks=False)) for entry in entries]
    for name, now in found:
        original = originals.get(name)
        if original and stat.S_ISDIR(original.st_mode) and stat.S_ISDIR(now.st_mode):
            strip_copy(source / name, copy / name, copied_at)
        elif not (original and _is_kept(original, now, copied_at)):
            remove_tree(copy / name)


def _is_kept(original: os.stat_result, now: os.stat_result, copied_at: float) -> bool:
    # A write within a tick of the file system's clock may leave a file's time as it was.
    tick = 0.05 if now.st_mtime_ns % 10**9 else 2.0
    return (
        stat.S_ISREG(now.st_mode)
        and now.st_size == original.st_size <= _SMALL_BYTES
        and (now.st_mode, now.st_mtime_ns) == (original.st_mode, original.st_mtime_ns)
        and now.st_mtime < copied_at - tick
    )


def flush_files(directory: Path) -> None:
    """Write a fresh copy's files to disk, so that a timed fsync does not have to."""
    process.run(["sync", "--data", "--", *filter(Path.is_file, directory.iterdir())])


def flush_tree(path: Path) -> None:
    process.run(["sync", "--file-system", "--", path])


def evict_tree(path: Path) -> None:
    """Drop a cluster's files from the kernel's cache. This needs no privilege."""
    flush_tree(path)
    for file in filter(Path.is_file, path.rglob("*")):
        with contextlib.suppress(FileNotFoundError), file.open("rb") as opened:
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def tree_bytes(path: Path) -> int:
    return sum(file.lstat().st_size for file in path.rglob("*") if file.is_file())
