"""Reads and writes a run directory, so that a crash at any moment loses no finished record."""

from __future__ import annotations

import fcntl
import json
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pgweigh import model
from pgweigh.errors import BadInput, RunFailed
from pgweigh.results import codec, stages
from pgweigh.results.artifacts import exports, safe_name
from pgweigh.temporary import remove_tree

FORMAT = 3
_MANIFEST = "manifest.json"
_RECORDS = "records.jsonl"
_BLOCK = 2**16
_TAGS: dict[type[model.Record], str] = {
    model.Outline: "outline",
    model.Round: "round",
    model.Ending: "ending",
    model.Profile: "profile",
    model.CheckResult: "check",
    model.Note: "note",
    model.Machine: "machine",
    model.Reach: "reach",
    model.Suspect: "suspect",
    model.Survey: "survey",
    model.Problem: "problem",
    model.MoreRounds: "more",
}
_KINDS: dict[str, Any] = {tag: kind for kind, tag in _TAGS.items()} | {"stage": stages.Stage}


class RunDirectory:
    """One run's stored results. Get one from `create` or `open`."""

    def __init__(self, path: Path, manifest: model.Manifest) -> None:
        self.path = path
        self.manifest = manifest
        self._appending = threading.Lock()

    @classmethod
    def create(
        cls,
        path: Path | str,
        manifest: model.Manifest,
        fill: Callable[[Path], None] | None = None,
    ) -> RunDirectory:
        """`fill` adds other files. If that fails, the directory is left empty."""
        path = Path(path)
        cls.require_unused(path)
        content = codec.encode({"format": FORMAT}, manifest, indent=1)
        try:
            path.mkdir(parents=True, exist_ok=True)
            # Exclusive, so that of two runs given one directory only the first goes on.
            (path / _RECORDS).touch(exist_ok=False)
        except OSError as error:
            raise _cannot_create(path, error.strerror) from None
        draft = path / f"{_MANIFEST}.new"
        try:
            if fill:
                fill(path)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path / _MANIFEST)
        except OSError as error:
            for entry in path.iterdir():
                remove_tree(entry)
            raise RunFailed(
                "cannot write the run directory",
                detail=error.strerror or str(error)[:400],
                hint="free some space, or choose another place with --out",
                where=str(path),
            ) from None
        for directory in (path, path.parent):
            _sync_directory(directory)
        return cls(path, manifest)

    @staticmethod
    def exists(path: Path) -> bool:
        return (path / _MANIFEST).is_file()

    @staticmethod
    def require_unused(path: Path) -> None:
        """Refuses what `create` would, so that it can be said before a long build."""
        try:
            if path.exists() and any(path.iterdir()):
                hint = "choose another with --out"
                if (path / _MANIFEST).exists():
                    hint += f", or go on with `pgweigh resume {path}`"
                raise BadInput("run directory is not empty", hint=hint, where=str(path))
            nearest = next(p for p in (path, *path.absolute().parents) if p.exists())
        except OSError as error:
            raise _cannot_create(path, error.strerror) from None
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise _cannot_create(path, f"{nearest} is not a writable directory")

    @classmethod
    def open(cls, path: Path | str) -> RunDirectory:
        path = Path(path)
        file = path / _MANIFEST
        try:
            raw = json.loads(file.read_bytes())
            if not isinstance(raw, dict) or not isinstance(raw.get("format"), int):
                raise ValueError("it has no format number")
            if raw["format"] > FORMAT:
                raise BadInput(
                    "run directory was written by a newer pgweigh",
                    detail=f"its format is {raw['format']}; this version reads up to {FORMAT}",
                    hint="upgrade pgweigh",
                    where=str(path),
                )
            return cls(path, codec.decode(model.Manifest, raw))
        except (FileNotFoundError, NotADirectoryError):
            raise BadInput(
                "not a run directory" if path.exists() else "run directory not found",
                hint=f"name the directory that `pgweigh run` wrote; it holds {_MANIFEST}",
                where=str(path),
            ) from None
        except OSError as error:
            raise _unreadable(file, error) from None
        except (ValueError, RecursionError) as error:
            hint = "restore it from a copy, or run again"
            raise BadInput("manifest is damaged", str(error), hint, str(file)) from None

    def read(self) -> model.RunData:
        """All whole records. Safe while another process appends."""
        file = self.path / _RECORDS
        records = []
        try:
            with file.open("rb") as lines:
                left = _whole_length(lines.fileno())
                for number, line in enumerate(lines, 1):
                    if left <= 0:
                        break
                    left -= len(line)
                    if line.strip():
                        records.append(_parse(line, f"{file}:{number}"))
        except OSError as error:
            raise _unreadable(file, error) from None
        manifest = self.manifest
        for record in records:
            if isinstance(record, model.MoreRounds):
                manifest = replace(manifest, fixed_rounds=record.rounds, extended=True)
        return model.RunData(manifest, tuple(stages.migrated(records, manifest)))

    def append(self, record: model.Record) -> None:
        """Returns once the record is on disk. If it raises, no part of the record is left."""
        line = codec.encode({"type": _TAGS[type(record)]}, record)
        try:
            for name, text in exports(record):
                self.artifact(name).write_text(text, "utf-8", "surrogateescape")
            with self._appending, (self.path / _RECORDS).open("r+b", buffering=0) as file:
                _append_line(file.fileno(), line)
        except OSError as error:
            raise self._cannot_write(error) from None

    def artifact(self, name: str) -> Path:
        """Where to keep a file of this name, which may be any text."""
        folder = self.path / "artifacts"
        try:
            folder.mkdir(exist_ok=True)
        except OSError as error:
            raise self._cannot_write(error) from None
        return folder / safe_name(name)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Held by the one writer. The kernel releases it however the process ends."""
        try:
            file = (self.path / _RECORDS).open("r+b")
        except OSError as error:
            hint = "check its permissions, or copy it to a place of your own"
            message = "cannot write to the run directory"
            raise BadInput(message, error.strerror, hint, str(self.path)) from None
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BadInput(
                    "another pgweigh is writing to this run directory",
                    hint="wait for it to end; `pgweigh report` shows what it has so far",
                    where=str(self.path),
                ) from None
            yield

    def _cannot_write(self, error: OSError) -> RunFailed:
        return RunFailed(
            "cannot write to the run directory",
            detail=f"{error.strerror}; the finished rounds are kept",
            hint=f"free some space, then go on with `pgweigh resume {self.path}`",
            where=str(self.path),
        )


def _parse(line: bytes, where: str) -> model.Record | stages.Stage:
    try:
        raw: Any = json.loads(line)
        if not isinstance(raw, dict) or str(raw.get("type")) not in _KINDS:
            raise ValueError("it is not a known type of record")
        record: model.Record | stages.Stage = codec.decode(_KINDS[raw["type"]], raw)
        return record
    except (ValueError, RecursionError) as error:
        detail = "it is not valid JSON" if isinstance(error, json.JSONDecodeError) else str(error)
        hint = "restore the file from a copy, or delete that line to go on without it"
        raise BadInput("record is damaged", detail, hint, where) from None


def _whole_length(fd: int) -> int:
    """The file's length without a torn last line, which is one that is not JSON."""
    size = os.fstat(fd).st_size
    start = max(0, size - 1)
    while start > 0:
        low = max(0, start - _BLOCK)
        found = os.pread(fd, start - low, low).rfind(b"\n")
        start = low + found + 1
        if found >= 0:
            break
    try:
        json.loads(os.pread(fd, size - start, start))
    except (ValueError, RecursionError):
        return start
    return size


def _append_line(fd: int, line: bytes) -> None:
    end = _whole_length(fd)
    if end and os.pread(fd, 1, end - 1) != b"\n":
        line = b"\n" + line
    os.ftruncate(fd, end)
    try:
        written = 0
        while written < len(line):
            written += os.pwrite(fd, line[written:], end + written)
        os.fsync(fd)
    except OSError:
        with suppress(OSError):
            os.ftruncate(fd, end)
        raise


def _sync_directory(path: Path) -> None:
    with suppress(OSError):  # not every file system can
        fd = os.open(path, os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)


def _cannot_create(path: Path, detail: str | None) -> BadInput:
    hint = "choose another place with --out"
    return BadInput("cannot create the run directory", detail, hint, str(path))


def _unreadable(file: Path, error: OSError) -> BadInput:
    hint = "check the path and its permissions"
    return BadInput("cannot read the run directory", error.strerror, hint, str(file))
