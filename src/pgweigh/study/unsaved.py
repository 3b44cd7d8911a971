"""Text from the command line, standard input or a pipe, saved so that it can be read again."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import shutil
import tempfile
from pathlib import Path

from pgweigh.errors import BadInput
from pgweigh.script import is_dump, script_files
from pgweigh.temporary import claimed_directory

STANDARD_INPUT = "-"


@functools.cache
def _folder(parent: str) -> Path:
    """It goes when the process ends; a run keeps its own copies."""
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    stack.enter_context(contextlib.suppress(FileNotFoundError))  # it may go with its parent
    return stack.enter_context(claimed_directory(Path(parent)))


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=_folder(tempfile.gettempdir())))


def save_text(text: str, name: str) -> Path:
    path = new_folder() / name
    path.write_bytes(os.fsencode(f"{text}\n"))
    return _beside_what_it_reads(path)


def saved(path: str | Path, name: str) -> Path:
    """The path itself, unless it can be read only once."""
    from_stdin = str(path) in (STANDARD_INPUT, "/dev/stdin")
    if not (from_stdin or os.path.exists(path) and Path(path).is_fifo()):  # noqa: PTH110, RUF021
        return Path(path)
    copy = new_folder() / name
    with copy.open("wb") as target, open(os.dup(0) if from_stdin else path, "rb") as source:  # noqa: PTH123
        shutil.copyfileobj(source, target)
    if not copy.stat().st_size:
        hint = "Check the command that feeds it, and name it only once."
        raise BadInput(f"{'standard input' if from_stdin else path} is empty", hint=hint)
    return copy if is_dump(copy) else _beside_what_it_reads(copy)


def _beside_what_it_reads(script: Path) -> Path:
    """Its relative paths start from the current directory, as they would under psql."""
    here = Path.cwd()
    read = [Path(os.path.normpath(file)) for file in script_files(script, here)[1:]]
    top = os.path.commonpath([here, *(file.parent for file in read)])
    for file in dict.fromkeys(read):
        link = script.parent / "files" / file.relative_to(top)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file)
    if not read:
        return script
    moved = script.parent / "files" / here.relative_to(top) / script.name
    moved.parent.mkdir(parents=True, exist_ok=True)
    return script.rename(moved.with_stem(f"{moved.stem}-0") if moved.exists() else moved)
