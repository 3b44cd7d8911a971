"""Carries out the jobs of a queue or a history, so that one that fails costs the others nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from pgweigh.engine.progress import Progress
from pgweigh.engine.runs import needing_dask
from pgweigh.series.workers.jobs import Job, Outcome
from pgweigh.series.workers.sandbox import require_sandbox
from pgweigh.series.workers.watching import attempt

__all__ = ["carry_out", "require_sandbox"]


def carry_out(
    next_job: Callable[[], Job | None], scheduler: str | None, progress: Progress
) -> Iterator[tuple[Job, Outcome]]:
    """`next_job` is asked whenever a machine is free. It ends when there is none, and none runs."""
    if not scheduler:
        while job := next_job():
            if job.sandboxed:
                require_sandbox()
            yield job, attempt(job, progress)
    elif first := next_job():
        with needing_dask():
            from pgweigh.series.workers.remote import spread
        yield from spread(first, next_job, scheduler, progress)
