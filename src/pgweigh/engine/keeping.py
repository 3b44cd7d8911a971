"""Copies of all that a run reads, so that its directory stands alone."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from pgweigh.analysis.notes import listed
from pgweigh.builds import git, parts, sources
from pgweigh.builds.cache import file_digest
from pgweigh.builds.extensions import export
from pgweigh.builds.patches import read_patches
from pgweigh.builds.plan import load_source, with_diff
from pgweigh.builds.source_tree import SourceTree, affects_build, is_executable
from pgweigh.errors import BadInput
from pgweigh.model import Manifest, Note
from pgweigh.study import BuildSpec, Source, Study, describe_size, input_files, points, workload_at
from pgweigh.study.build_model import Extension
from pgweigh.study.inputs import scripts_of
from pgweigh.textfile import read_text

INPUTS, SOURCES = "inputs", "sources"
KEPT_SOURCES = Path("/pgweigh-sources")
"""Stands for a run's `sources/` in its manifest."""
ONLY_DIGEST = "The run keeps only the SHA-256 digest of"
NOT_KEPT = "The run does not keep the source of"
_LARGEST_FILE = 10 << 20
_MOST_BYTES = 50 << 20
_SHORT_SCRIPT = 16 << 10
_MOST_SCRIPTS = 20


class Keeper:
    """Builds' files are copied at once, since their owner may go on editing during the compile."""

    def __init__(self, study: Study, stage: Path) -> None:
        self._study = study
        self._stage = stage
        self._digests: dict[str, str] = {}
        self._copies: dict[Path, Path] = {}
        self._room = _MOST_BYTES
        self._unkept: list[str] = []
        (stage / SOURCES).mkdir()
        self._builds = [self._pinned(build, number) for number, build in enumerate(study.builds)]
        self._copy(input_files(study.model_copy(update={"workloads": {}, "checks": {}})))

    def _copy(self, files: Iterable[Path]) -> None:
        folders = {p for build in self._study.builds for p in build.patches if isinstance(p, Path)}
        read = {
            Path(os.path.normpath(file))
            for file in files
            if file.is_file() and (file.parent not in folders or _holds_patch(file))
        }
        for file in sorted(read, key=lambda file: (file.stat().st_size, file)):
            if str(file) in self._digests:
                continue
            if (size := file.stat().st_size) <= min(_LARGEST_FILE, self._room):
                self._room -= size
                self._copies[file] = Path(shutil.copy(file, self._stage / str(len(self._copies))))
            self._digests[str(file)] = file_digest(self._copies.get(file, file))

    def _pinned(self, build: BuildSpec, number: int) -> BuildSpec:
        extensions = []
        for place, each in enumerate(build.extensions):
            name = f"{number}-{place}-{each.path.resolve().name}"
            if each.commit:
                (folder := self._stage / SOURCES / name).mkdir()
                export(each, folder)
            kept = Extension(name=each.name, path=KEPT_SOURCES / name)
            extensions.append(kept if each.commit else each)
        source = self._pinned_source(build, f"{number}-changes.diff") or build.source
        if source.kind in ("tree", "tarball"):
            self._unkept.append(build.name)
        return build.model_copy(update={"source": source, "extensions": tuple(extensions)})

    def _pinned_source(self, build: BuildSpec, name: str) -> Source | None:
        """A commit, and the diff to what was compiled. A branch is kept as a diff too."""
        source, baseline = build.source, self._study.builds[0].source
        if source.kind not in ("git", "tree"):
            return None
        compiled = load_source(source, lambda _: None)
        if not (compiled.commit and (repository := compiled.repository)):
            return None
        commits = [compiled.commit]
        if baseline.kind == "git" and (theirs := git.find_commit(repository, baseline.ref or "")):
            commits = [theirs] * (not git.lacking(repository, compiled.commit, theirs)) + commits
        for commit in commits:
            pinned = Source(kind="git", text=source.text, path=repository, ref=commit)
            base = sources.from_ref(repository, commit)
            if base.digest == compiled.digest:
                return pinned
            if commit == compiled.commit or parts.differ_by_a_patch(base, compiled):
                (diff := self._stage / SOURCES / name).write_bytes(diff_between(base, compiled))
                with contextlib.suppress(BadInput):
                    if with_diff(base, diff).digest == compiled.digest:
                        return pinned.model_copy(update={"changes": KEPT_SOURCES / name})
                diff.unlink()
        return None

    def completed(self, manifest: Manifest) -> Manifest:
        """Copy the workloads' files too, as they are now that measuring begins."""
        self._copy(input_files(self._study))
        folders, directory = [Path(name).parent for name in self._digests], self._study.directory
        if not folders or any(w.other_files(directory) for w in self._study.workloads.values()):
            folders.append(directory)
        self._root = Path(os.path.commonpath(folders))
        return dataclasses.replace(
            manifest,
            inputs=self._digests,
            inputs_root=str(self._root),
            kept_builds=tuple(build.model_dump(mode="json") for build in self._builds),
            scripts=dict(self._scripts()),
            notes=(*manifest.notes, *self._notes()),
        )

    def _scripts(self) -> Iterator[tuple[str, str]]:
        specs = {point.workload: point for point in reversed(points(self._study))}
        specs = {name: specs[name] for name in self._study.workloads}
        read = (scripts_of(workload_at(self._study, point)) for point in specs.values())
        named = dict.fromkeys(Path(os.path.normpath(file)) for own in read for file in own)
        files = [file for file in named if file in self._copies]
        names = [file.name for file in files]
        for file in files if len(files) <= _MOST_SCRIPTS else ():
            if file.stat().st_size <= _SHORT_SCRIPT:
                with contextlib.suppress(BadInput):  # data for \copy may be binary
                    unique = names.count(file.name) == 1
                    yield (
                        file.name if unique else os.path.relpath(file, self._root),
                        read_text(file, any_encoding=True),
                    )

    def _notes(self) -> Iterator[Note]:
        if large := [Path(name) for name in self._digests if Path(name) not in self._copies]:
            size = describe_size(sum(file.stat().st_size for file in large))
            names = listed((f"{f.name} ({self._digests[str(f)][:12]})" for f in large), 3)
            yield Note(f"{ONLY_DIGEST} {names}, {size} in all. Whoever repeats it needs a copy.")
        if self._unkept:
            yield Note(f"{NOT_KEPT} {listed(self._unkept)}.")

    def store(self, directory: Path) -> None:
        for file, copy in self._copies.items():
            (target := directory / INPUTS / file.relative_to(self._root)).parent.mkdir(
                parents=True, exist_ok=True
            )
            shutil.copy(copy, target)
        if any((self._stage / SOURCES).iterdir()):
            shutil.copytree(self._stage / SOURCES, directory / SOURCES)


@contextlib.contextmanager
def keeping(study: Study) -> Iterator[Keeper]:
    with tempfile.TemporaryDirectory(prefix="pgweigh-") as stage:
        yield Keeper(study, Path(stage))


def _holds_patch(file: Path) -> bool:
    try:
        return bool(read_patches([file]))
    except BadInput:
        return False


def diff_between(before: SourceTree, after: SourceTree) -> bytes:
    changed = {p for p, _ in before.files.items() ^ after.files.items() if affects_build(p)}

    def files(side: SourceTree) -> Iterator[git.File]:
        own = side.contents(sorted(changed & side.files.keys()))
        return ((path, content, is_executable(side.files[path])) for path, content in own)

    return git.diff(files(before), files(after))
