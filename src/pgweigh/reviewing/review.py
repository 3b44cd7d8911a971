"""Carry out a review into a run directory: survey by counting, then time the suspects."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path

from pgweigh.analysis.review import STATISTICS, reproducer_path, survey_of, suspects_of, timing_of
from pgweigh.builds import describe_builds
from pgweigh.cases.scripts import marked_script, warm_up, write_reproducer
from pgweigh.cases.suite import load_suite, script_batch
from pgweigh.deadline import Deadline
from pgweigh.engine.checking import check_builds
from pgweigh.engine.context import RunContext, open_run
from pgweigh.engine.keeping import keeping
from pgweigh.engine.loop import measure_here
from pgweigh.engine.manifest import describe_run, refuse_changed_builds
from pgweigh.engine.policy import Goal
from pgweigh.engine.progress import Progress
from pgweigh.engine.restoring import study_to_resume
from pgweigh.engine.runs import extended, open_dispatcher
from pgweigh.model import Case, Manifest, MoreRounds, Survey, Suspect
from pgweigh.probes.profile import buffers_for
from pgweigh.results import RunDirectory
from pgweigh.reviewing.no_code import manifest_if_no_code
from pgweigh.reviewing.scope import Scope, scope_of
from pgweigh.reviewing.surveying import survey
from pgweigh.study import Study
from pgweigh.workloads.sql.workload import SqlSpec

_SURVEY_SHARE = 0.65
"""Of --max-time."""
_SECONDS_FOR_A_SUSPECT = 15
_LEAST_SECONDS = 45
_SECONDS_IN_A_FIRST_LOOK = {True: 25, False: 6}
"""For a suspect, by whether there is any sign yet that it has changed."""


def describe_review(study: Study) -> str:
    builds = describe_builds(study.builds, study.options.each_patch)
    lines = ["Builds:", *(f"  {name}: {line}" for name, line in builds), "Suite:"]
    batches = [*load_suite(study.options.topics), *map(script_batch, study.options.scripts)]
    return "\n".join([*lines, *(f"  {each.origin}: {each.size} steps" for each in batches)])


def start_review(
    study: Study,
    path: Path,
    progress: Progress,
    *,
    command: str = "",
    scheduler: str | None = None,
    scope: Scope | None = None,
) -> None:
    RunDirectory.require_unused(path)
    # Nothing that can be refused must wait for a compile.
    if study.options.topics or study.options.scripts:
        describe_review(study)
    scope = scope or scope_of(study.options)
    if study.options.profile:
        buffers_for(len(study.builds))
    if scheduler:
        with open_dispatcher(scheduler, study, progress):
            pass
    with keeping(study) as keeper:

        def create(manifest: Manifest) -> RunDirectory:
            return RunDirectory.create(path, keeper.completed(manifest), keeper.store)

        is_plain = not study.checks and not scope.earlier
        if is_plain and (manifest := manifest_if_no_code(study, command, progress)):
            titles = None if scope.earlier is None else ()
            create(manifest).append(Survey(earlier=titles, depth=scope.depth))
            return
        with open_run(study, progress) as run:
            directory = create(dataclasses.replace(describe_run(run, command), is_review=True))
            with directory.lock():
                progress.say(f"Saving the review in {directory.path}")
                _carry_out(run, directory, scheduler, scope)


def resume_review(
    path: Path, progress: Progress, scheduler: str | None = None, more: MoreRounds | None = None
) -> None:
    """With `more`, it also counts what was left out, and times further what is undecided."""
    directory = RunDirectory.open(path)
    with directory.lock():
        if not any(build.sha256 for build in directory.manifest.builds):
            return  # the sources alone had shown that there is nothing to review
        study = extended(study_to_resume(directory), directory.read(), more)
        with open_run(study, progress) as run:
            refuse_changed_builds(directory.manifest, [build.info for build in run.builds])
            if more:
                directory.append(more)
            _carry_out(run, directory, scheduler, None, goes_further=bool(more))


def _carry_out(
    run: RunContext,
    directory: RunDirectory,
    scheduler: str | None,
    scope: Scope | None,
    *,
    goes_further: bool = False,
) -> None:
    deadline, known = Deadline(run.study.options.max_time), survey_of(directory.read())
    if not known or (goes_further and (known.left_out or known.unexamined)):
        scope = scope or scope_of(run.study.options)
        _survey(run, directory, scope, Deadline(_SURVEY_SHARE * deadline.remaining()))
    data = directory.read()
    if suspects := {each.name: each for each in suspects_of(data)}:
        seconds: float | None = max(deadline.remaining(), 1)
        if seconds == math.inf:
            is_open_ended = run.study.options.rounds or run.study.options.profile
            seconds = (
                None
                if is_open_ended
                else max(_LEAST_SECONDS, _SECONDS_FOR_A_SUSPECT * len(suspects))
            )
        if scope and scope.depth != "whole" and seconds:
            own = (bool(each.counts or each.plans or each.earlier) for each in suspects.values())
            seconds = min(seconds, sum(_SECONDS_IN_A_FIRST_LOOK[each] for each in own))
        study = _study_of(run, list(suspects.values()), seconds, directory.path / STATISTICS)
        run.progress.say(f"Timing {len(suspects)} case{'s' * (len(suspects) > 1)}")
        if scheduler:
            with open_dispatcher(scheduler, study, run.progress, Goal.CONFIRM) as dispatcher:
                dispatcher.measure(timing_of(data), directory.append)
        else:
            measure_here(
                dataclasses.replace(run, study=study),
                timing_of(data),
                directory.append,
                Goal.CONFIRM,
            )
    check_builds(run, directory)


def _survey(run: RunContext, directory: RunDirectory, scope: Scope, deadline: Deadline) -> None:
    def keep(case: Case, title: str, repeat: int, metrics: Sequence[str]) -> None:
        path = directory.path / reproducer_path(case.origin, title)
        options = run.study.options
        setup = [*map(str, options.setup), Path(STATISTICS).name] * case.needs_data
        write_reproducer(case, repeat, ["time", *metrics], path, options.settings, setup)

    data = directory.read()
    known, earlier = suspects_of(data), survey_of(data)
    titles = {(each.case.origin, each.case.title, each.build) for each in known}
    found = survey(run, scope, deadline, directory.append, directory.path)
    for problem, case in found.problems:
        if problem.kind != "skipped":
            keep(dataclasses.replace(case, once=True), problem.step, 1, [])
        own = None if problem.kind == "skipped" else case
        directory.append(dataclasses.replace(problem, case=own))
    for suspect in found.suspects:
        if (suspect.case.origin, suspect.case.title, suspect.build) not in titles:
            metrics = [name for name in ("memory", "wal_bytes") if name in suspect.counts]
            keep(suspect.case, suspect.case.title, suspect.repeat, metrics)
            places = suspect.places if run.study.options.profile else {}
            directory.append(dataclasses.replace(suspect, places=places))
    # With little more time, a second survey may get less far than the first.
    if not earlier or found.survey.counted >= earlier.counted:
        directory.append(found.survey)


def _study_of(
    run: RunContext, suspects: list[Suspect], seconds: float | None, statistics: Path
) -> Study:
    """A workload for each case, under the name by which its suspects know it."""
    folder, workloads = run.workspace.client_directory("review"), {}
    for number, suspect in enumerate(suspects):
        case, script = suspect.case, folder / f"{number}.sql"
        script.write_text(marked_script(case, suspect.repeat), "utf-8", "surrogateescape")
        spec = SqlSpec(kind="sql", script=script, settings=case.settings, warmup=warm_up(case))
        data = {"setup": (*run.study.options.setup, statistics)} if case.needs_data else {}
        workloads[suspect.name] = spec.model_copy(update=data)
    options = run.study.options.model_copy(
        update={"max_time": seconds, "scripts": (), "setup": (), "since": None}
    )
    update = {"directory": folder, "workloads": workloads, "checks": {}, "options": options}
    return run.study.model_copy(update=update)
