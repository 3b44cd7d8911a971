"""What a probe is, and what it may ask of the session that it watches."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, Protocol

from pgweigh import process
from pgweigh.cluster import Psql, Server
from pgweigh.model import Note


@dataclass(frozen=True)
class Reading:
    metric: str
    value: float
    combine: Literal["total", "last", "peak"] = "total"
    """Over a step's turns. A total is divided by the executions."""


class Subject(Protocol):
    """One build's session, as a probe sees it."""

    server: Server

    @property
    def psql(self) -> Psql | None:
        """The script's own connection, which alone sees inside its transaction."""

    @property
    def backend_pid(self) -> int | None:
        """The backend of that connection."""

    def monitor(self) -> Psql:
        """A second connection, opened on first use."""

    def printed(self) -> str:
        """What the last turn printed."""

    def cpu_seconds(self) -> float:
        """A running total for all that the step is charged with."""


class Probe:
    """One probe serves one build for one round."""

    launcher: process.Argv = ()
    """A program that the server must run under."""

    def watch(self, subject: Subject, step: str) -> AbstractContextManager[list[Reading]]:
        """Surround one turn of a step. The list is filled on exit."""
        raise NotImplementedError

    def notes(self) -> list[Note]:
        return []
