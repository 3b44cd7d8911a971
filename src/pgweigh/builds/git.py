"""Reading a git repository without changing it."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pgweigh import process
from pgweigh.errors import BadInput

File = tuple[str, bytes, bool]
"""A name, the content, and whether it is executable."""
_BLOBS_AT_ONCE = 500
IGNORE_RULES = ("--exclude-per-directory=.gitignore", "--exclude=!/src/port/win32ver.rc")
"""The source's own rules alone. PostgreSQL tracks one file that they match."""


def git(
    directory: Path, *arguments: str | Path, feed: bytes | None = None, check: bool = True
) -> process.Finished:
    if not shutil.which("git"):
        raise BadInput('program "git" was not found', hint='Install the package "git".')
    finished = process.run(
        ["git", "-C", directory, *arguments],
        env={"GIT_OPTIONAL_LOCKS": "0"},
        feed=feed,
        check=False,
    )
    if check and finished.status != 0:
        raise BadInput(f"git cannot read {directory}", detail=process.tail(finished.errors))
    return finished


def items(finished: process.Finished) -> list[str]:
    """The output of a command that was given -z."""
    return os.fsdecode(finished.stdout).split("\0")[:-1]


def resolve(repository: Path, ref: str) -> str:
    git(repository, "rev-parse", "--git-dir")
    if commit := find_commit(repository, ref):
        return commit
    raise BadInput(
        f'there is no commit "{ref}" in {repository}',
        hint="Check the name, fetch it, or choose the repository with --repo.",
    )


def find_commit(repository: Path, ref: str) -> str | None:
    arguments = ("rev-parse", "--quiet", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    return git(repository, *arguments, check=False).text.strip() or None


def lacking(repository: Path, commit: str, other: str) -> tuple[int, str] | None:
    """How many commits of `other` are not in `commit`, and their merge base, if it can be told."""
    base = git(repository, "merge-base", commit, other, check=False).text.strip()
    if not base or base == other:
        return None
    return int(git(repository, "rev-list", "--count", f"{commit}..{other}").text), base


def find_blob(repository: Path, abbreviated: str) -> bytes | None:
    finished = git(repository, "cat-file", "blob", abbreviated, check=False)
    return finished.stdout if finished.status == 0 else None


def read_blobs(repository: Path, blobs: Sequence[str]) -> Iterator[bytes]:
    for first in range(0, len(blobs), _BLOBS_AT_ONCE):
        batch = blobs[first : first + _BLOBS_AT_ONCE]
        output = git(repository, "cat-file", "--batch", feed="\n".join(batch).encode()).stdout
        position = 0
        for blob in batch:
            start = output.index(b"\n", position) + 1
            size = output[position:start].split()[-1]
            if not size.isdigit():
                raise BadInput(f"object {blob} is missing from {repository}")
            yield output[start : start + int(size)]
            position = start + int(size) + 1


def unignored_files(directory: Path, within: Iterable[str] = ()) -> list[str]:
    """The files of a directory that is no checkout, less what its .gitignore files name."""
    with tempfile.TemporaryDirectory() as empty:
        git(Path(empty), "init", "--quiet", "--bare", "--template=")
        outside = (f"--git-dir={empty}", "--work-tree=.")
        return items(git(directory, *outside, "ls-files", "-zo", *IGNORE_RULES, "--", *within))


def diff(before: Iterable[File], after: Iterable[File]) -> bytes:
    with tempfile.TemporaryDirectory() as directory:
        for side, files in (("a", before), ("b", after)):
            Path(directory, side).mkdir()
            for name, content, executable in files:
                (file := Path(directory, side, name)).parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
                file.chmod(0o755 if executable else 0o644)
        argv = ["git", "diff", "--no-index", "--no-prefix", "--binary", "--no-renames", "a", "b"]
        unconfigured = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        text = process.run(argv, cwd=Path(directory), env=unconfigured, check=False).stdout
    # For a new or a deleted file, git names the one directory twice.
    return re.sub(rb'(?m)^(diff --git "?)[ab](/.* "?)[ab](?=/)', rb"\1a\2b", text)


def merge(ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
    """A three-way merge; None if it has conflicts."""
    with tempfile.TemporaryDirectory() as directory:
        versions = {"ours": ours, "base": base, "theirs": theirs}
        for name, content in versions.items():
            Path(directory, name).write_bytes(content)
        finished = git(Path(directory), "merge-file", "--stdout", *versions, check=False)
    return finished.stdout if finished.status == 0 else None


def apply_binary(old: bytes | None, blobs: str, payload: str) -> bytes | None:
    """The result of a `GIT binary patch`; None if it is for other content."""
    mode = "new file mode 100644\n" if old is None else ""
    patch = f"diff --git a/file b/file\n{mode}index {blobs}\n{payload}\n\n"
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "file")
        if old is not None:
            file.write_bytes(old)
        git(file.parent, "init", "--quiet", "--template=")
        finished = git(file.parent, "apply", feed=patch.encode(errors="replace"), check=False)
        return file.read_bytes() if finished.status == 0 else None
