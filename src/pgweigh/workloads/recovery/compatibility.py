"""Whether one build can recover a cluster that another wrote."""

from __future__ import annotations

from pathlib import Path

from pgweigh.builds import Build
from pgweigh.builds.installation import share_directory
from pgweigh.errors import BadInput
from pgweigh.workloads.control_file import read_control_file
from pgweigh.workloads.snapshots import Snapshots

_CONTROL_FIELDS = (
    "pg_control version number",
    "Catalog version number",
    "Maximum data alignment",
    "Database block size",
    "Blocks per segment of large relation",
    "WAL block size",
    "Maximum length of identifiers",
    "Maximum columns in an index",
    "Maximum size of a TOAST chunk",
)


def cannot_read(reader: str, writer: str, detail: str | None) -> BadInput:
    return BadInput(
        f'build "{reader}" cannot replay the WAL of "{writer}"',
        detail=detail,
        hint='With wal_from = "each", every build replays WAL of its own.',
    )


def require_readable(reader: Build, writer: Build, snapshots: Snapshots) -> None:
    ours, theirs = (_format(build, snapshots.initial(build)) for build in (reader, writer))
    for name, value in ours.items():
        if value != theirs[name]:
            raise cannot_read(reader.name, writer.name, f"They differ in: {name}.")


def _format(build: Build, datadir: Path) -> dict[str, object]:
    control = read_control_file(build, datadir)
    with min((datadir / "pg_wal").glob("0*")).open("rb") as segment:
        magic = segment.read(2)
    # A patch may add a catalog or an index, and leave the catalog's version to its committer.
    catalogs = [
        line
        for line in (share_directory(build.prefix) / "postgres.bki").read_bytes().splitlines()
        if not line.startswith(b"insert")
    ]
    return {
        "major version": build.major,
        **{name: control.get(name) for name in _CONTROL_FIELDS},
        "WAL format": magic,
        "system catalogs": catalogs,
        "initdb options": sorted(build.spec.initdb),
    }
