"""What a probe is, and what it may ask of the session that it watches."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Literal, Protocol

from pgweigh import process
from pgweigh.builds import Build
from pgweigh.cluster import Group, Psql, Server
from pgweigh.cluster.follower import Follower
from pgweigh.model import Note


@dataclass(frozen=True)
class Reading:
    metric: str
    value: float
    combine: Literal["total", "last", "peak", "mean"] = "total"
    """Over a step's turns. A total is divided by the executions."""


class Unreadable(Exception):
    """A metric cannot be read right here. The argument says why, as a clause."""


class Subject(Protocol):
    """One build's session, as a probe sees it."""

    server: Server
    group: Group
    follower: Follower | None

    @property
    def psql(self) -> Psql | None:
        """The script's own connection, which alone sees inside its transaction."""

    @property
    def backend_pid(self) -> int | None:
        """The backend of that connection."""

    def monitor(self) -> Psql:
        """A second connection, opened on first use."""

    def settle(self) -> None:
        """Wait until a standby has replayed all that was written."""

    def printed(self) -> str:
        """What the last turn printed."""

    def cpu_seconds(self) -> float:
        """A running total for all that the step is charged with."""


class Probe:
    """One probe serves one build for one round."""

    launcher: process.Argv = ()
    """A program that the server must run under."""
    build: Build | None = None
    """One to run in place of the side's own."""
    settings: Mapping[str, str] = {}
    """Server settings that it needs, below any of the user's."""

    def __init__(self) -> None:
        self._notes: list[Note] = []

    def prepare(self, subject: Subject, step: str) -> None:
        """After the warm-up, before a step's first turn."""

    def watch(self, subject: Subject, step: str) -> AbstractContextManager[list[Reading]]:
        """Surround one turn of a step. The list is filled on exit."""
        raise NotImplementedError

    def finish(self, subject: Subject, step: str) -> None:
        """After a step's last turn."""

    def close(self) -> None:
        """Once the session has ended, however it ended."""

    def notes(self) -> list[Note]:
        return self._notes

    def explain_gap(self, subject: Subject, step: str, metrics: Iterable[str], why: str) -> None:
        """Say why a turn gave no reading."""
        build = subject.server.build.name
        self._notes += [
            Note(f'There is no {metric} for "{step}": {why}.', step, metric, build, "warning")
            for metric in metrics
        ]


class Gap(Probe):
    """Stands in for probes that cannot be right in this round, and says why."""

    def __init__(self, metrics: Sequence[str], why: str) -> None:
        super().__init__()
        self._metrics = metrics
        self._why = why

    def watch(self, subject: Subject, step: str) -> AbstractContextManager[list[Reading]]:
        self.explain_gap(subject, step, self._metrics, self._why)
        return nullcontext([])
