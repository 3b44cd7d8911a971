"""A session for a first look at many statements, any of which may fail or end it."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path
from typing import NamedTuple

from pgweigh.cluster import Psql
from pgweigh.cluster.psql import encode
from pgweigh.errors import OutOfTime, RunFailed
from pgweigh.workloads.context import PointContext, Side

CANCELLED = "57014"
_SESSION = """
    SET synchronize_seqscans = off;
    SET lc_messages = 'C';
    \\set VERBOSITY verbose
    \\set QUIET on
"""
_ERROR = re.compile(r"\w+: (?:([0-9A-Z]{5}): )?(.*)")


class Outcome(NamedTuple):
    state: str = ""
    error: str = ""
    seconds: float = 0.0
    output: str = ""


class Connection:
    """To a copy of a build's data. A lost backend or server is replaced."""

    def __init__(
        self, context: PointContext, side: Side, snapshot: Path, stack: contextlib.ExitStack
    ) -> None:
        self._context, self.side, self._snapshot = context, side, snapshot
        self._stack = stack.enter_context(contextlib.ExitStack())

    def open(self) -> None:
        self._stack.close()
        context = self._context
        server = self._stack.enter_context(context.copy_of(self._snapshot, self.side))
        server.start()
        self.psql = self._stack.enter_context(
            Psql(context.client, server, variables=context.variables)
        )
        self.psql.command(_SESSION)

    def attempt(self, sql: str, *, reads: bool = False) -> Outcome:
        try:
            reply = self.psql.send([encode(sql)], "a first look at a statement")
        except OutOfTime:
            raise
        except RunFailed:
            self.open()
            return Outcome(error="the server crashed")
        seconds, output = reply.span[1] - reply.span[0], self.psql.output
        if reply.ended:
            self.open()
            return Outcome(error="the backend was lost")
        if reply.errors and (found := _ERROR.match(reply.errors[0])):
            return Outcome(found[1] or "", found[2], seconds)
        return Outcome(seconds=seconds, output=output.read_text(errors="replace") if reads else "")
