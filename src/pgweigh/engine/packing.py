"""Writes a bundle. It goes to a public list, so it is a copy of the run less what is private."""

from __future__ import annotations

import dataclasses
import gzip
import io
import os
import re
import shutil
import tarfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pgweigh.analysis.masking import masked_run
from pgweigh.analysis.review import STATISTICS
from pgweigh.builds import archives
from pgweigh.builds.cache import file_digest
from pgweigh.builds.sources import MAX_SOURCE_MEGABYTES
from pgweigh.engine.anonymity import Directories, Hosts, absolute_paths
from pgweigh.engine.bundles import SUFFIXES, TOP, seal
from pgweigh.engine.keeping import INPUTS, ONLY_DIGEST, SOURCES
from pgweigh.engine.logged_values import has_data, without_logged_values
from pgweigh.engine.manifest import refuse_changed_inputs
from pgweigh.engine.restoring import find_by_digest
from pgweigh.errors import BadInput
from pgweigh.model import CORPUS, RunData
from pgweigh.passwords import Passwords
from pgweigh.results import RunDirectory
from pgweigh.results.artifacts import exports, safe_name
from pgweigh.script import is_dump
from pgweigh.study.unsaved import new_folder
from pgweigh.textfile import MAX_TEXT_BYTES, is_wide

_PROSE = ("host", "command", "text", "message", "detail", "hint", "notes", "failed_steps")
_MOST_BYTES_IN_A_PAGE = 10 << 20
_SOME_TIME = 1_000_000_000
"""GNU tar warns of a file from 1970."""
_SCHEDULER = re.compile(r"(--scheduler[ =])\S+")


@dataclass(frozen=True)
class Packed:
    files: dict[str, int]
    """The size of each, by its name in the bundle."""
    edited: tuple[str, ...]
    """The copies in which passwords or paths were replaced."""
    left_out: dict[str, str]
    """The SHA-256 digest of each dump or large file, by the name that it would have had."""


@dataclass(frozen=True)
class Enclosure:
    """What a review's page holds, so that a reader can repeat the review."""

    bundle: bytes
    patches: tuple[tuple[str, bytes], ...]
    scripts: tuple[str, ...]
    """The names of the scripts of --with, which are in the bundle too."""
    left_out: tuple[str, ...]
    """The names of the files of which the bundle has only the digest."""


def for_a_page(directory: RunDirectory, data: RunData) -> tuple[RunData, Enclosure | None]:
    """A review as a bundle would hold it, and that bundle.

    Nobody reads a list of a page's files before sending it. So the only inputs that it holds are
    patches and the scripts of --with, and a review of an extension gets no bundle.
    """
    study, root = data.manifest.study, data.manifest.inputs_root
    scripts = absolute_paths(study.get("options", {}).get("scripts", ()))
    draft = _Draft(directory, data, Path(root or "/"), False, only_scripts=scripts)
    try:
        if root is None or any(build.get("extensions") for build in study.get("builds", ())):
            return draft.cleaned_run(), None
        cleaned, files = draft.write(), _files_under(draft.folder)
        if sum(file.stat().st_size for file in files) > _MOST_BYTES_IN_A_PAGE:
            return cleaned, None
        _archive(draft.folder, files, bundle := io.BytesIO())
        patches = [(file.name, file.read_bytes()) for file in draft.code]
        patches += [(file.name, file.read_bytes()) for file in draft.folder.glob(f"{SOURCES}/*")]
        patches += [
            (f"{patch['name']}.patch", patch["diff"].encode("latin-1"))
            for build in cleaned.manifest.kept_builds
            for patch in build.get("patches", ())
            if isinstance(patch, dict)
        ]
        return cleaned, Enclosure(
            bundle.getvalue(),
            tuple(sorted(set(patches))),
            tuple(file.name for file in scripts),
            tuple(Path(name).name for name in draft.left_out),
        )
    finally:
        shutil.rmtree(draft.folder.parent)


