"""Carry out a study into a run directory, here or on a cluster, from the start or further."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pgweigh.engine.checking import check_builds
from pgweigh.engine.context import open_run
from pgweigh.engine.keeping import keeping
from pgweigh.engine.loop import measure_here
from pgweigh.engine.manifest import describe_run, refuse_changed_builds
from pgweigh.engine.policy import Goal
from pgweigh.engine.progress import Progress
from pgweigh.engine.restoring import study_to_resume
from pgweigh.errors import BadInput
from pgweigh.model import BuildInfo, Manifest, MoreRounds, RunData
from pgweigh.results import RunDirectory
from pgweigh.study import Study

if TYPE_CHECKING:
    from pgweigh.engine.remote.dispatch import Dispatcher


def start_run(
    study: Study,
    path: Path,
    progress: Progress,
    *,
    command: str = "",
    scheduler: str | None = None,
    measuring: bool = True,
) -> None:
    RunDirectory.require_unused(path)
    with contextlib.ExitStack() as stack:
        keeper = stack.enter_context(keeping(study))

        def create(manifest: Manifest) -> RunDirectory:
            directory = RunDirectory.create(path, keeper.completed(manifest), keeper.store)
            stack.enter_context(directory.lock())
            progress.say(f"Saving the run in {directory.path}")
            return directory

        if scheduler and measuring:
            dispatcher = stack.enter_context(open_dispatcher(scheduler, study, progress))
            directory = create(dispatcher.describe(command))
            _finish_on_cluster(dispatcher, study, directory, progress)
        else:
            run = stack.enter_context(open_run(study, progress, measuring=measuring))
            manifest = describe_run(run, command)
            directory = create(manifest if measuring else dataclasses.replace(manifest, points=()))
            measure_here(run, directory.read(), directory.append)
            check_builds(run, directory)


def resume_run(
    path: Path, progress: Progress, scheduler: str | None = None, more: MoreRounds | None = None
) -> None:
    directory = RunDirectory.open(path)
    with directory.lock():
        manifest = directory.manifest
        study = extended(study_to_resume(directory), directory.read(), more)

        def go_on(builds: Sequence[BuildInfo]) -> None:
            refuse_changed_builds(manifest, builds)
            if more:
                directory.append(more)

        if scheduler and manifest.points:
            with open_dispatcher(scheduler, study, progress) as dispatcher:
                go_on(dispatcher.describe("").builds)
                _finish_on_cluster(dispatcher, study, directory, progress)
        else:
            with open_run(study, progress, measuring=bool(manifest.points)) as run:
                go_on([build.info for build in run.builds])
                measure_here(run, directory.read(), directory.append)
                check_builds(run, directory)


def extended(study: Study, data: RunData, more: MoreRounds | None) -> Study:
    if more and more.rounds and (done := data.manifest.fixed_rounds or 0) >= more.rounds:
        message = f"the run was already given {done} rounds"
        raise BadInput(message, hint="--rounds is the total, so give a larger number.")
    earlier = (record for record in reversed(data.records) if isinstance(record, MoreRounds))
    if not (latest := more or next(earlier, None)):
        return study
    limits = {"rounds": latest.rounds, "max_time": latest.seconds}
    return study.model_copy(update={"options": study.options.model_copy(update=limits)})


def _finish_on_cluster(
    dispatcher: Dispatcher, study: Study, directory: RunDirectory, progress: Progress
) -> None:
    dispatcher.measure(directory.read(), directory.append)
    if study.checks:
        with open_run(study, progress, measuring=False) as run:
            check_builds(run, directory)


def open_dispatcher(
    address: str, study: Study, progress: Progress, goal: Goal = Goal.ESTIMATE
) -> Dispatcher:
    with needing_dask():
        from pgweigh.engine.remote.dispatch import Dispatcher
    return Dispatcher(address, study, progress, goal)


@contextlib.contextmanager
def needing_dask() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise BadInput(
            f'--scheduler needs the package "{error.name}"',
            hint='Install pgweigh with its extra "cluster", here and on each worker.',
        ) from None
