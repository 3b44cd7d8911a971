"""Which of the changed functions a point's steps execute. Nothing here is timed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pgweigh.coverage import Trace
from pgweigh.deadline import Deadline
from pgweigh.engine.context import RunContext
from pgweigh.engine.runner import Runner
from pgweigh.errors import RunFailed
from pgweigh.model import Reach
from pgweigh.probes.base import Probe, Reading, Subject
from pgweigh.schedules import StepPlan
from pgweigh.schedules.turns import turns
from pgweigh.workloads import RoundContext, Side, Workload


class _TraceProbe(Probe):
    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self._trace = trace
        self.reached: set[str] = set()

    @contextlib.contextmanager
    def watch(self, subject: Subject, step: str) -> Iterator[list[Reading]]:
        self._trace.restart(subject.server)
        yield []
        self.reached |= self._trace.reached()


def trace_point(run: RunContext, workload: Workload[Any], plans: Sequence[StepPlan]) -> list[Reach]:
    """Nothing for a build that cannot be traced, which must not cost the point its rounds."""
    found = []
    for side in workload.context.sides:
        change = run.code.changes.get(side.name)
        reached = run.code.reached.setdefault(side.name, set())
        if change and not reached.issuperset(change.functions):
            with contextlib.suppress(RunFailed):
                own = _trace(workload, side, plans, run.code.tracers[side.name].new_trace())
                own.intersection_update(change.functions)
                found.append(Reach(workload.context.point, side.name, tuple(sorted(own))))
                reached |= own
    return found


def _trace(
    workload: Workload[Any], side: Side, plans: Sequence[StepPlan], trace: Trace
) -> set[str]:
    probe, deadline = _TraceProbe(trace), Deadline(parent=workload.context.deadline)
    with workload.open(side, RoundContext(deadline, "timing", trace.launcher)) as session:
        runner = Runner(session, [session.background, probe])
        for plan in plans:
            if side.name not in plan.step.unfinished:
                runner.prepare(alone := replace(plan, schedule="solo", sliced=False))
                turns([runner], alone, deadline)
                runner.finish()
    return probe.reached
