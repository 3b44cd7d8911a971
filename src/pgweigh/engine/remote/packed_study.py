"""A study with all its files, for a machine that shares no file system with this one."""

from __future__ import annotations

import gzip
import io
import os
import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pgweigh.builds.cache import digest
from pgweigh.builds.extensions import export
from pgweigh.builds.plan import load_source
from pgweigh.builds.source_tree import SourceTree, is_executable
from pgweigh.errors import BadInput
from pgweigh.study import Source, Study, input_files
from pgweigh.study.build_model import Extension
from pgweigh.study.model import rewritten

_MOST_BYTES = 1 << 30
_SOURCES = Path("/pgweigh-sources")
"""Where packed sources appear among the files; no such directory is needed."""
_KEPT_TARBALLS = 2
_tarballs: dict[str, bytes] = {}
"""The latest, since the jobs of a queue or a history share their sources."""


@dataclass(frozen=True)
class PackedStudy:
    study: Study
    files: dict[Path, tuple[bytes, int]]
    """Contents and modes, by their paths on the sending machine."""
    commits: dict[str, str]
    """By the text of each source that was a git ref, which a tarball no longer tells."""

    def unpack(self, root: Path) -> Study:
        """Lay the files out under `root` as they lay under `/`, so that relative paths hold."""

        def moved(value: Any) -> Any:
            if isinstance(value, Source) and value.kind == "installation":
                return value  # it belongs to its machine, so each worker must have its own
            if isinstance(value, Path):
                return root / os.path.normpath(value).lstrip("/")
            return None

        for path, (content, mode) in self.files.items():
            target = moved(path)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
            target.chmod(mode & 0o755)
        study: Study = rewritten(self.study, moved)
        study.directory.mkdir(parents=True, exist_ok=True)
        return study


def pack(study: Study, say: Callable[[str], None], *, with_checks: bool = False) -> PackedStudy:
    """As a rule, checks stay behind, and run on this machine."""
    study = study if with_checks else study.model_copy(update={"checks": {}})
    paths = [path for path in input_files(study) if path.is_file()]
    if sum(path.stat().st_size for path in paths) > _MOST_BYTES:
        raise BadInput(
            "the study's files are too large to send to workers",
            detail="The limit is 1 GB in all.",
            hint="Generate the data in the set-up script, or run without --scheduler.",
        )
    files = {path: (path.read_bytes(), path.stat().st_mode) for path in paths}
    commits: dict[str, str] = {}
    packed: dict[Source, Source] = {}

    def as_files(value: Any) -> Source | Extension | None:
        if isinstance(value, Extension) and value.commit:
            path = _SOURCES / value.commit / value.path.name
            with tempfile.TemporaryDirectory() as folder:
                export(value, Path(folder))
                for file in filter(Path.is_file, Path(folder).rglob("*")):
                    files[path / file.relative_to(folder)] = (
                        file.read_bytes(),
                        file.stat().st_mode,
                    )
            return Extension(name=value.name, path=path)
        if not isinstance(value, Source) or value.kind in ("release", "installation"):
            return None
        if value not in packed:
            path = _SOURCES / f"{len(packed)}.tar.gz"
            content, commit = _tarball(value, say)
            files[path] = (content, 0o644)
            commits.update({value.text: commit} if commit else {})
            packed[value] = Source(kind="tarball", text=value.text, path=path)
        return packed[value]

    return PackedStudy(rewritten(study, as_files), files, commits)


def _tarball(source: Source, say: Callable[[str], None]) -> tuple[bytes, str | None]:
    snapshot = load_source(source, say)
    key = digest(snapshot.files)
    _tarballs[key] = _tarballs.pop(key, b"") or _archive(snapshot)
    for old in list(_tarballs)[:-_KEPT_TARBALLS]:
        del _tarballs[old]
    return _tarballs[key], snapshot.commit


def _archive(snapshot: SourceTree) -> bytes:
    """The same bytes for the same files, so that a worker unpacks them once."""
    buffer = io.BytesIO()
    with (
        gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=1, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as archive,
    ):
        for path, content in snapshot.contents(sorted(snapshot.files)):
            member = tarfile.TarInfo(f"postgresql/{path}")
            member.size = len(content)
            member.mode = 0o755 if is_executable(snapshot.files[path]) else 0o644
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()
