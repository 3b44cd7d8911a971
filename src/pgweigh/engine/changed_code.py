"""The code in which the builds differ, and how much of it a run has executed."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

from pgweigh.builds import Build, BuildPlan
from pgweigh.cluster import Workspace
from pgweigh.counting.build import CountingBuild, counting_build
from pgweigh.counting.change import Change, find_change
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

        def source(plan: BuildPlan, build: Build) -> object:
            if plan.compiled and not build.extensions:
                return plan.compiled.source.digest
            return build.info.identity

        baseline, *others = zip(self.plans, self.builds, strict=True)
        self.progress.status("comparing the builds' machine code")
        return {
            build.name: find_change(baseline, (plan, build))
            for plan, build in others
            if source(plan, build) != source(*baseline)
        }

    def watching_changes(self, build: Build) -> CountingBuild:
        """The build with counters in just the objects that hold its changes."""
        change = self.changes[build.name]
        assert change
        return counting_build(build, self.workspace.path, frozenset(change.objects))
