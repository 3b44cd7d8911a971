"""Carry out a study into a run directory, here or on a cluster, from the start or further."""

from __future__ import annotations

import contextlib
import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

from pgweigh.engine.checking import check_builds
from pgweigh.engine.context import open_run
from pgweigh.engine.loop import measure_here
from pgweigh.engine.manifest import describe_run, refuse_changed_builds, refuse_changed_inputs
from pgweigh.engine.point import Measurement
from pgweigh.engine.progress import Progress
from pgweigh.errors import BadInput
from pgweigh.model import Manifest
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

        def create(manifest: Manifest) -> RunDirectory:
            directory = RunDirectory.create(path, manifest)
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


def resume_run(path: Path, progress: Progress, scheduler: str | None = None) -> None:
    directory = RunDirectory.open(path)
    with directory.lock():
        manifest = directory.manifest
        refuse_changed_inputs(manifest.inputs)
        study = Study.model_validate(manifest.study)
        if scheduler and manifest.points:
            with open_dispatcher(scheduler, study, progress) as dispatcher:
                refuse_changed_builds(manifest, dispatcher.describe("").builds)
                _finish_on_cluster(dispatcher, study, directory, progress)
        else:
            with open_run(study, progress, measuring=bool(manifest.points)) as run:
                refuse_changed_builds(manifest, [build.info for build in run.builds])
                measure_here(run, directory.read(), directory.append)
                check_builds(run, directory)


def _finish_on_cluster(
    dispatcher: Dispatcher, study: Study, directory: RunDirectory, progress: Progress
) -> None:
    dispatcher.measure(directory.read(), directory.append)
    if study.checks:
        with open_run(study, progress, measuring=False) as run:
            check_builds(run, directory)


def open_dispatcher(
    address: str, study: Study, progress: Progress, method: type[Measurement] = Measurement
) -> Dispatcher:
    try:
        from pgweigh.engine.remote.dispatch import Dispatcher
    except ModuleNotFoundError as error:
        raise BadInput(
            f'--scheduler needs the package "{error.name}"',
            hint='Install pgweigh with its extra "cluster", here and on each worker.',
        ) from None
    return Dispatcher(address, study, progress, method)
