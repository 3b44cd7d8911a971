"""Telling the output of pg_dump from a script."""

from __future__ import annotations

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
_HEADER = re.compile(r"\s*--\s*\n-- PostgreSQL database (cluster )?dump\s*\n")


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(512)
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
    head = _head(path)
    return head.startswith(b"PGDMP") or head[257:262] == b"ustar"


def is_dump(path: Path) -> bool:
    if not path.is_file():
        return path.is_dir() and is_archive(path)
    if compressor_of(path) or is_archive(path):
        return True
    with open_text(path) as file:
        return bool(_HEADER.match(file.read(200)))
