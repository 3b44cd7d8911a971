"""Open a run's builds and try them out. Whatever can be refused is, before a long compile."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pgweigh.builds import Build, BuildPlan, open_builds, open_release, plan_builds
from pgweigh.checks import inspect_checks, twins_suffice
from pgweigh.cluster import Psql, Server, Workspace
from pgweigh.cluster.datadir import checksums_by_default
from pgweigh.deadline import Deadline
from pgweigh.engine import preflight
from pgweigh.engine.jit import refuse_missing_jit
from pgweigh.engine.observe import check_tools
from pgweigh.engine.old_builds import open_old_builds
from pgweigh.engine.progress import Progress
from pgweigh.errors import PgweighError
from pgweigh.model import Point
from pgweigh.probes import known_work
from pgweigh.study import Study, metrics_for, points
from pgweigh.together import together
from pgweigh.workloads.snapshots import Snapshots

CLIENT_RELEASE = "18"
_OLDEST_CLIENT = 13
"""The first psql with \\warn."""


@dataclass(frozen=True)
class OpenBuilds:
    builds: list[Build]
    client: Build
    snapshots: Snapshots
    old_builds: dict[str, Build]
    """By workload, the build that it starts from."""
    uncounted: dict[str, dict[str, str]]
    """By build, the metrics that it does not count, and why."""


def plan_run(study: Study, progress: Progress, *, measuring: bool) -> list[BuildPlan]:
    """Check what can be checked without a server, cheapest first."""
    for missing_tool in inspect_checks(study):
        progress.say(missing_tool)
    all_points = points(study)
    preflight.inspect_workloads(study, all_points)
    check_tools(study)
    plans = plan_builds(
        study.builds,
        each_patch=study.options.each_patch,
        say=progress.say,
        needed=preflight.needed_parts(study, all_points),
        follow_changes=study.options.parts_follow_changes,
    )
    if measuring:
        refuse_missing_jit(study, plans)
    if not measuring and twins_suffice(study):
        plans = [plan.twin() if plan.compiled else plan for plan in plans]
    for plan in plans:
        preflight.check_setting_names(study, all_points, plan)
    return plans


def open_planned(
    stack: contextlib.ExitStack,
    study: Study,
    plans: Sequence[BuildPlan],
    workspace: Workspace,
    progress: Progress,
    *,
    measuring: bool,
) -> OpenBuilds:
    """The builds stay open as long as `stack` does."""
    all_points = points(study)
    old_builds = open_old_builds(stack, study, plans, workspace, progress)
    ready = [plan for plan in plans if not plan.needs_compiling]
    slow = [plan for plan in plans if plan not in ready]
    builds = stack.enter_context(open_builds(ready, workspace.path, progress.say))
    if slow:
        trial = Snapshots(workspace, checksums=False)
        _check_builds(study, all_points, builds, workspace, trial)
        opening = open_builds(slow, workspace.path, progress.say, progress.status)
        builds = builds + stack.enter_context(opening)
    by_name = {build.name: build for build in builds}
    builds = [by_name[plan.spec.name] for plan in plans]
    snapshots = Snapshots(workspace, checksums=checksums_by_default(builds[0]))
    client = _open_client(stack, builds, workspace, progress)
    progress.status("checking the builds")
    _check_builds(study, all_points, builds, workspace, snapshots)
    builds = together(
        [functools.partial(_as_it_runs, b, client, workspace, snapshots) for b in builds],
        Deadline(),
    )
    counts = {m for name in study.workloads for m in metrics_for(study, name) if measuring}
    trials = [
        functools.partial(_uncounted, b, client, workspace, snapshots, counts) for b in builds
    ]
    uncounted = dict(zip((b.name for b in builds), together(trials, Deadline()), strict=True))
    return OpenBuilds(builds, client, snapshots, old_builds, uncounted)


def _open_client(
    stack: contextlib.ExitStack, builds: Sequence[Build], workspace: Workspace, progress: Progress
) -> Build:
    try:
        return stack.enter_context(open_release(CLIENT_RELEASE, workspace.path, progress.say))
    except PgweighError:
        newest = max(builds, key=lambda build: build.major)
        if newest.major < _OLDEST_CLIENT:
            raise
        progress.say(f"psql {CLIENT_RELEASE} cannot be had; all builds use that of {newest.name}")
        return newest


def _spare_cluster(build: Build, snapshots: Snapshots) -> contextlib.AbstractContextManager[Path]:
    return snapshots.copy(snapshots.initial(build), Deadline(), recycle=True)


def _check_builds(
    study: Study,
    all_points: Sequence[Point],
    builds: Sequence[Build],
    workspace: Workspace,
    snapshots: Snapshots,
) -> None:
    def check(build: Build) -> None:
        preflight.check_extensions(study, build)
        snapshots.initial(build)
        wanted = [s for s in preflight.distinct_settings(study, all_points, build.spec) if s]
        if wanted:
            with _spare_cluster(build, snapshots) as datadir:
                for settings in wanted:
                    with Server(build, datadir, workspace, settings, Deadline()) as server:
                        preflight.check_settings(server)

    if builds:
        together([lambda build=build: check(build) for build in builds], Deadline())


def _as_it_runs(build: Build, client: Build, workspace: Workspace, snapshots: Snapshots) -> Build:
    """The build, with the version and the binary that a running server reports."""
    with (
        _spare_cluster(build, snapshots) as datadir,
        Server(build, datadir, workspace, {}, Deadline()) as server,
    ):
        server.start()
        with Psql(client, server) as psql:
            version = psql.ask_value("SHOW server_version").split()[0]
            assertions = psql.ask_value("SHOW debug_assertions") == "on"
        info = dataclasses.replace(
            build.info, version=version, sha256=server.binary_sha256(), assertions=assertions
        )
    return dataclasses.replace(build, info=info)


def _uncounted(
    build: Build, client: Build, workspace: Workspace, snapshots: Snapshots, metrics: set[str]
) -> dict[str, str]:
    if metrics.isdisjoint(known_work.METRICS):
        return {}
    with (
        _spare_cluster(build, snapshots) as datadir,
        Server(build, datadir, workspace, {"fsync": "off"}, Deadline()) as server,
    ):
        server.start()
        with Psql(client, server) as psql:
            return known_work.uncounted_metrics(psql, metrics)
