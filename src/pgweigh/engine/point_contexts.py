"""What a workload gets to work with at each point."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from pgweigh.builds import Build, Layouts, with_extensions
from pgweigh.cluster import Workspace
from pgweigh.deadline import Deadline
from pgweigh.engine.opening import OpenBuilds
from pgweigh.engine.progress import Progress
from pgweigh.model import Point
from pgweigh.study import Study, metrics_for, settings_for, workload_at
from pgweigh.workloads import PointContext, Side


@dataclass
class PointContexts:
    opened: OpenBuilds
    workspace: Workspace
    layouts: Layouts
    progress: Progress
    _extended: dict[tuple[str, tuple[Path, ...]], Build] = field(default_factory=dict)

    def at(self, study: Study, point: Point, deadline: Deadline) -> PointContext:
        spec = workload_at(study, point)
        modules = tuple(path for path in spec.extensions if isinstance(path, Path))
        sides = tuple(
            Side(
                self._with_modules(build, modules),
                settings_for(study, point, build.spec),
                self.opened.uncounted[build.name],
            )
            for build in self.opened.builds
        )
        old = self.opened.old_builds.get(point.workload)
        return PointContext(
            study=study,
            point=point,
            spec=spec,
            sides=sides,
            metrics=metrics_for(study, point.workload),
            client=self.opened.client,
            workspace=self.workspace,
            snapshots=self.opened.snapshots,
            layouts=self.layouts,
            deadline=deadline,
            say=self.progress.say,
            old=old and self._with_modules(old, modules),
        )

    def _with_modules(self, build: Build, modules: tuple[Path, ...]) -> Build:
        if not modules:
            return build
        if (build.name, modules) not in self._extended:
            self.progress.status(f"compiling extensions for {build.name}")
            extended = with_extensions(build, modules, self.workspace.path)
            self._extended[build.name, modules] = extended
        return self._extended[build.name, modules]
