"""The files of a query set."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sized
from pathlib import Path

from pgweigh.errors import BadInput
from pgweigh.script.limits import MAX_QUERIES
from pgweigh.script.prose import SQL_START
from pgweigh.script.tokens import solid_tokens
from pgweigh.study import paths
from pgweigh.textfile import is_wide, open_text

SQL_SUFFIXES = (".sql", ".pgsql", ".psql", ".plpgsql")
_PLAIN_SUFFIXES = ("", ".txt")
"""Such a file is a query if its text says so."""
_MARKS_OF_OTHER_FOLDERS = ("toc.dat", "manifest.json", "bisect.json")
"""Of a dump, a run and a bisection."""
_HEAD_CHARACTERS = 1 << 16


def query_files(text: str, directory: Path, left_out: list[str]) -> tuple[Path, ...]:
    """A file, the queries under a folder, or what a glob matches; q2 comes before q10.

    `left_out` gains the folder's other files that look like SQL, such as q1.sql.gz.
    """
    path = paths.absolute(text, directory)
    if paths.is_directory(path):
        found, others = _sorted_out(path)
        left_out += others
    elif paths.exists(path) or not paths.is_glob(text):
        return (path,)
    elif not (found := [p for p in paths.matches(text, directory) if not paths.is_directory(p)]):
        raise paths.missing(path, "script")
    refuse_too_many(found)
    return tuple(sorted(found, key=_natural_order))


def refuse_too_many(files: Sized) -> None:
    if len(files) > MAX_QUERIES:
        message = f"the query set has {len(files):,} files, and the limit is {MAX_QUERIES:,}"
        raise BadInput(message, hint="Measure it in parts.")


def _sorted_out(folder: Path) -> tuple[list[Path], list[str]]:
    files, queries, others = list(_files_under(folder, set())), [], []
    for file in files:
        suffix = file.suffix.lower()
        if suffix in SQL_SUFFIXES or (suffix in _PLAIN_SUFFIXES and _begins_with_sql(file)):
            queries.append(file)
        elif ".sql" in file.suffixes or _begins_with_sql(file):
            others.append(str(file.relative_to(folder)))
    if not queries:
        raise BadInput(
            f'folder "{folder}" {"holds no .sql file" if files else "is empty"}',
            detail=f"To measure {others[0]}, name it or give a glob." if others else None,
            hint="Name a folder of queries, or one with a study.toml.",
        )
    return queries, others


def _files_under(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())  # links may lead in a circle
    try:
        children = sorted(folder.iterdir(), key=Path.is_symlink)
    except OSError as error:
        raise BadInput(f'cannot read folder "{folder}"', error.strerror) from None
    for child in children:
        if child.name.startswith("."):
            continue
        if not paths.is_directory(child):
            yield child
        elif child.resolve() not in seen and not _holds_something_else(child):
            yield from _files_under(child, seen)


def _holds_something_else(folder: Path) -> bool:
    return any(paths.exists(folder / mark) for mark in _MARKS_OF_OTHER_FOLDERS)


def _begins_with_sql(file: Path) -> bool:
    with contextlib.suppress(OSError):
        if file.is_file() and is_wide(file):
            return True  # to be refused with its cause, and not passed over
    with contextlib.suppress(BadInput), open_text(file) as stream:
        head = stream.read(_HEAD_CHARACTERS)
        if "\0" not in head and (first := next(solid_tokens(head), None)):
            # A sentence may begin with "Create" or "Select" too.
            complete = first.text != first.text.capitalize() or ";" in head
            return complete and bool(SQL_START.match(head, first.start))
    return False


def _natural_order(path: Path) -> str:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), str(path))
