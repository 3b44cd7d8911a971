"""Reads text files as any editor saves them: a BOM, CRLF or CR, UTF-16, UTF-32, stray Latin-1.

Bytes that are not UTF-8 become lone surrogates, so encoding with `surrogateescape` restores them.
"""

from __future__ import annotations

import io
import json
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from pgweigh.errors import BadInput

MAX_TEXT_BYTES = 64 * 2**20
"""The largest file that `read_text` holds in memory."""

_BINARY_HINTS = (
    (b"PGDMP", "this is a custom-format dump; `pg_restore -f FILE.sql` turns it into text"),
    (b"\x1f\x8b", "unpack it with gunzip"),
    (b"\xfd7zXZ", "unpack it with unxz"),
    (b"\x28\xb5\x2f\xfd", "unpack it with unzstd"),
    (b"PK\x03\x04", "this is a zip archive or an office document; give a plain text file"),
    (b"{\\rtf", "this is rich text; save it as plain text"),
)


def read_text(path: Path, what: str = "script") -> str:
    """The whole file, with `\\n` for every line end. `what` names it in errors."""
    if file_size(path, what) > MAX_TEXT_BYTES:
        raise BadInput(
            f"{what} is too large",
            detail=f"the limit is {MAX_TEXT_BYTES // 2**20} MB",
            hint="check that this is the right file",
            where=str(path),
        )
    with open_text(path, what) as file:
        text = file.read()
    check_text(text, path, what)
    return text


@contextmanager
def open_text(path: Path, what: str = "script") -> Iterator[TextIO]:
    """A seekable stream of what `read_text` gives, for a file of any size."""
    file_size(path, what)
    try:
        with path.open("rb") as raw:
            for magic, hint in _BINARY_HINTS:
                if raw.peek().startswith(magic):
                    raise _not_text(path, what, hint)
            yield as_text_stream(raw)
    except UnicodeError as error:
        encoding = getattr(error, "encoding", "Unicode").upper()
        raise _not_text(
            path, what, f"it begins like {encoding} but is damaged; save it as UTF-8"
        ) from None
    except OSError as error:
        raise _unreadable(path, what, error) from None


def as_text_stream(raw: io.BufferedReader, newline: str | None = None) -> TextIO:
    # The standard library's one reader of BOMs and byte orders is this, though JSON is not meant.
    return io.TextIOWrapper(raw, json.detect_encoding(raw.peek()), "surrogateescape", newline)


def check_text(text: str, path: Path, what: str = "script") -> None:
    """Refuses what was read from a binary file."""
    if "\0" in text:
        raise _not_text(path, what, "it holds zero bytes; save it as UTF-8 text")


def file_size(path: Path, what: str = "script") -> int:
    """The size of a regular file. A pipe is refused: it could block, and be read only once."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise BadInput(f"{what} not found", hint="check the path", where=str(path)) from None
    except OSError as error:
        raise _unreadable(path, what, error) from None
    if stat.S_ISDIR(status.st_mode):
        raise BadInput(f"{what} is a directory", hint="name a file in it", where=str(path))
    if not stat.S_ISREG(status.st_mode):
        raise BadInput(
            f"{what} is not a regular file", hint="save it to a file first", where=str(path)
        )
    return status.st_size


def _not_text(path: Path, what: str, hint: str) -> BadInput:
    return BadInput(f"{what} is not a text file", hint=hint, where=str(path))


def _unreadable(path: Path, what: str, error: OSError) -> BadInput:
    return BadInput(
        f"cannot read {what}",
        detail=error.strerror,
        hint="check the path and its permissions",
        where=str(path),
    )
