"""Neutral names for the user's directories and machines."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pgweigh.engine.keeping import KEPT_SOURCES
from pgweigh.model import Machine, Manifest, Outline, Round, RunData

_SHARED = {
    Path(name)
    for name in ("/", "/tmp", "/var", "/var/tmp", "/dev", "/dev/shm", "/home", "/opt", "/srv")
} | {Path("/mnt"), Path("/media"), Path("/run")}
"""Every machine has them, but what lies in them is somebody's."""
_SYSTEM = {"usr", "bin", "sbin", "lib", "lib64", "etc", "proc", "sys", KEPT_SOURCES.name}
_NAME = r"[^\s/'\"`,;:@+()<>|\\]+"
_RELATIVE = re.compile(rf"(?<![^\s'\"=])(?:{_NAME}/)+")


class Directories:
    """Renames each directory in a path, so that paths lie within one another as they did.

    A directory keeps its name if it is part of the experiment: the folder of an extension or of a
    dump, a subfolder of a query set, or one that a script names in a relative path.
    """

    def __init__(self, manifest: Manifest, texts: Iterable[str]) -> None:
        study = {key: part for key, part in manifest.study.items() if key != "directory"}
        values = list(_values([study, list(manifest.kept_builds)]))
        words = [word for each in values for word in each if not word.startswith("/")]
        groups = [paths for each in values if (paths := absolute_paths(each))]
        inputs = [Path(name) for name in manifest.inputs]
        holding = {folder for file in inputs for folder in file.parents}
        named = {path for paths in groups for path in paths}
        self._whole = named & holding
        self._query_sets = {Path(os.path.commonpath(paths)) for paths in groups if len(paths) > 1}
        relative = [*words, *(path for text in texts for path in _RELATIVE.findall(text))]
        self._spoken = {name for path in relative for name in path.split("/")}
        sources = (build["source"].get("path") or "" for build in manifest.kept_builds)
        own = {Path.home(), *absolute_paths([manifest.study.get("directory", ""), *sources])}
        self._known = own | {folder for path in (*own, *named, *inputs) for folder in path.parents}
        self._names: dict[Path, str] = {}
        # A name with spaces or other odd characters is found only because it is known.
        known = sorted(map(str, self._known - {Path("/")}), key=len, reverse=True)
        start = "|".join([*(rf"{re.escape(name)}(?![\w-]|\.\w)" for name in known), f"/{_NAME}"])
        before = r"(?:(?<![\w./*}$])|(?<=-[IL])|(?<=file://))"
        self._path = re.compile(rf"{before}(?:{start})(?:/+{_NAME})*")

    def in_text(self, text: str) -> str:
        def renamed(match: re.Match[str]) -> str:
            path = Path(os.path.normpath(match[0]))
            return match[0] if (new := self.renamed(path)) == path else str(new)

        return self._path.sub(renamed, text)

    def renamed(self, path: Path) -> Path:
        own = [each for each in (*reversed(path.parents), path) if each not in _SHARED]
        if not own or not self._is_directory(own[0]):
            return path
        if path.parts[1] in _SYSTEM and not path.is_relative_to(Path.home()):
            return path
        names = (each.name if self._stays(each, path) else self._name(each) for each in own)
        return own[0].parent.joinpath(*names)

    def _is_directory(self, path: Path) -> bool:
        return path in self._known or os.path.isdir(path)  # noqa: PTH112

    def _stays(self, part: Path, path: Path) -> bool:
        if Path.home().is_relative_to(part):
            return False
        return (
            (part == path and not self._is_directory(part))
            or part.name in self._spoken
            or "${" in part.name
            or not self._whole.isdisjoint((part, *part.parents))
            or not self._query_sets.isdisjoint(part.parents)
        )

    def _name(self, directory: Path) -> str:
        return self._names.setdefault(directory, f"dir{len(self._names) + 1}")


def _values(stored: Any, key: str = "") -> Iterator[list[str]]:
    """The texts in a stored study. The files of a query set come together."""
    if isinstance(stored, dict):
        for name, part in stored.items():
            if name != "source":
                yield from _values(part, name)
    elif isinstance(stored, list) and key == "script":
        yield stored
    elif isinstance(stored, list):
        for part in stored:
            yield from _values(part)
    elif isinstance(stored, str) and key not in ("name", "title", "diff"):
        yield [stored]


def absolute_paths(texts: Iterable[str]) -> list[Path]:
    return [Path(os.path.normpath(text)) for text in texts if text.startswith("/")]


class Hosts:
    def __init__(self, data: RunData) -> None:
        records = (data.manifest.machine, *data.records)
        hosts = (each.host for each in records if isinstance(each, Machine | Outline | Round))
        self._names = {
            host: f"host{n}" for n, host in enumerate(filter(None, dict.fromkeys(hosts)), 1)
        }
        choices = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True))) or "(?!)"
        self._mention = re.compile(rf"(?<![\w.-])(?:{choices})(?![\w-])")
        self._address = re.compile(rf"(?:(?<=host=)|(?<=@)|(?<=://)){self._mention.pattern}")

    def in_text(self, text: str, *, prose: bool) -> str:
        """In SQL or a setting only as an address, since a name such as `db` has other uses."""
        pattern = self._mention if prose else self._address
        return pattern.sub(lambda found: self._names[found[0]], text)