def write_bundle(
    directory: RunDirectory, report: Callable[[Path], str], target: Path, *, with_data: bool
) -> Packed:
    """`report` gives the text report of a run directory."""
    if not target.name.endswith(SUFFIXES):
        raise BadInput("a bundle's name must end in .tar.gz", where=str(target))
    if directory.manifest.inputs_root is None:
        refuse_changed_inputs(directory.manifest.inputs)
        hint = f"Repeat it with `pgweigh run {directory.path}`, and bundle that run."
        raise BadInput(
            "this run is from an earlier pgweigh, which did not keep a run's input files", hint=hint
        )
    draft = _Draft(directory, directory.read(), Path(directory.manifest.inputs_root), with_data)
    draft.write()
    (text := draft.folder / "report.txt").write_text(report(draft.folder), "utf-8", "replace")
    files = {
        str(file.relative_to(draft.folder)): file.stat().st_size
        for file in dict.fromkeys([text, *_files_under(draft.folder, links=True)])
    }
    if sum(files.values()) > MAX_SOURCE_MEGABYTES << 20:
        hint = "Leave out --with-data, and send the dump on its own."
        raise BadInput(f"a bundle may hold {MAX_SOURCE_MEGABYTES} MB at most", hint=hint)
    with target.open("wb") as output:
        _archive(draft.folder, [draft.folder / name for name in files], output)
    return Packed(files, tuple(draft.edited), draft.left_out)


