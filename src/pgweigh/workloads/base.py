"""What every kind of workload offers to the engine."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Self, TypeVar, cast

from pgweigh import process
from pgweigh.cluster import Group, Psql, Server, remove_tree
from pgweigh.cluster.clock import Span
from pgweigh.cluster.datadir import evict_tree, flush_tree
from pgweigh.cluster.follower import Follower
from pgweigh.deadline import Deadline
from pgweigh.model import CheckResult, Note, Point, Purpose, QueryPlan, Usage
from pgweigh.probes.behaviour import Behaviour
from pgweigh.script import Script, is_dump, load_script
from pgweigh.study import BaseWorkload, Study
from pgweigh.study.model import WorkloadWithStandby
from pgweigh.workloads.background import BackgroundSessions
from pgweigh.workloads.context import PointContext, Side

S = TypeVar("S", bound=BaseWorkload)


@dataclass(frozen=True)
class Step:
    """One place in a round where something is measured. Steps with one label share a row."""

    label: str
    """Empty if it is only a part of later rows."""
    span: range = range(0)
    """Where it is, in the workload's own terms."""
    behaviour: dict[str, Behaviour] = field(default_factory=dict)
    """By build, from the rehearsal."""
    unfinished: dict[str, float] = field(default_factory=dict)
    """By build, the seconds after which the rehearsal gave up on it."""
    repeatable: bool = False
    """It may be run any number of times."""
    optional: bool = False
    """Later steps do not depend on it, so a round may go straight to the next."""
    repeat: int | None = None
    """The number of executions, if the user or the kind fixes it."""
    warmup: int | None = None
    singly: bool = False
    """One execution to a turn."""
    pinned: bool | None = None
    """Whether all its processes may share one CPU, if the kind knows."""
    pausable: bool = True
    """All its work is in the build's group, and none of it follows the wall clock."""
    foreign: bool = False
    """It is a program of the user's, of which two copies may get in each other's way."""
    solo: str | None = None
    """Why no other build may be up meanwhile, as a clause."""
    custom_plans: frozenset[str] = frozenset()
    """The builds on which its repeats must be kept from switching to generic plans."""
    calls: int = 1
    """One execution is so many calls of an application's, and values are for one call."""
    settings: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By build, what is set for this file of a query set alone."""


@dataclass(frozen=True)
class Rehearsal:
    steps: tuple[Step, ...]
    notes: tuple[Note, ...] = ()
    plans: tuple[QueryPlan, ...] = ()
    failed_steps: tuple[str, ...] = ()
    """A line for each step that failed on some build."""
    query_set: bool = False
    round_trips: bool = True
    """Each execution costs one."""
    titles: dict[str, str] = field(default_factory=dict)
    sql: dict[str, str] = field(default_factory=dict)
    """These two are by row, for reports."""
    application: tuple[Usage, ...] = ()

    @property
    def rows(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(step.label for step in self.steps if step.label))


@dataclass(frozen=True)
class Work:
    """What one turn did, and when. No executions means that it failed, or was not reached."""

    executions: int
    spans: Sequence[Span] = ()


@dataclass(frozen=True)
class RoundContext:
    """The round that a session is opened for."""

    deadline: Deadline
    purpose: Purpose = "timing"
    launcher: process.Argv = ()
    layout: int | None = None
    """The seed of a link order, in a round that wants a fresh one."""


def inspect_setup(spec: BaseWorkload, point: Point) -> list[Script]:
    return [load_script(path, dict(point.params)) for path in spec.setups if not is_dump(path)]


class Session(ABC):
    """One build in one round. What it opens goes on `stack`, and what it starts into `group`."""

    server: Server
    follower: Follower | None = None

    def __init__(self, context: PointContext, side: Side, round_: RoundContext) -> None:
        self.context = context
        self.side = side
        self.round = round_
        self.stack = ExitStack()
        self.group = Group(round_.deadline)
        self.background = BackgroundSessions(context, side, self.group)
        self.notes: list[Note] = []
        self.failed_steps: list[str] = []
        """A line for each step that failed in this round."""
        self.checks: list[CheckResult] = []
        self._monitor: Psql | None = None
        self._output: Path | None = None

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.push(self.stack)
            self.stack.push(self.group)
            self.begin()
            self.stack.callback(self.background.leave)
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.stack.close()

    @abstractmethod
    def begin(self) -> None:
        """Make `server`, and start it unless that is what is timed."""

    def copy_of(self, snapshot: Path, side: Side | None = None, *, flush: bool = True) -> Server:
        """A server, not yet started. With `flush`, no timed fsync has to write the copy."""
        launcher = () if side else self.round.launcher
        copy = self.context.copy_of(snapshot, side or self.side, self.round.deadline, launcher)
        self.group.servers.append(server := self.stack.enter_context(copy))
        if flush:
            (evict_tree if self.context.spec.cold else flush_tree)(server.datadir)
        self._snapshot_copied = snapshot
        return server

    def start(self) -> None:
        """Start `server`, and the standby that the workload asks for."""
        spec = self.context.spec
        if not (isinstance(spec, WorkloadWithStandby) and spec.standby):
            self.server.start()
            return
        standby = self.copy_of(self._snapshot_copied, self.side)
        self.follower = self.stack.enter_context(Follower(self.context.client, standby, self.group))
        self.follower.start_as_standby(
            self.server, self.monitor, synchronous=spec.standby == "sync"
        )

    def run_client(self, argv: process.Argv, env: Mapping[str, str]) -> tuple[int, Span]:
        """A program's exit status, and when it ran. What it printed is then `printed`."""
        if not self._output:
            self._output = self.context.workspace.client_directory("client") / "output"
            self.stack.callback(remove_tree, self._output.parent)
        environment = {**env, **self.server.client_environment()}
        with self._output.open("wb") as output:
            directory = self.context.study.directory
            client = self.group.spawn(argv, env=environment, cwd=directory, stdout=output)
        span = time.monotonic(), self.group.wait(client, f'a client of build "{self.side.name}"')
        if client.returncode:
            self.server.check_alive(grace_seconds=0.3)
        return client.returncode, span

    def restart_cold(self) -> None:
        self.background.leave()
        self._monitor = None
        self.server.stop()
        evict_tree(self.server.datadir)
        self.group.start(self.server)

    def prepare(self, step: Step) -> None:  # noqa: B027
        """Untimed, once before a step."""

    def before_turn(self, step: Step) -> None:
        """Untimed, before each turn and each warm-up: apply `reset` and `cold`."""
        self.context.reset(self.server)
        if self.context.spec.cold and not self.context.spec.starts_its_server:
            self.restart_cold()

    @abstractmethod
    def run(self, step: Step, executions: int) -> Work:
        """One timed turn. Other builds are timed meanwhile, so this does little but wait."""

    def finish(self, step: Step) -> dict[str, float]:
        """Untimed, after a step. Returns metrics that the kind knows better than any probe."""
        self.server.check_alive()
        return {}

    @property
    def psql(self) -> Psql | None:
        return None

    @property
    def backend_pid(self) -> int | None:
        return None

    def monitor(self) -> Psql:
        if self._monitor is None:
            self._monitor = self.stack.enter_context(Psql(self.context.client, self.server))
        return self._monitor

    def settle(self) -> None:
        if self.follower:
            self.follower.catch_up(self.monitor())

    def printed(self) -> str:
        return process.end_of_file(self._output) if self._output else ""

    def cpu_seconds(self) -> float:
        return self.group.server_cpu_seconds() - self.background.cpu_seconds()


class Workload(ABC, Generic[S]):
    """One workload at one point."""

    Spec: type[S]
    """Its keys in a study, and what it can do."""

    def __init__(self, context: PointContext) -> None:
        self.context = context
        self.spec = cast(S, context.spec)
        self.written = cast(S, context.study.workloads[context.point.workload])
        """With variables as written, for labels that all points of a sweep share."""

    @classmethod
    @abstractmethod
    def inspect(cls, spec: S, study: Study, point: Point) -> list[str]:
        """Refuse bad input before anything is built. Returns the lines for --dry-run."""

    @abstractmethod
    def set_up(self) -> None:
        """Make the snapshots that rounds start from."""

    @abstractmethod
    def rehearse(self) -> Rehearsal: ...

    @abstractmethod
    def open(self, side: Side, round_: RoundContext) -> Session: ...

    @contextmanager
    def run_once(self, side: Side) -> Iterator[Server]:
        """For checks: a running server on which the workload has run."""
        self.set_up()
        steps = self.rehearse().steps
        with self.open(side, RoundContext(self.context.deadline, "counts")) as session:
            for step in steps:
                session.prepare(step)
                session.before_turn(step)
                session.run(step, 1)
                session.finish(step)
            yield session.server
