"""The builds, the client and the scratch space that all points of a run share."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from pgweigh.builds import Build, BuildPlan, Layouts
from pgweigh.cluster import Workspace
from pgweigh.deadline import Deadline
from pgweigh.engine.changed_code import ChangedCode
from pgweigh.engine.cpus import Claim, claim_cpu
from pgweigh.engine.opening import open_planned, plan_run
from pgweigh.engine.point_contexts import PointContexts
from pgweigh.engine.preflight import loaded_by_hand
from pgweigh.engine.progress import Progress
from pgweigh.model import Point
from pgweigh.study import Study, points
from pgweigh.workloads import PointContext
from pgweigh.workloads.snapshots import Snapshots


@dataclass(frozen=True)
class RunContext:
    study: Study
    plans: list[BuildPlan]
    builds: list[Build]
    client: Build
    workspace: Workspace
    snapshots: Snapshots
    claim: Claim
    progress: Progress
    measuring: bool
    code: ChangedCode
    point_contexts: PointContexts

    def at(self, point: Point, deadline: Deadline) -> PointContext:
        return self.point_contexts.at(self.study, point, deadline)


@contextlib.contextmanager
def open_run(study: Study, progress: Progress, *, measuring: bool = True) -> Iterator[RunContext]:
    plans = plan_run(study, progress, measuring=measuring)
    with contextlib.ExitStack() as stack:
        workspace = stack.enter_context(Workspace())
        opened = open_planned(stack, study, plans, workspace, progress, measuring=measuring)
        claim = stack.enter_context(claim_cpu())
        keep_on = None if len(points(study)) == 1 else stack
        layouts = Layouts(opened.builds, workspace.path, keep_on=keep_on)
        yield RunContext(
            study=study,
            plans=plans,
            builds=opened.builds,
            client=opened.client,
            workspace=workspace,
            snapshots=opened.snapshots,
            claim=claim,
            progress=progress,
            measuring=measuring,
            code=ChangedCode(plans, opened.builds, workspace, progress),
            point_contexts=PointContexts(
                opened, workspace, layouts, progress, loaded_by_hand(study)
            ),
        )
