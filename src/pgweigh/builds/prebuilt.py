"""Releases from conda-forge. Nothing here imports rattler unless it has to use the network."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from pgweigh.builds import installation
from pgweigh.builds.cache import Entry, Record, Say, digest, newest_release, version_order
from pgweigh.errors import BadInput, PgweighError, RunFailed

CHANNEL = "conda-forge"
T = TypeVar("T")


def resolve(release: str) -> str:
    """The exact version that `16` or `16.4` stands for."""
    if "." not in release:
        return newest_release("release", release, lambda: _look_up(release))
    return release if entry(release).record() else _look_up(release)


def entry(version: str) -> Entry:
    return Entry(f"release-{version}")


def _look_up(release: str) -> str:
    versions = sorted(_ask_channel(_versions), key=version_order)
    major = release.partition(".")[0]
    minors = [version for version in versions if version.startswith(f"{major}.")]
    if release in minors:
        return release
    if minors and release == major:
        return minors[-1]
    offered = minors or list(dict.fromkeys(version.partition(".")[0] for version in versions))
    raise BadInput(
        f"there is no prebuilt release {release}",
        detail=f"{CHANNEL} has {', '.join(offered)}.",
        hint="Use one of those, or name a source tarball or a git ref.",
    )


async def _versions(downloads: Path) -> set[str]:
    import rattler

    gateway = rattler.Gateway(cache_dir=downloads / "index")
    found = await gateway.query(
        [CHANNEL], [rattler.Subdir.current()], ["postgresql"], recursive=False
    )
    versions = {str(record.version) for records in found for record in records}
    return {version for version in versions if re.fullmatch(r"\d\d+\.\d+", version)}


@contextlib.contextmanager
def open_prefix(version: str, say: Say) -> Iterator[tuple[Path, Record]]:
    """The installed release and its facts."""

    def fill(path: Path) -> Record:
        say(f"downloading PostgreSQL {version} from {CHANNEL}")
        packages = _ask_channel(lambda downloads: _install(version, path / "install", downloads))
        facts = installation.read_facts(path / "install")
        return {
            "description": f"PostgreSQL {version} from {CHANNEL}",
            "facts": {**facts, "identity": digest(packages)},
        }

    with entry(version).use(fill, say) as record:
        yield entry(version).path / "install", record["facts"]


async def _install(version: str, prefix: Path, downloads: Path) -> list[str]:
    import rattler

    records = await rattler.solve(
        [CHANNEL],
        [f"postgresql =={version}", "tzdata"],  # the packages before 13 forget to ask for it
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
    return sorted(record.file_name for record in records)


def _ask_channel(request: Callable[[Path], Coroutine[Any, Any, T]]) -> T:
    import asyncio

    # A thread of its own, because the caller may be inside an event loop, as in a notebook.
    with (
        Entry("downloads-conda").use_as_folder(f"packages from {CHANNEL}") as downloads,
        ThreadPoolExecutor(1) as pool,
    ):
        try:
            return pool.submit(asyncio.run, request(downloads)).result()
        except PgweighError:
            raise
        except Exception as error:  # rattler's errors have no common base
            raise RunFailed(
                f"cannot get PostgreSQL from {CHANNEL}",
                detail=str(error)[:800],
                hint="Check the network and the free disk space, or name an installation.",
            ) from error
