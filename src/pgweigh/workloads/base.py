"""What every kind of workload offers to the engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from typing import Any, Self

from pgweigh import process
from pgweigh.cluster import Psql, Server
from pgweigh.deadline import Deadline
from pgweigh.model import CheckResult, Note, Point, Purpose, QueryPlan, Round, ScheduleName
from pgweigh.probes.behaviour import Behaviour
from pgweigh.probes.cpu import server_cpu_seconds
from pgweigh.study import Study
from pgweigh.workloads.background import BackgroundSessions
from pgweigh.workloads.stage import Side, Stage


@dataclass(frozen=True)
class Step:
    """One place in a round where something is measured. Steps with one label share a row."""

    label: str
    start: int = 0
    stop: int = 0
    """Where it is, in the workload's own terms."""
    behaviour: dict[str, Behaviour] = field(default_factory=dict)
    """By build, from the rehearsal."""
    repeatable: bool = False
    """It may be run any number of times."""
    repeat: int | None = None
    """The number of executions, if the user or the kind fixes it."""
    warmup: int | None = None
    singly: bool = False
    """One execution to a turn."""
    after_restart: bool = False
    """The data comes from a snapshot, so the first execution finds the buffers empty."""
    schedule: ScheduleName | None = None
    """What the kind wants under `auto`."""
    pinned: bool | None = None
    """Whether to share one CPU under `alternate`, if the kind knows."""
    pausable: bool = False
    """All its work is psql's and the server's, and none of it follows the clock."""

    @property
    def span(self) -> range:
        return range(self.start, self.stop)


@dataclass(frozen=True)
class Rehearsal:
    """Stored as JSON, so that a resumed run measures in the same way."""

    steps: tuple[Step, ...]
    notes: tuple[Note, ...] = ()
    plans: tuple[QueryPlan, ...] = ()
    facts: dict[str, Any] = field(default_factory=dict)
    """The kind's own findings."""
    failed_steps: tuple[str, ...] = ()
    """A line for each step that failed on some build."""


@dataclass(frozen=True)
class Work:
    """What one turn did."""

    executions: int
    seconds: float
    failed: bool = False
    """It failed or was skipped, so the step has no value in this round."""


@dataclass(frozen=True)
class Occasion:
    """The round that a session is opened for."""

    deadline: Deadline
    purpose: Purpose = "timing"
    schedule: ScheduleName = "solo"
    """`solo` if no other server is up."""
    launcher: process.Argv = ()


class Session(ABC):
    """One build in one round. What it opens goes on `stack`, which is closed on exit."""

    server: Server

    def __init__(self, stage: Stage, side: Side, occasion: Occasion) -> None:
        self.stage = stage
        self.side = side
        self.occasion = occasion
        self.stack = ExitStack()
        self.background = BackgroundSessions(stage, side)
        self._monitor: Psql | None = None

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.push(self.stack)
            self.begin()
            self.stack.callback(self.background.leave)
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.stack.close()

    @abstractmethod
    def begin(self) -> None:
        """Make `server`, and start it unless that is what is timed."""

    def prepare(self, step: Step) -> None:  # noqa: B027
        """Untimed, once before a step."""

    def before_turn(self, step: Step) -> None:  # noqa: B027
        """Untimed, before each turn and each warm-up."""

    @abstractmethod
    def run(self, step: Step, executions: int) -> Work:
        """One timed turn."""

    def finish(self, step: Step) -> dict[str, float]:
        """Untimed, after a step. Returns metrics that the kind knows better than any probe."""
        return {}

    def check_alive(self) -> None:
        """After each step: raise if something has crashed."""
        self.server.check_alive()

    def notes(self) -> list[Note]:
        return []

    def pids(self) -> list[int]:
        """What a schedule pins: the server and its clients."""
        return self.server.pids()

    @property
    def psql(self) -> Psql | None:
        return None

    @property
    def backend_pid(self) -> int | None:
        return None

    def monitor(self) -> Psql:
        if self._monitor is None:
            self._monitor = self.stack.enter_context(Psql(self.stage.client, self.server))
        return self._monitor

    def forget_monitor(self) -> None:
        """After a restart."""
        self._monitor = None

    def printed(self) -> str:
        return ""

    def cpu_seconds(self) -> float:
        return server_cpu_seconds(self.server) - self.background.cpu_seconds()


class Workload(ABC):
    """One workload at one point."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage

    @classmethod
    @abstractmethod
    def inspect(cls, study: Study, point: Point) -> list[str]:
        """Refuse bad input before anything is built. Returns the lines for --dry-run."""

    @abstractmethod
    def set_up(self) -> None:
        """Make the snapshots that rounds start from."""

    @abstractmethod
    def rehearse(self) -> Rehearsal: ...

    def adopt(self, rehearsal: Rehearsal) -> None:  # noqa: B027
        """Act on a rehearsal, which a resumed run reads back instead of repeating."""

    def checks(self, rounds: Sequence[Round]) -> list[CheckResult]:
        """What the point's rounds so far show about correctness."""
        return []

    @abstractmethod
    def open(self, side: Side, occasion: Occasion) -> AbstractContextManager[Session]: ...
