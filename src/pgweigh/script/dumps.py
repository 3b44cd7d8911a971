"""Telling the output of pg_dump from a script."""

from __future__ import annotations

import codecs
import re
from pathlib import Path

from pgweigh.errors import BadInput
from pgweigh.textfile import open_text

_COMPRESSORS = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bzip2",
    b"\xfd7zXZ": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
}
_HEADER = re.compile(r"^-- PostgreSQL database (?:cluster )?dump\s*$", re.MULTILINE)
# Rails, Supabase and others take out the comments, but leave these.
_PREAMBLE = re.compile(
    r"^(?:SET (statement_timeout|lock_timeout|idle_in_transaction_session_timeout) = 0"
    r"|SET (check_function_bodies|xmloption|row_security|default_transaction_read_only) = \w+"
    r"|SET (client_encoding) = '\w+'"
    r"|SELECT pg_catalog.set_config\('(search_path)', '', false\)); *$",
    re.MULTILINE,
)
_OPENING_CHARACTERS = 8192


def _head(path: Path, size: int = 512) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise BadInput("cannot read this file", error.strerror, where=str(path)) from None


def compressor_of(path: Path) -> str | None:
    """The program that packed a file."""
    head = b"" if path.is_dir() else _head(path)
    return next((name for magic, name in _COMPRESSORS.items() if head.startswith(magic)), None)


def is_archive(path: Path) -> bool:
    """In one of the formats that pg_restore reads."""
    if path.is_dir():
        return (path / "toc.dat").is_file()
    return _head(path).startswith(b"PGDMP") or is_tar(path)


def is_tar(path: Path) -> bool:
    head = b"" if path.is_dir() else _head(path)
    return head[257:262] == b"ustar" or head.startswith(b"toc.dat\0")


def is_dump(path: Path) -> bool:
    if not path.is_file():
        return path.is_dir() and is_archive(path)
    if compressor_of(path) or is_archive(path):
        return True
    with open_text(path) as file:
        opening = file.read(_OPENING_CHARACTERS)
    lines = {"".join(names) for names in _PREAMBLE.findall(opening)}
    # A script may well set one of them, or all the timeouts.
    telling = any(not name.endswith("_timeout") for name in lines)
    return bool(_HEADER.search(opening)) or (len(lines) > 1 and telling)


def opening_of(path: Path) -> str:
    """Enough of a file to hold the CREATE DATABASE of a dump that is not packed."""
    file = path / "toc.dat" if path.is_dir() else path
    return _head(file, _OPENING_CHARACTERS).decode(errors="replace")


def refuse_empty(path: Path, original: Path | None = None) -> None:
    """A pg_dump that fails leaves such a file. `original` is what it was unpacked from."""
    if path.is_file() and not _head(path).removeprefix(codecs.BOM_UTF8).strip(b" \r\n"):
        with open_text(path) as file:
            if not any(map(str.strip, file)):
                hint = "Check the command that wrote it."
                raise BadInput(
                    "the dump or set-up is empty", hint=hint, where=str(original or path)
                )
