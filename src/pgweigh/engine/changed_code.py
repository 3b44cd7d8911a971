"""The code in which the builds differ, and how much of it a run has executed."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

from pgweigh.builds import Build, BuildPlan
from pgweigh.cluster import Workspace
from pgweigh.coverage import Change, Tracer, find_change
from pgweigh.engine.progress import Progress


@dataclass
class ChangedCode:
    plans: list[BuildPlan]
    builds: list[Build]
    workspace: Workspace
    progress: Progress
    reached: dict[str, set[str]] = field(default_factory=dict)
    """By build, the changed functions that the points so far have executed."""

    @functools.cached_property
    def changes(self) -> dict[str, Change | None]:
        """For each build with another source than the baseline's."""

        def source(plan: BuildPlan, build: Build) -> str:
            if plan.compiled:
                return plan.compiled.source.digest
            return build.info.server_identity or build.info.identity

        baseline, *others = zip(self.plans, self.builds, strict=True)
        self.progress.status("comparing the builds' machine code")
        return {
            build.name: find_change(baseline, (plan, build))
            for plan, build in others
            if source(plan, build) != source(*baseline)
        }

    @functools.cached_property
    def tracers(self) -> dict[str, Tracer]:
        changes = self.changes.items()
        return {
            name: Tracer(c.sites | c.branches, self.workspace)
            for name, c in changes
            if c and c.sites
        }
