"""The keywords that the library's functions pass on. Each is an option of the command line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from pgweigh.model import Value
from pgweigh.study.model import Options

Files = str | Path | Sequence[str | Path] | None


class SharedChoices(TypedDict, total=False):
    """What a run and a review both take."""

    repo: Path | None
    cflags: str | None
    build_options: Sequence[str]
    settings: Mapping[str, str] | None
    metrics: Sequence[str]
    checks: Sequence[str]
    only: Sequence[str]
    options: Options | None


class SeriesChoices(SharedChoices, total=False):
    """What a queue and a history pass on to each review."""

    scripts: Files
    setup: Files


class ReviewChoices(SeriesChoices, total=False):
    """The keywords of `review_study`."""

    since: str | Path | None


class WorkloadChoices(SharedChoices, total=False):
    """The keywords of `load_study`, but for the builds."""

    variables: Mapping[str, Sequence[Value]] | None
    preset: str | None
    pgbench: Files
    clients: Sequence[int]
    scale: int | None
    setup: Files
    vacuum: bool
    sql: str | Sequence[str]


class Choices(WorkloadChoices, total=False):
    """The keywords of `load_study`."""

    builds: Sequence[str]
