"""The statement sent last, which a bare `\\g` sends again."""

from __future__ import annotations

from pgweigh.errors import BadInput
from pgweigh.script import meta
from pgweigh.script.buffer import Buffer
from pgweigh.script.session import Session, gset_targets
from pgweigh.script.statement import Statement
from pgweigh.script.variables import psql_variables


class LastSent:
    """psql keeps it with its variables filled in. Here it is kept as written, so it is forgotten
    when they change, and when only running the script can tell which statement it is."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._buffer: Buffer | None = Buffer()
        self._before_if: list[Buffer | None] = []

    def follow_sql(self, buffer: Buffer, statement: Statement | None) -> None:
        if self._session.skipped or (buffer.metas and not buffer.has_sql):
            return
        self._buffer = buffer
        stale = "set" in buffer.metas
        if statement and statement.terminator == "gset":
            stale |= bool(gset_targets(statement, psql_variables(statement.body)))
        if stale:
            self._buffer = None

    def follow_meta(self, name: str, argument: str) -> None:
        """Call it before the session follows the command."""
        if name == "if":
            self._before_if.append(self._buffer)
        elif name in meta.CONDITIONALS and self._before_if:
            if self._buffer is not self._before_if[-1] and not self._session.blocks[-1].decided:
                self._buffer = None
            if name == "endif":
                self._before_if.pop()
        elif name in ("set", "unset", "getenv") and self._buffer:
            target = "".join(argument.split()[:1])
            if any(target in psql_variables(text) for text in self._buffer.text if target in text):
                self._buffer = None

    def recall(self, sender: str, where: str) -> Buffer:
        if self._buffer is None:
            raise BadInput(
                f"cannot tell which statement \\{sender} repeats",
                detail="That depends on an \\if, or on a variable that has changed since.",
                hint="Write the statement out again.",
                where=where,
            )
        return self._buffer
