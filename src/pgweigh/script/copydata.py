"""The rows that follow COPY FROM stdin. Large ones stay in the file until they are sent."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pgweigh.errors import BadInput
from pgweigh.textfile import open_text

CHUNK_CHARS = 2**16
END_OF_DATA = "\\.\n"


@dataclass(frozen=True, slots=True)
class Extent:
    """A stretch of a file's text."""

    path: Path
    position: int
    """From `tell`."""
    length: int
    stamp: tuple[int, int]

    def read(self) -> Iterator[str]:
        with open_text(self.path) as file:
            file.seek(self.position)
            left = self.length
            while True:
                text = file.read(min(left, CHUNK_CHARS))
                if file_stamp(self.path) != self.stamp:
                    raise BadInput(
                        "script changed while it was in use",
                        hint="Run again, and leave the file alone until the run ends.",
                        where=str(self.path),
                    )
                if not text:
                    return
                left -= len(text)
                yield text


@dataclass(frozen=True, slots=True)
class CopyData:
    parts: tuple[str | Extent, ...]

    def chunks(self) -> Iterator[bytes]:
        """The data in pieces of bounded size, with the closing `\\.` line."""
        for part in self.parts:
            for text in part.read() if isinstance(part, Extent) else _pieces(part):
                yield text.encode("utf-8", "surrogateescape")


def file_stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _pieces(text: str) -> Iterator[str]:
    return (text[start : start + CHUNK_CHARS] for start in range(0, len(text), CHUNK_CHARS))
