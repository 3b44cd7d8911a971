"""Snapshots of git refs, working trees and tarballs. The user's files are only read."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from pgweigh.builds import archives, git
from pgweigh.builds.cache import Entry, Record, Say, file_digest
from pgweigh.builds.source_tree import SOURCE_DIRECTORIES, Files, SourceTree, affects_build, file_id
from pgweigh.errors import BadInput

MAX_SOURCE_MEGABYTES = 1024
MAX_SOURCE_FILES = 100_000
_LARGEST_LOOSE_FILE = 2**20
_GIT_MODES = {"100644": "", "100755": "x"}


def from_ref(repository: Path, ref: str) -> SourceTree:
    commit = git.resolve(repository, ref)
    files, left_out = {}, []
    for line in git.items(git.git(repository, "ls-tree", "-rz", "--full-tree", commit)):
        facts, _, path = line.partition("\t")
        mode, _, blob = facts.split()
        if mode in _GIT_MODES and archives.stays_inside(path):
            files[path] = blob + _GIT_MODES[mode]
        else:
            left_out.append(path)
    label = f"{ref} ({commit[:10]})" if not commit.startswith(ref) else commit[:10]
    snapshot = SourceTree(files, _from_git(repository), label, commit=commit, repository=repository)
    return _without_generated(snapshot).with_notes(_left_out(left_out))


def from_tree(root: Path) -> SourceTree:
    """The tree as it is now, with new files but without what a build in it generated."""
    if not (root / ".git").exists():
        loose = [
            f":(literal){path.name}"
            for path in root.iterdir()
            if path.is_file() and (affects_build(path.name) or _is_small(path))
        ]
        paths = _without_tags(git.unignored_files(root, [*SOURCE_DIRECTORIES, *loose]))
        files = {path: identifier for path, identifier, _ in _read_files(root, paths)}
        snapshot = SourceTree(files, lambda wanted: _read_unchanged(root, wanted), f"tree {root}")
        return snapshot.with_notes(_left_out([p for p in paths if p not in files]))

    staged = {}
    for line in git.items(git.git(root, "ls-files", "-z", "--stage")):
        facts, _, path = line.partition("\t")
        staged[path] = facts.split()[1]
    new = git.git(root, "ls-files", "-zo", "--exclude-standard", "--", *SOURCE_DIRECTORIES)
    paths = [*staged, *_without_tags(git.items(new))]
    files, held = {}, {}
    for path, identifier, content in _read_files(root, paths):
        files[path] = identifier
        # Keep what git does not have, so that the user can go on editing during the compile.
        if staged.get(path) != identifier.removesuffix("x"):
            held[path] = content
    commit = git.find_commit(root, "HEAD")
    snapshot = SourceTree(files, _from_git(root), f"tree {root}", held, commit, root)
    snapshot = _without_generated(snapshot)
    left_out = [path for path in paths if path not in files and os.path.lexists(root / path)]
    if commit and from_ref(root, commit).digest != snapshot.digest:
        snapshot = snapshot.with_notes([f"has uncommitted changes on top of {commit[:10]}"])
    return snapshot.with_notes(_left_out(left_out))


def _without_tags(paths: list[str]) -> list[str]:
    """make_ctags and make_etags link their large index into every directory."""
    return [path for path in paths if path.rpartition("/")[2] not in ("tags", "TAGS")]


def _is_small(path: Path) -> bool:
    return path.stat().st_size < _LARGEST_LOOSE_FILE


def _left_out(paths: list[str]) -> list[str]:
    named = ", ".join(path for path in paths if affects_build(path))
    return [f"links and nested repositories were left out: {named}"] if named else []


def _from_git(repository: Path) -> Callable[[Files], Iterator[bytes]]:
    return lambda files: git.read_blobs(repository, [f.removesuffix("x") for f in files.values()])


def _read_files(root: Path, paths: list[str]) -> Iterator[tuple[str, str, bytes]]:
    for path in paths:
        file = root / path
        try:
            if file.is_file():
                content = file.read_bytes()
                yield path, file_id(content, bool(file.stat().st_mode & 0o100)), content
        except OSError as error:
            raise BadInput("cannot read source file", error.strerror, where=str(file)) from None


def _read_unchanged(root: Path, files: Files) -> Iterator[bytes]:
    for path, expected in files.items():
        _, found, content = next(_read_files(root, [path]), (path, None, b""))
        if found != expected:
            raise BadInput(
                "source file changed while pgweigh was preparing the builds",
                hint="Run again.",
                where=str(root / path),
            )
        yield content


def _without_generated(snapshot: SourceTree) -> SourceTree:
    """Someone committed a whole tarball. Its generated files would hide changes to their inputs."""
    if "src/backend/parser/gram.c" not in snapshot.files:
        return snapshot
    with tempfile.TemporaryDirectory() as directory:
        for path in snapshot.files:
            Path(directory, path).parent.mkdir(parents=True, exist_ok=True)
            Path(directory, path).touch()
        for path, rules in snapshot.contents(p for p in snapshot.files if p.endswith(".gitignore")):
            Path(directory, path).write_bytes(rules)
        return snapshot.without(snapshot.files.keys() - git.unignored_files(Path(directory)))


def from_tarball(tarball: Path, say: Say) -> SourceTree:
    archives.size_of(tarball, "tarball")

    def fill(directory: Path) -> Record:
        say(f"unpacking {tarball.name}")
        return unpack_source(tarball, directory)

    try:
        entry = Entry(f"tarball-{file_digest(tarball)[:20]}")
    except OSError as error:
        raise BadInput("cannot read tarball", error.strerror, where=str(tarball)) from None
    return from_entry(entry, fill, tarball.name, say)


def from_entry(entry: Entry, fill: Callable[[Path], Record], label: str, say: Say) -> SourceTree:
    """A source that `fill` unpacks into the cache, again if it is pruned before it is read."""

    def fetch(files: Files) -> Iterator[bytes]:
        with entry.use(fill, say) as record:
            yield from _read_unchanged(entry.path / record["root"], files)

    with entry.use(fill, say) as record:
        return SourceTree(record["files"], fetch, label, commit=record["commit"])


def unpack_source(tarball: Path, directory: Path) -> Record:
    """Generated files, which tarballs before 17 ship, are left out: a patch may outdate them."""
    allowance = archives.Allowance(str(tarball), MAX_SOURCE_MEGABYTES, MAX_SOURCE_FILES)
    root = directory / "source"
    with tarball.open("rb") as file, archives.open_tar(file, str(tarball)) as archive:
        archives.extract(archive, allowance, root)
        commit = archive.pax_headers.get("comment")  # `git archive` records it
    tops = [path.parent for path in (*root.glob("src"), *root.glob("*/src"))]
    if not tops:
        raise BadInput("tarball does not hold PostgreSQL's source", where=str(tarball))
    paths = git.unignored_files(tops[0])
    return {
        "description": f"source from {tarball.name}",
        "root": str(tops[0].relative_to(directory)),
        "commit": commit,
        "files": {path: identifier for path, identifier, _ in _read_files(tops[0], paths)},
    }
