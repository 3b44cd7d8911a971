"""`DIR` and `DIR@REF`, as the source of an extension."""

from __future__ import annotations

from pathlib import Path

from pgweigh import process
from pgweigh.errors import BadInput
from pgweigh.study import paths
from pgweigh.study.build_model import Extension

PREFIX = "ext:"


def split_ref(text: str, directory: Path) -> tuple[Path, str | None] | None:
    """None if it names no directory."""
    if text and paths.is_directory(path := paths.absolute(text, directory)):
        return path, None
    for at in range(len(text) - 1, 0, -1):
        if text[at] == "@" and paths.is_directory(path := paths.absolute(text[:at], directory)):
            return path, text[at + 1 :]
    return None


def read_extension(text: str, directory: Path) -> Extension:
    if not (found := split_ref(text, directory)):
        raise BadInput(
            f'extension directory "{text.partition("@")[0]}" does not exist',
            hint="Name a directory with a PGXS makefile, as in 17+ext:./myext@main.",
        )
    path, ref = found
    if ref is None:
        return Extension(name=path.resolve().name, path=path)
    verify = ["rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"]
    finished = process.run(["git", "-C", path, *verify], check=False)
    if finished.status:
        raise BadInput(
            f'there is no commit "{ref}" in {path}',
            detail=process.tail(finished.errors, 1),
            hint="Check the name, or fetch it: a CI job's checkout may hold only one commit.",
        )
    commit = finished.text.strip()
    shown = ref[:10] if ref == commit else ref
    return Extension(name=f"{path.resolve().name}@{shown}", path=path, commit=commit)
