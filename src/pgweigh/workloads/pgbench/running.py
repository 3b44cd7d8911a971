"""A pgbench that is under way, and can be paused together with its backends."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from pgweigh import process
from pgweigh.cluster import Server, procfs, remove_tree
from pgweigh.errors import RunFailed
from pgweigh.workloads.pgbench.ledger import Span, Transaction, parse_log
from pgweigh.workloads.pgbench.program import PgbenchProgram

_UNTIL_TOLD = "--time=100000000"
_GLANCE_SECONDS = 0.002


class RunningPgbench:
    """Runs `each` transactions for each client, or else until `finish`."""

    def __init__(
        self, program: PgbenchProgram, server: Server, each: int | None = None, salt: int = 0
    ) -> None:
        self.pauses: list[Span] = []
        self._program = program
        self._server = server
        self._postmaster = server.pid or 0
        self._others = set(procfs.children(self._postmaster))
        self._frozen: list[int] = []
        self._paused_at: int | None = None
        self._read: dict[Path, int] = {}
        self._logged = 0
        self._files = server.workspace.client_directory("pgbench")
        # pgbench, too, reads the date once and then follows the monotonic clock.
        self._epoch = time.time_ns() - time.monotonic_ns()
        length = _UNTIL_TOLD if each is None else f"--transactions={each}"
        logging = ["--log", f"--log-prefix={self._files / 'log'}"]
        with (self._files / "output").open("ab") as output:
            self._process = process.spawn(
                [program.path, *program.words(salt), length, *logging],
                env=program.environment(server),
                cwd=program.stage.study.directory,
                stdout=output,
            )
        with contextlib.suppress(ProcessLookupError):
            procfs.pin([self._process.pid], os.sched_getaffinity(self._postmaster))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        process.kill(self._process)
        procfs.send(self._frozen, signal.SIGCONT)
        remove_tree(self._files)

    def now(self) -> int:
        """On the clock of the log."""
        return (time.monotonic_ns() + self._epoch) // 1000

    def threads(self) -> list[int]:
        if self._process.poll() is not None:
            return []
        return [int(task.name) for task in Path(f"/proc/{self._process.pid}/task").iterdir()]

    def backends(self) -> list[int]:
        """All that the server has started since pgbench began, so parallel workers too."""
        return [pid for pid in procfs.children(self._postmaster) if pid not in self._others]

    def wait_until_connected(self) -> None:
        reconnects = self._program.arguments.has("connect")
        # The log is opened after the connection on which pgbench only looks around.
        while not (self._logs() and (reconnects or len(self.backends()) >= self._program.clients)):
            self.let_run(_GLANCE_SECONDS)

    def let_run(self, seconds: float) -> None:
        self._server.deadline.sleep(seconds, "pgbench")
        if self.has_ended():
            raise RunFailed("pgbench ended before it was told to", process.tail(self.output()))

    def has_ended(self) -> bool:
        """Raises if it ended badly."""
        if status := self._process.poll():
            raise self._program.failure(self._server, status, self.output())
        return status == 0

    def pause(self) -> int:
        """The backends stop too, or a long statement would run on in the next build's turn."""
        self._frozen = self.backends()
        self._paused_at = self.now()
        self._process.send_signal(signal.SIGSTOP)
        procfs.send(self._frozen, signal.SIGSTOP)
        return self._paused_at

    def resume(self) -> None:
        if self._paused_at is not None:
            self.pauses.append((self._paused_at, self.now()))
            self._paused_at = None
            procfs.send(self._frozen, signal.SIGCONT)
            self._process.send_signal(signal.SIGCONT)
            self._frozen = []

    def finish(self) -> None:
        """Each client ends with its present transaction."""
        self._process.send_signal(signal.SIGALRM)  # how pgbench learns that its time is up
        self.resume()
        while not self.has_ended():
            self._server.deadline.sleep(_GLANCE_SECONDS, "pgbench's last transaction")

    def output(self) -> str:
        text = process.tail_of_file(self._files / "output", lines=1000)
        return self._program.with_own_names(text)

    def _logs(self) -> list[Path]:
        return list(self._files.glob("log.*"))

    def logged(self) -> int:
        """Transactions so far. Each thread holds back up to about 150 in its buffer."""
        for path in self._logs():
            with path.open("rb") as file:
                start = file.seek(self._read.get(path, 0))
                text = file.read()
            self._logged += text.count(b"\n")
            self._read[path] = start + text.rfind(b"\n") + 1
        return self._logged

    def transactions(self) -> Iterator[Transaction]:
        """After the end: all but those that `logged` has counted."""
        for path in self._logs():
            with path.open("rb") as file:
                file.seek(self._read.get(path, 0))
                yield from parse_log(file, throttled=self._program.arguments.has("rate"))