def _archive(folder: Path, files: Sequence[Path], output: IO[bytes]) -> None:
    """The same files give the same bytes."""
    with (
        gzip.GzipFile("", "wb", fileobj=output, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w", dereference=True) as archive,
    ):
        for file in files:
            archive.add(file, f"{TOP}/{file.relative_to(folder)}", filter=_impersonal)


class _Draft:
    """The run directory that a bundle holds."""

    def __init__(
        self,
        directory: RunDirectory,
        data: RunData,
        root: Path,
        with_data: bool,
        only_scripts: Sequence[Path] | None = None,
    ) -> None:
        """With `only_scripts`, any other input but code is taken for data."""
        self.folder = new_folder() / TOP
        self.edited: list[str] = []
        self.left_out: dict[str, str] = {}
        self.code: list[Path] = []
        """The copies of patches and of extensions' files."""
        self._run, self._root, self._with_data = directory.path, root, with_data
        self._data = data
        manifest = self._data.manifest
        self._inputs = {
            Path(name): digest
            for name, digest in manifest.inputs.items()
            if archives.stays_inside(os.path.relpath(name, root))
        }
        self._code = set(_code_of(manifest.study))
        workloads = manifest.study.get("workloads", {}).values()
        logs = absolute_paths(log for workload in workloads for log in workload.get("log", ()))
        self._dumps = {file for file in self._inputs if file in logs or self._is_dump(file)}
        if only_scripts is not None:
            others = self._inputs.keys() - {*only_scripts}
            self._dumps |= {file for file in others if not self._is_code(file)}
        self._texts = {
            file: text
            for file in self._inputs.keys() - self._dumps
            if (text := _text_of(self._kept(file))) is not None
        }
        scripts = (text for file, text in self._texts.items() if not self._is_code(file))
        self._directories = Directories(manifest, scripts)
        self._passwords, self._hosts = Passwords(), Hosts(self._data)

    def _kept(self, file: Path) -> Path:
        return self._run / INPUTS / file.relative_to(self._root)

    def _is_code(self, file: Path) -> bool:
        return not self._code.isdisjoint((file, *file.parents))

    def _is_dump(self, file: Path) -> bool:
        """Or a file so large that the run has no copy, or one whose passwords cannot be found."""
        if not (copy := self._kept(file)).is_file() or copy.is_symlink():
            return True
        return not self._is_code(file) and (
            file.parent / "toc.dat" in self._inputs or is_wide(copy) or is_dump(copy)
        )

    def cleaned_run(self) -> RunData:
        manifest = self._data.manifest
        dumps = {_text_of(self._kept(file)) for file in self._dumps}
        dumps = {text.replace("\r\n", "\n") for text in dumps if text}
        manifest = dataclasses.replace(
            manifest,
            command=_SCHEDULER.sub(r"\1ADDRESS", manifest.command),
            scripts={name: text for name, text in manifest.scripts.items() if text not in dumps},
            notes=tuple(
                n for n in manifest.notes if not (self._with_data and ONLY_DIGEST in n.text)
            ),
        )
        data = dataclasses.replace(self._data, manifest=manifest)
        data = data if self._with_data else without_logged_values(data)
        return masked_run(data, self._passwords, self._edit)

    def write(self) -> RunData:
        data = self.cleaned_run()
        written = RunDirectory.create(self.folder, data.manifest)
        for record in data.records:
            written.append(record)
        self._write_own_files()
        root = self._directories.renamed(self._root)
        inputs = dict(self._write_input(file, root) for file in self._inputs)
        seal(self.folder, dataclasses.replace(data.manifest, inputs=inputs, inputs_root=str(root)))
        return data

    def _edit(self, text: str, key: str) -> str:
        if key == "diff":
            return text
        return self._hosts.in_text(self._directories.in_text(text), prose=key in _PROSE)

    def _write_own_files(self) -> None:
        """Plans and stacks have been written anew, since their names hold the steps' SQL."""
        exported = {safe_name(name) for r in self._data.records for name, _ in exports(r)}
        for name, key in ((SOURCES, "diff"), ("artifacts", "text"), ("reproducers", "sql")):
            for file in _files_under(self._run / name):
                if self._holds_values(file):
                    continue
                (copy := self.folder / file.relative_to(self._run)).parent.mkdir(
                    parents=True, exist_ok=True
                )
                if name == SOURCES:
                    shutil.copy(file, copy)
                elif file.name not in exported and (text := _text_of(file)) is not None:
                    _write(copy, self._edit(self._passwords.masked(text), key))

    def _holds_values(self, file: Path) -> bool:
        is_from_data = file == self._run / STATISTICS or file.match(f"reproducers/{CORPUS}-*")
        return is_from_data and has_data(self._data) and not self._with_data

    def _write_input(self, file: Path, root: Path) -> tuple[str, str]:
        """Its path and its digest in the bundle."""
        renamed, digest = self._directories.renamed(file), self._inputs[file]
        name = str(INPUTS / renamed.relative_to(root))
        if file in self._dumps and not self._with_data:
            self.left_out[name] = digest
            return str(renamed), digest
        (copy := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        if not (kept := self._kept(file)).is_file() or kept.is_symlink():
            copy.symlink_to(find_by_digest(file, digest, None))
            return str(renamed), digest
        shutil.copy(kept, copy)
        self.code += [copy] * self._is_code(file)
        if file in self._texts and (text := self._cleaned(file)) != self._texts[file]:
            copy.chmod(copy.stat().st_mode | 0o200)
            _write(copy, text)
            self.edited.append(name)
            digest = file_digest(copy)
        return str(renamed), digest

    def _cleaned(self, file: Path) -> str:
        """What looks like a password in a patch or an extension is part of its code."""
        text, renamed = self._texts[file], self._directories.renamed
        if not self._is_code(file):
            for other in (each for each in self._inputs if str(each) in text):
                relative = os.path.relpath(renamed(other), renamed(file).parent)
                read_by_psql = rf"(?m)(^\s*\\.*[ ']){re.escape(str(other))}(?![^\s'])"
                text = re.sub(read_by_psql, r"\g<1>" + relative.replace("\\", r"\\"), text)
            text = self._passwords.masked(text)
        return self._edit(text, "sql")


def _code_of(stored: object, key: str = "") -> Iterator[Path]:
    """The patches and extensions in a stored study."""
    if isinstance(stored, dict):
        for name, part in stored.items():
            yield from _code_of(part, key if name == "path" else name)
    elif isinstance(stored, list):
        for part in stored:
            yield from _code_of(part, key)
    elif isinstance(stored, str) and key in ("patches", "extensions"):
        yield from absolute_paths([stored])


def _files_under(folder: Path, *, links: bool = False) -> list[Path]:
    files = filter(Path.is_file, sorted(folder.rglob("*")))
    return [file for file in files if links or not file.is_symlink()]


def _text_of(file: Path) -> str | None:
    if not file.is_file() or file.stat().st_size > MAX_TEXT_BYTES:
        return None
    text = file.read_bytes().decode("utf-8-sig", "surrogateescape")
    return None if "\0" in text else text


def _write(file: Path, text: str) -> None:
    file.write_bytes(text.encode("utf-8", "surrogateescape"))


def _impersonal(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    member.mtime = _SOME_TIME
    return member
