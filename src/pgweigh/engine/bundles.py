"""Opens a bundle, and makes sure that a run's manifest and records belong together."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from pgweigh.builds import archives
from pgweigh.builds.cache import file_digest
from pgweigh.builds.sources import MAX_SOURCE_FILES, MAX_SOURCE_MEGABYTES
from pgweigh.errors import BadInput
from pgweigh.model import Manifest, Round, RunData
from pgweigh.results import RunDirectory, codec
from pgweigh.results.directory import FORMAT
from pgweigh.study.unsaved import new_folder

SUFFIXES = (".tar.gz", ".tgz")
TOP = "pgweigh-run"
_MANIFEST, _RECORDS = "manifest.json", "records.jsonl"
_FOREIGN = "the bundle's records do not belong to its run"
_HINT = "Get a fresh copy of it, or run again."


def seal(folder: Path, manifest: Manifest) -> None:
    """Write a bundle's manifest, tied to the records that lie beside it."""
    sealed = dataclasses.replace(manifest, records_digest=file_digest(folder / _RECORDS))
    (folder / _MANIFEST).write_bytes(codec.encode({"format": FORMAT}, sealed, indent=1))


def unpack_bundle(path: Path) -> Path:
    """Into a directory that lasts as long as this process."""
    archives.size_of(path, "bundle")
    allowance = archives.Allowance(str(path), MAX_SOURCE_MEGABYTES, MAX_SOURCE_FILES)
    folder = new_folder() / TOP
    with path.open("rb") as file, archives.open_tar(file, str(path)) as archive:
        archives.extract(archive, allowance, folder.parent)
    if not RunDirectory.exists(folder):
        hint = "Bundles come from `pgweigh report RUN --bundle`. A dump goes after --setup."
        raise BadInput("this archive is not a bundle", hint=hint, where=str(path))
    try:
        data = RunDirectory.open(folder).read()
    except BadInput as error:
        where = (error.where or "").replace(str(folder), str(path))
        raise BadInput(error.message, error.detail, error.hint, where) from None
    refuse_inconsistent(data, path)
    if data.manifest.records_digest not in (None, file_digest(folder / _RECORDS)):
        detail = f"{_RECORDS} was changed or replaced after the bundle was made."
        raise BadInput(_FOREIGN, detail, _HINT, str(path))
    return folder


def refuse_inconsistent(data: RunData, path: Path) -> None:
    if not data.manifest.builds:
        raise BadInput("the bundle's manifest names no builds", hint=_HINT, where=str(path))
    if stranger := next(_strangers(data), None):
        detail = f"They name {stranger}, which the manifest does not."
        raise BadInput(_FOREIGN, detail, _HINT, str(path))


def _strangers(data: RunData) -> Iterator[str]:
    builds, points = {build.name for build in data.manifest.builds}, set(data.manifest.points)
    for record in data.records:
        parts = (record.spec, *record.samples) if isinstance(record, Round) else (record,)
        for part in parts:
            if (build := getattr(part, "build", None)) and build not in builds:
                yield f'the build "{build}"'
            # A review finds its points as it goes.
            if points and (point := getattr(part, "point", None)) and point not in points:
                yield f'the workload "{point}"'
