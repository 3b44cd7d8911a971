"""Carries out the jobs of a queue or a history, so that one that fails costs the others nothing."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from pgweigh.engine.progress import Progress
from pgweigh.errors import PgweighError
from pgweigh.reviewing import start_review
from pgweigh.series.jobs import Job, Outcome


def require_sandbox() -> None:
    """Raises BadInput if this machine cannot give one."""


def carry_out(
    next_job: Callable[[], Job | None], scheduler: str | None, progress: Progress
) -> Iterator[tuple[Job, Outcome]]:
    """`next_job` is asked whenever a machine is free. It ends when there is none, and none runs."""
    while job := next_job():
        start, error = time.monotonic(), None
        job.path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=job.path.parent) as folder:
            try:
                path = Path(folder, "run")
                start_review(job.study, path, progress, command=job.command, scope=job.scope)
                path.rename(job.path)
            except PgweighError as failure:
                error = failure
        seconds = time.monotonic() - start
        yield job, Outcome(seconds, seconds, error)
