"""Which of the changed functions a point's steps execute. Nothing here is timed."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pgweigh.deadline import Deadline
from pgweigh.engine.context import RunContext
from pgweigh.engine.runner import Runner
from pgweigh.errors import RunFailed
from pgweigh.model import Reach
from pgweigh.probes.counted import CountedProbe
from pgweigh.schedules import StepPlan
from pgweigh.schedules.turns import turns
from pgweigh.workloads import RoundContext, Side, Workload


def trace_point(run: RunContext, workload: Workload[Any], plans: Sequence[StepPlan]) -> list[Reach]:
    """Nothing for a build that cannot be traced, which must not cost the point its rounds."""
    found = []
    for side in workload.context.sides:
        change = run.code.changes.get(side.name)
        reached = run.code.reached.setdefault(side.name, set())
        if change and not reached.issuperset(change.functions):
            with contextlib.suppress(RunFailed):
                counting = run.code.watching_changes(side.build)
                with contextlib.closing(CountedProbe(counting, run.workspace)) as probe:
                    _trace(workload, replace(side, build=counting.build), plans, probe)
                own = change.functions_in(probe.executed)
                found.append(Reach(workload.context.point, side.name, own))
                reached.update(own)
    return found


def _trace(
    workload: Workload[Any], side: Side, plans: Sequence[StepPlan], probe: CountedProbe
) -> None:
    deadline = Deadline(parent=workload.context.deadline)
    with workload.open(side, RoundContext(deadline, "timing", probe.launcher)) as session:
        runner = Runner(session, [session.background, probe])
        for plan in plans:
            if side.name not in plan.step.unfinished:
                runner.prepare(alone := replace(plan, schedule="solo", sliced=False))
                turns([runner], alone, deadline)
                runner.finish()
