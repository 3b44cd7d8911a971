"""The builds that workloads start from, as an upgrade does."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence

from pgweigh.builds import Build, BuildPlan, open_builds, plan_builds
from pgweigh.cluster import Workspace
from pgweigh.engine.progress import Progress
from pgweigh.errors import BadInput
from pgweigh.study import Study


def open_old_builds(
    stack: contextlib.ExitStack,
    study: Study,
    plans: Sequence[BuildPlan],
    workspace: Workspace,
    progress: Progress,
) -> dict[str, Build]:
    """By workload. `plans` are the builds to upgrade to, which need not be compiled yet."""
    opened = {}
    for name, workload in study.workloads.items():
        if not (wanted := workload.old_build()):
            continue
        # A name of its own, since a build of the run may have the same spec.
        spec = wanted.model_copy(update={"name": f"old {wanted.name}"})
        (old,) = plan_builds([spec], say=progress.say)
        for plan in plans:
            if _major(plan) < _major(old):
                raise BadInput(
                    f'workload "{name}" cannot upgrade {_major(old)} to build "{plan.spec.name}"',
                    hint='Choose a "from" that is no newer than any build.',
                )
        opening = open_builds([old], workspace.path, progress.say, progress.status)
        (opened[name],) = stack.enter_context(opening)
    return opened


def _major(plan: BuildPlan) -> int:
    if plan.compiled:
        return plan.compiled.source.major or 0
    return int(re.findall(r"\d+", plan.version or "0")[0])
