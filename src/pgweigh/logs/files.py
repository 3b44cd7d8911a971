"""Opening a log, and telling its format from its first lines."""

from __future__ import annotations

import contextlib
import io
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TextIO

from pgweigh import process
from pgweigh.errors import BadInput
from pgweigh.logs.entries import SEVERITY
from pgweigh.logs.statistics import find_header
from pgweigh.script.dumps import compressor_of, is_archive
from pgweigh.textfile import refuse_wide

Format = Literal["stderr", "csvlog", "jsonlog", "statistics"]

_HEAD_CHARACTERS = 1 << 18
_CSVLOG = re.compile(r'"?\d{4}-\d\d-\d\d [\d:.]+ [^,\n]*,.*,"?[A-Z]+\d?"?,"?[0-9A-Z]{5}"?,')
_JSONLOG = re.compile(r'\{.*"error_severity": ?"')
_NAMED_AS_LOG = re.compile(r"\.log\b|^postgres")


@contextlib.contextmanager
def open_log(path: Path, newline: str | None = "\n") -> Iterator[TextIO]:
    """Unpacked as it is read. By default a lone CR ends no line, since a statement may hold one."""
    try:
        with path.open("rb") as raw, _unpacked(raw, path) as unpacked:
            refuse_wide(head := unpacked.peek(), path, "this file")
            newline = newline if b"\n" in head else None
            yield io.TextIOWrapper(unpacked, "utf-8-sig", "surrogateescape", newline)
    except OSError as error:
        raise BadInput("cannot read this file", error.strerror, where=str(path)) from None


@contextlib.contextmanager
def _unpacked(raw: io.BufferedReader, path: Path) -> Iterator[io.BufferedReader]:
    if not (program := compressor_of(path)):
        yield raw
        return
    if not (found := shutil.which(program)):
        hint = f"Install {program}, or unpack the file first."
        raise BadInput(f"this file is compressed with {program}", hint=hint, where=str(path))
    child = process.spawn(
        [found, "-dc"], stdin=raw, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    assert child.stdout
    with child.stdout, open(child.stdout.fileno(), "rb", closefd=False) as output:
        try:
            yield output
            if not child.stdout.read(1) and child.wait():
                message = f"this file is damaged or cut short, says {program}"
                raise BadInput(message, hint="Copy it again.", where=str(path))
        finally:
            process.kill(child)


def format_of(path: Path) -> Format | None:
    if not path.is_file() or is_archive(path):
        return None
    with open_log(path, None) as file:
        head = file.read(_HEAD_CHARACTERS)
    if find_header(io.StringIO(head)):
        return "statistics"
    lines = [line for line in head.split("\n") if line[:1].strip() and not line.startswith("--")]
    # A log may begin in the middle of an entry, or with what a container prints as it starts.
    is_named = bool(_NAMED_AS_LOG.search(path.name))
    if any(map(_CSVLOG.match, lines if is_named else lines[:50])):
        return "csvlog"
    if any(map(_JSONLOG.match, lines if is_named else lines[:2])):
        return "jsonlog"
    entries = list(filter(None, map(SEVERITY.search, lines)))
    logged = [entry for entry in entries if entry[1] == "LOG"]
    if 2 * len(entries) > len(lines):
        return "stderr" if logged or is_named else None
    return "stderr" if is_named and any(entry.start() for entry in logged) else None


def is_log(path: Path) -> bool:
    """Or a CSV of pg_stat_statements. A script that quotes a log is still a script."""
    return path.suffix.lower() not in (".sql", ".c", ".toml") and format_of(path) is not None
