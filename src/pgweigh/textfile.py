"""Reads text files, which are UTF-8, with or without a BOM and with any line ends.

Dumps, logs and COPY data may be in a server's own encoding. Their bytes are passed on, as the lone
surrogates of `surrogateescape`; `require_utf8` refuses those elsewhere.
"""

from __future__ import annotations

import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from pgweigh.errors import BadInput

MAX_TEXT_BYTES = 64 * 2**20
"""The largest file that `read_text` holds in memory."""

_BINARY_HINTS = (
    (b"PGDMP", "This is a custom-format dump; `pg_restore -f FILE.sql` turns it into text."),
    (b"\x1f\x8b", "Unpack it with gunzip."),
    (b"\xfd7zXZ", "Unpack it with unxz."),
    (b"\x28\xb5\x2f\xfd", "Unpack it with unzstd."),
    (b"PK\x03\x04", "This is a zip archive or an office document; give a plain text file."),
    (b"{\\rtf", "This is rich text; save it as plain text."),
)
_WIDE = re.compile(rb"\xff\xfe|(?:\0\0)?\xfe\xff|\0{0,3}(?:[\t-~]\0){4}|\0{0,3}(?:[\t-~]\0{3}){3}")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")


def read_text(path: Path, what: str = "script", *, any_encoding: bool = False) -> str:
    """The whole file, with `\\n` for every line end. `what` names it in errors."""
    if file_size(path, what) > MAX_TEXT_BYTES:
        raise BadInput(
            f"{what} is too large",
            detail=f"The limit is {MAX_TEXT_BYTES // 2**20} MB.",
            hint="Check that this is the right file.",
            where=str(path),
        )
    with open_text(path, what) as file:
        text = file.read()
    check_text(text, path, what)
    if not any_encoding:
        require_utf8(text, path, what)
    return text


@contextmanager
def open_text(path: Path, what: str = "script") -> Iterator[TextIO]:
    """A seekable stream, for a file of any size."""
    file_size(path, what)
    try:
        head = _head(path)
        for magic, hint in _BINARY_HINTS:
            if head.startswith(magic):
                raise _not_text(path, what, hint)
        refuse_wide(head, path, what)
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            yield file
    except OSError as error:
        raise _unreadable(path, what, error) from None


def require_utf8(text: str, file: Path | str, what: str, line: int = 1, advice: str = "") -> None:
    """`text` begins on that line of the file."""
    if not text.isascii() and (found := _NOT_UTF8.search(text)):
        line += text.count("\n", 0, found.start())
        raise BadInput(
            f"{what} is not valid UTF-8",
            detail=f"The byte 0x{ord(found[0]) & 0xFF:02x} belongs to another encoding.",
            hint=f"Save it as UTF-8, for example with iconv -f LATIN1 -t UTF-8. {advice}".strip(),
            where=f"{file}:{line}",
        )


def is_wide(path: Path) -> bool:
    """In UTF-16 or UTF-32."""
    return bool(_WIDE.match(_head(path)))


def refuse_wide(head: bytes, file: Path | str, what: str) -> None:
    if _WIDE.match(head):
        encoding = "UTF-32" if b"\0\0" in head[:4] else "UTF-16"
        hint = f"Save it as UTF-8, for example with iconv -f {encoding} -t UTF-8."
        raise BadInput(f"{what} is in {encoding}, not UTF-8", hint=hint, where=f"{file}:1")


def check_text(text: str, path: Path, what: str = "script") -> None:
    """Refuses what was read from a binary file."""
    if "\0" in text:
        raise _not_text(path, what, "It holds zero bytes; save it as UTF-8 text.")


def file_size(path: Path, what: str = "script") -> int:
    """The size of a regular file. A pipe is refused: it could block, and be read only once."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise BadInput(f"{what} not found", hint="Check the path.", where=str(path)) from None
    except OSError as error:
        raise _unreadable(path, what, error) from None
    if stat.S_ISDIR(status.st_mode):
        raise BadInput(f"{what} is a directory", hint="Name a file in it.", where=str(path))
    if not stat.S_ISREG(status.st_mode):
        raise BadInput(
            f"{what} is not a regular file", hint="Save it to a file first.", where=str(path)
        )
    return status.st_size


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def _not_text(path: Path, what: str, hint: str) -> BadInput:
    return BadInput(f"{what} is not a text file", hint=hint, where=str(path))


def _unreadable(path: Path, what: str, error: OSError) -> BadInput:
    return BadInput(
        f"cannot read {what}",
        detail=error.strerror,
        hint="Check the path and its permissions.",
        where=str(path),
    )
