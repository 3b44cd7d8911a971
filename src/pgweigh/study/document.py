"""A TOML file whose values know their lines, so that every complaint can name one."""

from __future__ import annotations

import bisect
import contextlib
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pgweigh.errors import BadInput
from pgweigh.textfile import read_text

Keys = tuple[str | int, ...]

MAX_BYTES = 4 * 1024 * 1024
_TOKEN = re.compile(
    r'''"""(?:[^\\]|\\.)*?"{3,5}|"(?:[^"\\\n]|\\.)*"'''
    r"""|'''.*?'{3,5}|'[^'\n]*'|\#[^\n]*|[\[\]{}\n]""",
    re.DOTALL,
)
_ODD_SPACE = re.compile("[\u00a0\u2002-\u200a\u202f\u3000]")


@dataclass(frozen=True)
class Document:
    path: Path
    text: str
    data: dict[str, Any]

    def line_of(self, keys: Keys) -> int | None:
        """The line of a key, or of the nearest table around it that the file has."""
        while keys and not _holds(self.data, keys):
            keys = keys[:-1]
        if not keys:
            return None
        # tomllib keeps no positions, so look for the first statement that brings the key in.
        ends = [0, *self._statement_ends()]
        found = bisect.bisect(
            ends, False, key=lambda end: _holds(tomllib.loads(self.text[:end]), keys)
        )
        start, end = ends[found - 1], ends[found]
        last = keys[-1]
        word = rf"{re.escape(last)}[\"']?\s*=" if isinstance(last, str) else None
        within = re.search(rf"(?<![\w-]){word}", self.text[start:end]) if word else None
        return self.text.count("\n", 0, start + (within.start() if within else 0)) + 1

    def _statement_ends(self) -> Iterator[int]:
        depth = 0
        for token in _TOKEN.finditer(self.text):
            depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
            if token[0] == "\n" and depth == 0:
                yield token.end()
        yield len(self.text)


def _holds(data: Any, keys: Keys) -> bool:
    for key in keys:
        if isinstance(data, dict | list):
            present = data if isinstance(data, dict) else range(len(data))
            if key in present:
                data = data[key]  # type: ignore[index]
                continue
        return False
    return True


@dataclass(frozen=True)
class Place:
    """A position in a study. Without a document, as for a script, it has no line."""

    document: Document | None = None
    keys: Keys = ()

    def __truediv__(self, key: str | int) -> Place:
        return Place(self.document, (*self.keys, key))

    @property
    def key(self) -> str:
        """The innermost key, leaving out positions in lists."""
        return next((key for key in reversed(self.keys) if isinstance(key, str)), "study")

    def error(self, message: str, detail: str | None = None, hint: str | None = None) -> BadInput:
        if self.document is None:
            return BadInput(message, detail, hint)
        line = self.document.line_of(self.keys)
        return BadInput(message, detail, hint, f"{self.document.path}{f':{line}' if line else ''}")

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Give this position to errors that have none."""
        try:
            yield
        except BadInput as error:
            if error.where:
                raise
            raise self.error(error.message, error.detail, error.hint) from None


def read_document(path: Path) -> Document:
    if path.stat().st_size > MAX_BYTES:
        raise BadInput(f"a study file can be at most {MAX_BYTES // 2**20} MB", where=str(path))
    text = read_text(path, "study file")
    if _ODD_SPACE.search(_TOKEN.sub("", text)):
        # TOML allows none between tokens, so the text came through a web page, strings and all.
        text = _ODD_SPACE.sub(" ", text)
    try:
        return Document(path, text, tomllib.loads(text))
    except RecursionError:
        raise BadInput("values are nested too deeply", where=str(path)) from None
    except ValueError as error:
        raise _syntax_error(path, text, str(error)) from None


def _syntax_error(path: Path, text: str, complaint: str) -> BadInput:
    lines = text.rstrip("\n").split("\n")
    position = re.search(r" \(at line (\d+), column \d+\)$", complaint)
    number = min(int(position[1]), len(lines)) if position else len(lines)
    line = lines[number - 1].strip()
    reason = complaint[: position.start()] if position else complaint
    hint = None
    if re.search("[\u2018\u2019\u201c\u201d]", line):
        hint = "Replace the typographic quotes with plain ones."
    elif "Unescaped" in reason or "hex value" in reason:
        hint = "Put text with backslashes in single quotes."
    elif reason.startswith(("Invalid value", "Expected newline")):
        hint = 'Text needs quotes, as in work_mem = "1GB".'
    return BadInput(
        f"invalid TOML: {reason[:1].lower()}{reason[1:]}", line[:200], hint, f"{path}:{number}"
    )
