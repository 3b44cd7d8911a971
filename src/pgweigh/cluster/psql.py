"""A real psql, fed through a pipe, which says when it has finished each piece."""

from __future__ import annotations

import contextlib
import csv
import itertools
import os
import re
import secrets
import select
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pgweigh import process
from pgweigh.builds import Build
from pgweigh.cluster import procfs
from pgweigh.cluster.clock import Span
from pgweigh.cluster.datadir import remove_tree
from pgweigh.cluster.server import Server
from pgweigh.deadline import POLL_SECONDS
from pgweigh.errors import BadInput, RunFailed

_LOCATION = rb"^psql:/dev/fd/\d+:(\d+): "
_ERROR = re.compile(_LOCATION + rb"((?:ERROR|FATAL|PANIC|error|fatal): .*)", re.MULTILINE)
_KEPT_ERRORS = 10_000
_KEPT_BYTES = 1 << 20
_ROWS_IN_MEMORY = 10_000
_ROWS_STREAM_SINCE = 17
"""Before this, FETCH_COUNT wraps a query in a cursor, which changes its plan."""
_SAVED_VARIABLES = ("ERROR", "SQLSTATE", "ROW_COUNT", "ON_ERROR_STOP", "ON_ERROR_ROLLBACK")


class StatementFailed(RunFailed):
    """The server refused a statement of pgweigh's own, or a query from a study."""


@dataclass(frozen=True)
class Reply:
    span: Span
    errors: tuple[str, ...]
    messages: str
    """The end of psql's standard error, with notices."""
    ended: bool
    """psql has exited: \\q, a failed \\c, ON_ERROR_STOP or a lost connection."""
    error_lines: tuple[int, ...] = ()
    """For each error, how many of the lines that were sent came before its statement's last."""


def encode(text: str) -> bytes:
    """Bytes that were not UTF-8 in the user's file reach the server as they were."""
    return text.encode(errors="surrogateescape")


def quote_argument(text: str) -> str:
    """As one argument of a backslash command."""
    escaped = text.replace("\\", "\\\\").replace("'", "''").replace("\n", "\\n")
    return "'" + escaped.replace("\r", "\\r") + "'"


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_literal(text: str) -> str:
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


