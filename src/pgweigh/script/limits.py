"""How large a script may be. COPY data that is streamed from its file does not count."""

from __future__ import annotations

from pgweigh.errors import BadInput

MAX_CHARS = 64 * 2**20
MAX_STATEMENTS = 250_000
MAX_INCLUDE_DEPTH = 32
MAX_ROWS = 500

_HINT = "load bulk data with COPY ... FROM stdin, which may be of any size, or generate it in SQL"


class Budget:
    """What a script and its includes may still use."""

    def __init__(self) -> None:
        self.chars = MAX_CHARS
        self.statements = MAX_STATEMENTS

    def spend_chars(self, count: int, path: object, line: int) -> None:
        self.chars -= count
        if self.chars < 0:
            message = f"script has over {MAX_CHARS // 2**20} MB of SQL"
            raise BadInput(message, hint=_HINT, where=f"{path}:{line}")

    def spend_statement(self, path: object, line: int) -> None:
        self.statements -= 1
        if self.statements < 0:
            message = f"script has over {MAX_STATEMENTS:,} statements"
            raise BadInput(message, hint=_HINT, where=f"{path}:{line}")
