"""One review of a queue or a history, and how it ended."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pgweigh.errors import PgweighError
from pgweigh.reviewing.scope import Scope
from pgweigh.study import Study

Fault = Literal["build", "baseline", "machine"]


@dataclass(frozen=True)
class Job:
    name: str
    """For messages."""
    study: Study
    """A review's, of two builds. The first is trusted."""
    scope: Scope
    command: str
    path: Path
    """The run directory to make. It appears whole or not at all."""
    sandboxed: bool


@dataclass(frozen=True)
class Outcome:
    seconds: float
    """All that it took."""
    measuring_seconds: float
    """The part that --max-time limits: without compiling, and without preparing the baseline."""
    error: PgweighError | None = None
    """If there is one, there is no run directory."""
    fault: Fault = "build"
    """Whose the error is. Only after the machine's is the same job worth another try."""