class Psql:
    """What it prints goes to the file `output`, so that reading it is never timed."""

    def __init__(
        self,
        client: Build,
        server: Server,
        *,
        directory: Path | None = None,
        variables: Mapping[str, str] | None = None,
        database: str | None = None,
    ) -> None:
        self.server = server
        self.ended = False
        self._lines_sent = 0
        self._files = server.workspace.client_directory("psql")
        self.output = self._files / "output"
        self._marker = f"pgweigh-{secrets.token_hex(8)}\n".encode()
        defaults = {"FETCH_COUNT": _ROWS_IN_MEMORY} if client.major >= _ROWS_STREAM_SINCE else {}
        options = [f"--set={k}={v}" for k, v in {**defaults, **(variables or {})}.items()]
        environment = {**client.env, **server.client_environment()}
        environment["PATH"] = f"{server.build.bindir}:{os.environ.get('PATH', os.defpath)}"
        if database:
            environment["PGDATABASE"] = database
        # The script is not standard input, so `\! cat` and the like cannot swallow it.
        script, self._input = os.pipe()
        with self.output.open("ab") as output:
            try:
                self.process = process.spawn(
                    [client.program("psql"), "-XAtnw", *options, "-f", f"/dev/fd/{script}"],
                    env=environment,
                    cwd=directory,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    pass_fds=[script],
                )
            finally:
                os.close(script)
        os.set_blocking(self._input, False)
        assert self.process.stderr
        self._stderr = self.process.stderr

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        process.kill(self.process)
        os.close(self._input)
        self._stderr.close()
        remove_tree(self._files)

    def send(self, chunks: Iterable[bytes], activity: str) -> Reply:
        """Feed complete statements and wait for their end. `activity` names them in errors."""
        if self.ended:
            return Reply((0.0, 0.0), ("psql has already exited",), "", True, (0,))
        os.truncate(self.output, 0)
        errors: list[str] = []
        lines: list[int] = []
        first_line = self._lines_sent + 1
        received = b""
        scanned = 0
        started = time.monotonic()
        for data in self._exchange(
            itertools.chain(chunks, [b"\n\\warn " + self._marker]), activity
        ):
            received += data
            whole_lines = received.rfind(b"\n") + 1
            found = _ERROR.findall(received, scanned, whole_lines)[: _KEPT_ERRORS - len(errors)]
            errors += [" ".join(error.decode(errors="replace").split()) for _, error in found]
            lines += [int(line) - first_line for line, _ in found]
            excess = max(0, len(received) - _KEPT_BYTES)
            received, scanned = received[excess:], max(0, whole_lines - excess)
            if received.endswith(self._marker):
                break
        else:
            self.ended = True
        span = (started, time.monotonic())
        if self.ended or errors:
            lost = b"connection" in received and self.ended
            self.server.check_alive(grace_seconds=3.0 if lost else 0.0)
        messages = received.removesuffix(self._marker).decode(errors="replace")
        return Reply(span, tuple(errors), messages, self.ended, tuple(lines))

    def _exchange(self, chunks: Iterator[bytes], activity: str) -> Iterator[bytes]:
        """Write the chunks, and yield what psql reports until it exits."""
        pending = memoryview(b"")
        written = False
        idle_polls = 0
        poller = select.poll()
        poller.register(self._stderr, select.POLLIN)
        poller.register(self._input, select.POLLOUT)
        while True:
            self.server.deadline.check(f'{activity} on build "{self.server.build.name}"')
            events = dict(poller.poll(POLL_SECONDS * 1000))
            if self._input in events:
                if not pending:
                    pending = self._gather(chunks)
                try:
                    pending = pending[os.write(self._input, pending) :]
                except BrokenPipeError:
                    pending, chunks = memoryview(b""), iter(())
                if not pending and not (pending := self._gather(chunks)):
                    poller.unregister(self._input)
                    written = True
            if self._stderr.fileno() in events:
                if not (data := os.read(self._stderr.fileno(), 65536)):
                    return
                yield data
            if events:
                idle_polls = 0
            elif self.process.poll() is not None:
                return  # a program that it started still holds its standard error open
            elif written and procfs.is_blocked_on(self.process.pid, self._input):
                idle_polls += 1
                if idle_polls == 5:
                    raise BadInput(
                        f"psql waits for more input after {activity}",
                        hint="A variable may hold an unclosed quote, or a generated COPY "
                        "may be reading the script as its data.",
                    )

    def _gather(self, chunks: Iterator[bytes]) -> memoryview:
        """Join small chunks, so that a statement and its marker need one write."""
        gathered = bytearray()
        for chunk in chunks:
            gathered += chunk
            if len(gathered) >= 65536:
                break
        self._lines_sent += gathered.count(b"\n")
        return memoryview(gathered)

    def command(self, text: str) -> Reply:
        """Run pgweigh's own statements, which must succeed."""
        reply = self.send([encode(text)], "a statement of pgweigh's own")
        if reply.errors or reply.ended:
            raise StatementFailed(
                f'a statement failed on build "{self.server.build.name}"',
                detail="\n".join([process.tail(reply.messages, 4), f"It was: {text[:300]}"]),
            )
        return reply

    def ask(self, query: str) -> list[list[str]]:
        """The rows of a query, with NULL as empty text.

        Even if it fails, the session's transaction and psql's variables stay as they were.
        """
        answer = self._files / "answer"
        answer.write_bytes(b"")
        options = (
            "(format=csv csv_fieldsep=, tuples_only=on expanded=off null='' numericlocale=off)"
        )
        body = query.strip().rstrip(";")
        with self.aside():
            self.command(f"{body}\n\\g {options} {quote_argument(str(answer))}")
        with answer.open(newline="", encoding="utf-8", errors="surrogateescape") as file:
            return [row or [""] for row in csv.reader(file)]

    def ask_value(self, query: str) -> str:
        rows = self.ask(query)
        return rows[0][0] if rows else ""

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """Keep pgweigh's own statements from showing in the user's session."""
        save = "".join(f"\\set pgweigh_{name} :{name}\n" for name in _SAVED_VARIABLES)
        restore = "".join(f"\\set {name} :pgweigh_{name}\n" for name in _SAVED_VARIABLES)
        # psql defines the first three only once it has run a query.
        define = "".join(
            f"\\if :{{?{name}}}\n\\else\n\\set {name} {value}\n\\endif\n"
            for name, value in (("ERROR", "false"), ("SQLSTATE", "00000"), ("ROW_COUNT", "0"))
        )
        self.command(f"{define}{save}\\set ON_ERROR_STOP off\n\\set ON_ERROR_ROLLBACK on")
        try:
            yield
        except StatementFailed:
            if not self.ended:
                self.command(restore)
            raise
        self.command(restore)

    def printed(self) -> str:
        """The end of what the last statements printed."""
        return process.end_of_file(self.output)
