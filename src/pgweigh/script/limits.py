"""How large a script may be. COPY data that is streamed from its file does not count."""

from __future__ import annotations

from copy import copy
from pathlib import Path

from pgweigh.errors import BadInput
from pgweigh.textfile import file_size, open_text

MAX_CHARS = 64 * 2**20
MAX_STATEMENTS = 250_000
MAX_INCLUDE_DEPTH = 32
MAX_IF_DEPTH = 100
MAX_ROWS = 500
MAX_QUERIES = 20_000
"""The files of a query set."""

_GLANCE_CHARS = 2**16
_HINT = "Load bulk data with COPY ... FROM stdin, which may be of any size, or generate it in SQL."


class Budget:
    """What a script and its includes may still use."""

    def __init__(self) -> None:
        self.chars = MAX_CHARS
        self.statements = MAX_STATEMENTS

    def glance_at(self, path: Path) -> None:
        """Refuses a file that is plainly too large, much sooner than splitting it would."""
        if file_size(path) < _GLANCE_CHARS:
            return
        trial = copy(self)
        line = 1
        with open_text(path) as file:
            while text := file.read(_GLANCE_CHARS) + file.readline(_GLANCE_CHARS):
                if "stdin" in text.lower():
                    return
                trial.spend_chars(len(text), path, line)
                trial.spend_statement(path, line, text.count(";\n"))
                line += text.count("\n")

    def spend_chars(self, count: int, path: Path, line: int) -> None:
        self.chars -= count
        if self.chars < 0:
            message = f"script has over {MAX_CHARS // 2**20} MB of SQL"
            raise BadInput(message, hint=_HINT, where=f"{path}:{line}")

    def spend_statement(self, path: Path, line: int, count: int = 1) -> None:
        self.statements -= count
        if self.statements < 0:
            message = f"script has over {MAX_STATEMENTS:,} statements"
            raise BadInput(message, hint=_HINT, where=f"{path}:{line}")
