"""A run directory as one attachment."""

from __future__ import annotations

import os
import tarfile
from collections.abc import Iterator
from pathlib import Path

from pgweigh.builds import archives
from pgweigh.builds.sources import MAX_SOURCE_FILES, MAX_SOURCE_MEGABYTES
from pgweigh.engine.keeping import INPUTS, SOURCES
from pgweigh.engine.manifest import refuse_changed_inputs
from pgweigh.errors import BadInput
from pgweigh.results import RunDirectory
from pgweigh.study.unsaved import new_folder

SUFFIXES = (".tar.gz", ".tgz")
_TOP = "pgweigh-run"
_OWN_FILES = ("manifest.json", "records.jsonl")
_OWN_FOLDERS = (SOURCES, "artifacts", "reproducers")


def write_bundle(directory: RunDirectory, report: str, target: Path) -> None:
    if not target.name.endswith(SUFFIXES):
        raise BadInput("a bundle's name must end in .tar.gz", where=str(target))
    if directory.manifest.inputs_root is None:
        refuse_changed_inputs(directory.manifest.inputs)
        hint = f"Repeat it with `pgweigh run {directory.path}`, and bundle that run."
        raise BadInput("this run is from a pgweigh that kept no files", hint=hint)
    draft = new_folder()
    (draft / "report.txt").write_text(report, encoding="utf-8")
    files = [(file, file.relative_to(directory.path)) for file in _files(directory)]
    with tarfile.open(target, "w:gz", dereference=True) as archive:
        for file, name in [(draft / "report.txt", Path("report.txt")), *files]:
            archive.add(file, f"{_TOP}/{name}", filter=_anonymous)


def _files(directory: RunDirectory) -> Iterator[Path]:
    """Only what pgweigh put there."""
    path, manifest = directory.path, directory.manifest
    names = (os.path.relpath(name, manifest.inputs_root) for name in manifest.inputs)
    files = [
        *(path / name for name in _OWN_FILES),
        *(path / INPUTS / name for name in names if archives.stays_inside(name)),
        *(file for name in _OWN_FOLDERS for file in sorted((path / name).rglob("*"))),
    ]
    return (file for file in files if file.is_file() and not file.is_symlink())


def _anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def unpack_bundle(path: Path) -> Path:
    """Into a directory that lasts as long as this process."""
    archives.size_of(path, "bundle")
    allowance = archives.Allowance(str(path), MAX_SOURCE_MEGABYTES, MAX_SOURCE_FILES)
    folder = new_folder()
    with path.open("rb") as file, archives.open_tar(file, str(path)) as archive:
        archives.extract(archive, allowance, folder)
    if not RunDirectory.exists(folder / _TOP):
        hint = "Bundles come from `pgweigh report RUN --bundle`. A dump goes after --setup."
        raise BadInput("this archive is not a bundle", hint=hint, where=str(path))
    return folder / _TOP
