"""One script file, read line by line as psql reads it."""

from __future__ import annotations

from collections import deque
from pathlib import Path
from typing import TextIO

from pgweigh.script.copydata import CHUNK_CHARS, END_OF_DATA, CopyData, Extent, file_stamp
from pgweigh.script.paste import PROSE, PasteFilter
from pgweigh.script.prose import refuse_other_file
from pgweigh.script.session import Session
from pgweigh.script.variables import Line, substitute
from pgweigh.textfile import check_text, require_utf8

_NAME_THE_ENCODING = "Or name its encoding on an earlier line, as in \\encoding LATIN1."


class Source:
    def __init__(self, file: TextIO, path: Path, session: Session) -> None:
        self.path = path
        self.number = 0
        """Of the line read last."""
        self._file = file
        self._session = session
        self._peeked: deque[str] = deque()
        self._paste = PasteFilter(self._peek, lambda text: session.note(text, self.where))

    @property
    def where(self) -> str:
        return f"{self.path}:{self.number}"

    def next_line(self, between_statements: bool) -> Line | None:
        text = self._read()
        if not text:
            return None
        if self._session.expects_utf8:
            require_utf8(text, self.path, "script", self.number, _NAME_THE_ENCODING)
        text = text.removesuffix("\n")
        if between_statements:
            refuse_other_file(self.path, text, self.number)
        clean = self._paste.first_line if between_statements else self._paste.later_line
        return Line(clean(text), self._session.given)

    def abandons_statement(self) -> bool:
        """Whether a pasted prompt shows that the unfinished text before it was never sent."""
        if abandons := self._paste.prompt_follows():
            self._session.note(PROSE, self.where)
        return abandons

    def ends_code_block(self) -> bool:
        return self._paste.fence_follows()

    def copy_data(self, count: int) -> CopyData:
        """Reads the data of `count` COPY commands, which begins on the next line."""
        parts: list[str | Extent] = []
        for _ in range(count):
            stays = not self._paste.changes_data and not any(self._peeked)
            extent = self._skip_large_data() if stays else None
            parts += extent or [self._read_data()]
        return CopyData(tuple(parts))

    def _peek(self, skipped: int) -> str:
        while len(self._peeked) <= skipped:
            self._peeked.append(self._file.readline(self._session.budget.chars + 1))
        return self._peeked[skipped]

    def _read(self) -> str:
        self._peek(0)
        text = self._peeked.popleft()
        if text:
            self.number += 1
            self._session.budget.spend_chars(len(text), self.path, self.number)
            check_text(text, self.path)
        return text

    def _read_data(self) -> str:
        lines = []
        while text := self._read():
            text = self._paste.data_line(text.removesuffix("\n") + "\n")
            if text.rstrip() == "\\.":
                break
            lines.append(substitute(text, self._session.given))
        else:
            self._note_open_data()
        return "".join(lines) + END_OF_DATA

    def _skip_large_data(self) -> list[str | Extent] | None:
        """Passes over data that can stay in the file. Otherwise gives None and reads nothing."""
        position = self._file.tell()
        length = lines = 0
        whole, closed = True, False
        given = self._session.given
        while text := self._file.readline(CHUNK_CHARS):
            if whole and text[0] == "\\" and text.rstrip() == "\\.":
                closed = True
                break
            if "\0" in text or ("${" in text and substitute(text, given) != text):
                length = 0
                break
            length += len(text)
            whole = text[-1] == "\n"
            lines += whole
        if length <= CHUNK_CHARS:
            self._file.seek(position)
            return None
        self.number += lines + closed
        if not closed:
            self._note_open_data()
        extent = Extent(self.path.absolute(), position, length, file_stamp(self.path))
        return [extent, END_OF_DATA if whole else "\n" + END_OF_DATA]

    def _note_open_data(self) -> None:
        self._session.note(
            "COPY data has no closing \\. line, so it ends with the file", self.where
        )
