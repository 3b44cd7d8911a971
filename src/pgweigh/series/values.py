"""What a queue or a history has found. Attributes are named as in JSON; see docs/ci.md."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pgweigh.analysis import Finding, Result
from pgweigh.analysis.values import ProblemFound, Since

Status = Literal["regression", "gain", "nothing found", "no code", "does not apply", "failed"]
Kind = Literal["queue", "history"]


@dataclass(frozen=True)
class Entry:
    """A patch, a folder of patches, a branch or a commit."""

    name: str
    """The patch as it was given, the ref, or the whole commit hash."""
    slug: str
    """Unique, the same in every run, and safe in a path and a URL."""
    status: Status
    subject: str = ""
    author: str = ""
    date: str = ""
    """The commit's, in ISO 8601."""
    baseline: str = ""
    """What it was compared with: a commit hash, or else the build as it was given."""
    detail: str = ""
    """Why it failed or does not apply."""
    run: Path | None = None
    first_look: bool = False
    """Its review had no search."""
    seconds: float = 0.0
    """What its latest review took, with compiling."""
    finished: float = 0.0
    """Seconds since the epoch."""
    findings: tuple[Finding, ...] = ()
    problems: tuple[ProblemFound, ...] = ()
    fixed_by: dict[str, str] = field(default_factory=dict)
    """In a history: by the title of a regression, the commit that fixed it."""
    includes: tuple[str, ...] = ()
    """In a history: the commits before it that do not build, whose changes it has too."""
    since: Since | None = None
    """In a queue: what became of the regressions of its previous version."""


@dataclass(frozen=True)
class Step:
    commit: str
    ratio: float
    """Against the commit's baseline."""


@dataclass(frozen=True)
class Track:
    """A case that moved in a history. It stands at 1 until its first step."""

    origin: str
    title: str
    metric: str
    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Creep:
    """A case whose instructions grew by the threshold, in steps that each stayed below it."""

    origin: str
    title: str
    slug: str
    ratio: float
    """Of those steps together."""
    steps: tuple[Step, ...]
    script: str
    end: str
    """The commit on which it was counted again, and timed, against the history's start."""
    time: Result | None
    run: Path
    finished: float


@dataclass(frozen=True)
class Series:
    kind: Kind
    title: str
    """The base of a queue, or the range of a history, as it was given."""
    directory: Path
    threshold: float
    entries: tuple[Entry, ...] = ()
    """In the order given, or the oldest commit first."""
    waiting: tuple[str, ...] = ()
    """The names of those that have had no review yet."""
    start: str = ""
    """The commit before a history's first."""
    tracks: tuple[Track, ...] = ()
    """Those that moved furthest come first."""
    creeps: tuple[Creep, ...] = ()
    notes: tuple[str, ...] = ()
