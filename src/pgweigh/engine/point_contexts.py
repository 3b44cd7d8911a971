"""What a workload gets to work with at each point."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path

from pgweigh.builds import Build, Layouts, with_extensions
from pgweigh.builds.preloading import ByHand, to_preload, with_preloads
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
    by_hand: ByHand
    _preloads: dict[Hashable, list[str]] = field(default_factory=dict)
    _extended: dict[tuple[str, tuple[Path, ...]], Build] = field(default_factory=dict)

    def at(self, study: Study, point: Point, deadline: Deadline) -> PointContext:
        spec = workload_at(study, point)
        modules = tuple(path for path in spec.extensions if isinstance(path, Path))
        named = tuple(name for name in spec.extensions if isinstance(name, str))
        sides = []
        for plain in self.opened.builds:
            build = self._with_modules(plain, modules)
            if (key := (build.name, modules, named)) not in self._preloads:
                self._preloads[key] = to_preload(build, named, self.by_hand)
            settings = with_preloads(settings_for(study, point, build.spec), self._preloads[key])
            sides.append(Side(build, settings, self.opened.uncounted[build.name]))
        old = self.opened.old_builds.get(point.workload)
        return PointContext(
            study=study,
            point=point,
            spec=spec,
            sides=tuple(sides),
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
