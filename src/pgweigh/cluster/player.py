"""Play a script through psql, a statement at a time, keeping the place."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pgweigh.cluster.clock import Span
from pgweigh.cluster.psql import Psql, Reply, encode
from pgweigh.errors import RunFailed
from pgweigh.script import Script, Statement

_CONDITIONALS = ("if", "elif", "else", "endif")
_Branch = Literal["taken", "seeking", "done"]


@dataclass(frozen=True)
class StatementFailure:
    index: int
    statement: Statement
    message: str

    @property
    def harmless(self) -> bool:
        """A DROP of something that is not there, as scripts that are run twice begin with."""
        return self.statement.is_drop and "does not exist" in self.message


@dataclass(frozen=True)
class Bookmark:
    position: int = 0
    branches: tuple[_Branch, ...] = ()
    executed: frozenset[int] = frozenset()
    failures: tuple[StatementFailure, ...] = ()


class Player:
    """It follows \\if itself, since psql would not answer from inside a false branch."""

    def __init__(
        self, psql: Psql, script: Script, seed: int, bookmark: Bookmark | None = None
    ) -> None:
        bookmark = bookmark or Bookmark()
        self.script = script
        self.position = bookmark.position
        self.current = bookmark.position
        """The statement that psql is or was last busy with."""
        self.executed = set(bookmark.executed)
        self.failures = list(bookmark.failures)
        self.seconds: dict[int, float] = {}
        """What each statement that was run on its own took."""
        self.messages = ""
        self.backend_pid = 0
        self._seed = seed
        self._branches = list(bookmark.branches)
        self.attach(psql)

    def attach(self, psql: Psql) -> None:
        """Go on in a new session."""
        self.psql = psql
        self._greet_backend()

    def jump(self, position: int) -> None:
        """To a place outside any \\if."""
        self.position, self.current, self._branches = position, position, []

    def bookmark(self) -> Bookmark:
        return Bookmark(
            self.position, tuple(self._branches), frozenset(self.executed), tuple(self.failures)
        )

    @property
    def active(self) -> bool:
        """Whether the next statement would be run."""
        return not self.psql.ended and all(branch == "taken" for branch in self._branches)

    def advance(self, stop: int) -> list[Span]:
        """Run up to the statement `stop`, and return when psql was at work."""
        spans = []
        while self.position < stop and not self.psql.ended:
            statement = self.script.statements[self.position]
            if _is_meta(statement, *_CONDITIONALS):
                self._follow(statement)
            elif self.active:
                self.executed.add(self.position)
                if not _is_meta(statement, "timing"):
                    spans.append(self._send(_chunks(statement), self.position).span)
                    self.seconds[self.position] = spans[-1][1] - spans[-1][0]
                if _is_meta(statement, "connect") and not self.psql.ended:
                    self._greet_backend()
            self.position += 1
        return spans

    def play_all(self, what: str) -> None:
        """Run the whole script, in which nothing may fail."""
        self.position = 0
        self.advance(len(self.script.statements))
        for failure in self.failures:
            if not failure.harmless:
                raise RunFailed(
                    f'{what} failed on build "{self.psql.server.build.name}"',
                    detail=failure.message,
                    hint="Correct the statement; nothing after it can be trusted.",
                    where=failure.statement.where,
                )

    def interject(self, script: Script, what: str) -> None:
        """Run another script in this session. Nothing in it may fail."""
        guest = Player(self.psql, script, self._seed)
        guest.play_all(what)
        self.backend_pid = guest.backend_pid

    def repeat(self, span: range, times: int) -> list[Span]:
        """Run a span that the script has reached, perhaps not for the first time."""
        statements = self.script.statements[span.start : span.stop]
        if any(_is_meta(s, "connect", "timing", *_CONDITIONALS) for s in statements):
            branches = list(self._branches)
            spans = []
            for _ in range(times):
                self.position, self._branches = span.start, list(branches)
                spans += self.advance(span.stop)
            return spans
        chunks: Iterator[bytes]
        if any(statement.data for statement in statements):
            chunks = (c for _ in range(times) for s in statements for c in _chunks(s))
        else:
            chunks = itertools.repeat(b"".join(c for s in statements for c in _chunks(s)), times)
        self.executed.update(span)
        self.position = span.stop
        return [self._send(chunks, span.start, span).span]

    def reseed(self, salt: int) -> None:
        """Give random() the same stream on all sides again, after unequal numbers of repeats."""
        with self.psql.aside():
            self.psql.command(f"SET seed TO {self._fraction(salt)};")

    def _fraction(self, salt: int) -> float:
        return (self._seed * 7919 + salt * 104729 + 1) % 1_000_003 / 1_000_003

    def _greet_backend(self) -> None:
        # A session of the user's with AUTOCOMMIT off must not be left in our transaction.
        self.psql.command("\\set pgweigh_AUTOCOMMIT :AUTOCOMMIT\n\\set AUTOCOMMIT on")
        seed = self._fraction(self.position)
        query = f"SELECT pg_catalog.pg_backend_pid(), pg_catalog.setseed({seed})"
        self.backend_pid = int(self.psql.ask_value(query))
        self.psql.command("\\set AUTOCOMMIT :pgweigh_AUTOCOMMIT")

    def _send(self, chunks: Iterator[bytes], index: int, span: range | None = None) -> Reply:
        statement, self.current = self.script.statements[index], index
        reply = self.psql.send(chunks, f"the statement at {statement.where}")
        self.messages = reply.messages
        if reply.errors:
            self._record_failures(reply, span or range(index, index + 1))
        return reply

    def _record_failures(self, reply: Reply, span: range) -> None:
        """A span is sent whole, and often several times, so psql's line numbers tell which."""
        statements = self.script.statements
        ends = list(itertools.accumulate(_line_count(statements[index]) for index in span))
        indexes = (span[bisect.bisect(ends, line % ends[-1])] for line in reply.error_lines)
        self.failures += [
            StatementFailure(index, statements[index], message)
            for index, message in dict.fromkeys(zip(indexes, reply.errors, strict=True))
        ]

    def _follow(self, statement: Statement) -> None:
        if statement.command == "if":
            self._branches.append("seeking" if self.active else "done")
        if statement.command == "endif":
            self._branches.pop()
        elif self._branches[-1] != "seeking":
            self._branches[-1] = "done"
        elif statement.command == "else" or self._is_true(statement):
            self._branches[-1] = "taken"

    def _is_true(self, statement: Statement) -> bool:
        test = f"\\if {statement.argument}\n\\warn pgweigh: true\n\\endif"
        return "pgweigh: true" in self._send(iter([encode(test)]), self.position).messages


def _is_meta(statement: Statement, *commands: str) -> bool:
    return statement.kind == "meta" and statement.command in commands


def _line_count(statement: Statement) -> int:
    return sum(chunk.count(b"\n") for chunk in _chunks(statement))


def _chunks(statement: Statement) -> Iterator[bytes]:
    yield encode(statement.text) + b"\n"
    if statement.data:
        yield from statement.data.chunks()
