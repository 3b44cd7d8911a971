"""One build's server during a screening, which outlasts the steps that go wrong on it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from pgweigh import process
from pgweigh.deadline import Deadline
from pgweigh.errors import OutOfTime, RunFailed
from pgweigh.probes import wal
from pgweigh.probes.memory import MemoryProbe
from pgweigh.reviewing.traced import STEP_SECONDS
from pgweigh.workloads import Step
from pgweigh.workloads.sql.session import SqlSession

IN_SETUP = "In the set-up: "


class WentWrong(Exception):
    def __init__(self, kind: Literal["crash", "error", "endless"], detail: str) -> None:
        self.kind, self.detail = kind, detail


@dataclass(frozen=True)
class FirstExecution:
    seconds: float
    memory: float
    lines: list[str]
    """What it printed, sorted."""


class ScreenedBuild:
    def __init__(self, name: str, open_: Callable[[], SqlSession], deadline: Deadline) -> None:
        self.name = name
        self._open = open_
        self._deadline = deadline
        self._stack = contextlib.ExitStack()
        self._session: SqlSession | None = None

    def close(self) -> None:
        self._session = None
        self._stack.close()

    @property
    def session(self) -> SqlSession:
        assert self._session
        return self._session

    def first(self, step: Step) -> FirstExecution:
        """In a new backend: what one step leaves in malloc can change another's time threefold."""
        if self._session:
            self.session.server.deadline = self._deadline
            self.session.group.pin(process.ALL_CPUS)
            self.session.reconnect()
        else:
            self._session = self._stack.enter_context(self._open())
            if failures := [f for f in self.session.player.failures if not f.harmless]:
                self.close()
                raise WentWrong("error", f"{IN_SETUP}{failures[0].message}")
        self.session.player.position = step.span.start
        self.session.prepare(step)
        with MemoryProbe().watch(self.session, step.label) as readings:
            seconds = self.cpu_seconds(step, 1)
        lines = sorted(self.session.player.psql.printed().splitlines())
        return FirstExecution(seconds, readings[0].value if readings else 0, lines)

    def cpu_seconds(self, step: Step, executions: int) -> float:
        """Of one execution."""
        session = self.session
        session.server.deadline = Deadline(STEP_SECONDS, parent=self._deadline)
        before = session.cpu_seconds()
        try:
            done = session.run(step, executions).executions
        except RunFailed as error:
            self.close()
            self._deadline.check("the screening")
            if isinstance(error, OutOfTime):
                raise WentWrong("endless", f"It had not ended after {STEP_SECONDS:g} s.") from None
            raise WentWrong("crash", error.detail or error.message) from None
        if not done:
            own = (f.message for f in session.player.failures if f.index in step.span)
            self.close()
            raise WentWrong("error", next(own, "The session ended."))
        session.server.deadline = self._deadline
        return max(1e-6, (session.cpu_seconds() - before) / executions)

    def memory(self, step: Step) -> float:
        """What the backend holds now, which shows a leak that outlasts the query."""
        with MemoryProbe().watch(self.session, step.label) as readings:
            pass
        return readings[0].value if readings else 0

    def wal_position(self) -> int:
        monitor = self.session.monitor()
        monitor.command(f"{wal.POSITION};")
        return int(monitor.printed())
