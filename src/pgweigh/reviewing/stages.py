"""Carry out a review into a run directory: screen, confirm, explain."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from pathlib import Path

from pgweigh.analysis import analyse
from pgweigh.analysis.review import FINISHED, reproducer_path, stage_of
from pgweigh.builds import describe_builds
from pgweigh.deadline import Deadline
from pgweigh.engine.checking import check_builds
from pgweigh.engine.context import RunContext, open_run
from pgweigh.engine.keeping import keeping
from pgweigh.engine.loop import measure_here
from pgweigh.engine.manifest import describe_run, refuse_changed_builds
from pgweigh.engine.point import Measurement
from pgweigh.engine.progress import Progress
from pgweigh.engine.restoring import study_to_resume
from pgweigh.engine.runs import open_dispatcher
from pgweigh.errors import BadInput
from pgweigh.model import Manifest, Note, Problem, Stage, StageName
from pgweigh.probes.profile import buffers_for
from pgweigh.results import RunDirectory
from pgweigh.reviewing import suspects
from pgweigh.reviewing.candidates import screen_stage
from pgweigh.reviewing.no_code import manifest_if_no_code
from pgweigh.reviewing.screening import Screening
from pgweigh.reviewing.scripts import stage_study, write_reproducer
from pgweigh.reviewing.suite import load_suite
from pgweigh.study import Study

_SHARES = {"trace": 0.3, "screen": 0.55, "confirm": 0.85, "explain": 1.0}
"""Of what is left of --max-time."""
_DEFAULT_SECONDS = {True: {"confirm": 60, "explain": 15}, False: {"confirm": 540, "explain": 120}}
"""By whether the steps were narrowed down to a patch."""


def describe_review(study: Study) -> str:
    builds = describe_builds(study.builds, study.options.each_patch)
    topics = load_suite(study.options.topics)
    lines = ["Builds:", *(f"  {name}: {line}" for name, line in builds), "Suite:"]
    return "\n".join([*lines, *(f"  {t.name}: {len(t.steps)} steps" for t in topics)])


def start_review(
    study: Study, path: Path, progress: Progress, *, command: str = "", scheduler: str | None = None
) -> None:
    RunDirectory.require_unused(path)
    if study.options.topics:
        load_suite(study.options.topics)
    if study.options.profile:
        buffers_for(len(study.builds))
    if scheduler:  # a wrong address must not wait for a compile
        with open_dispatcher(scheduler, study, progress):
            pass
    with keeping(study) as keeper:

        def create(manifest: Manifest) -> RunDirectory:
            directory = RunDirectory.create(path, keeper.completed(manifest))
            keeper.store(path)
            return directory

        if not study.checks and (manifest := manifest_if_no_code(study, command, progress)):
            create(manifest).append(FINISHED)
            return
        with open_run(study, progress) as run:
            directory = create(dataclasses.replace(describe_run(run, command), is_review=True))
            with directory.lock():
                progress.say(f"Saving the review in {directory.path}")
                _Review(run, directory, scheduler).carry_out()


def resume_review(path: Path, progress: Progress, scheduler: str | None = None) -> None:
    directory = RunDirectory.open(path)
    with directory.lock():
        study = Study.model_validate(directory.manifest.study)
        if FINISHED in directory.read().records and not study.checks:
            return
        with open_run(study_to_resume(directory), progress) as run:
            refuse_changed_builds(directory.manifest, [build.info for build in run.builds])
            _Review(run, directory, scheduler).carry_out()


class _Review:
    def __init__(self, run: RunContext, directory: RunDirectory, scheduler: str | None) -> None:
        self._run = run
        self._directory = directory
        self._scheduler = scheduler
        self._options = run.study.options
        self._deadline = Deadline(self._options.max_time)
        self._scripts = run.workspace.client_directory("review")

    def carry_out(self) -> None:
        self._screen = self._stage("screen", self._choose_candidates)
        self._measure(self._screen, Screening)
        self._confirm = self._stage("confirm", self._choose_suspects)
        self._measure(self._confirm, Measurement)
        self._measure(self._stage("explain", self._choose_leaders), Measurement)
        self._stage("end", lambda: FINISHED)
        check_builds(self._run, self._directory)

    def _stage(self, name: StageName, choose: Callable[[], Stage]) -> Stage:
        if not (stage := stage_of(self._directory.read(), name)[0]):
            self._directory.append(stage := choose())
        return stage

    def _choose_candidates(self) -> Stage:
        share = Deadline(_SHARES["trace"] * self._deadline.remaining())
        return screen_stage(self._run, share, self._directory.append)

    def _choose_suspects(self) -> Stage:
        screening = stage_of(self._directory.read(), "screen")[1]
        topics, narrowed = self._screen.topics, self._screen.narrowed
        chosen = suspects.to_confirm(topics, analyse(screening).results, narrowed=narrowed)
        problems = (r for r in screening.records if isinstance(r, Problem) and r.kind != "skipped")
        for topic in [
            *(suspects.one_step(topics, p.point.workload, p.step) for p in problems),
            *chosen,
        ]:
            path = reproducer_path(topic.name.partition("/")[0], topic.steps[0].name)
            write_reproducer(topic, self._directory.path / path, self._options.settings)
        return Stage("confirm", tuple(chosen))

    def _choose_leaders(self) -> Stage:
        review = analyse(self._directory.read()).review
        assert review
        topics = suspects.to_explain(self._confirm.topics, review)
        try:
            if topics:
                buffers_for(len(self._run.builds))
        except BadInput as error:
            reason = error.message.removeprefix("--profile")
            self._directory.append(Note(f"To name the functions that got dearer{reason}."))
            topics = []
        return Stage("explain", tuple(topics))

    def _measure(self, stage: Stage, method: type[Measurement]) -> None:
        data = self._directory.read()
        latest = next(r for r in reversed(data.records) if isinstance(r, Stage))
        if latest.name != stage.name or not stage.topics:
            return
        seconds: float | None = _SHARES[stage.name] * self._deadline.remaining()
        if seconds == math.inf:
            asked_for = self._options.profile if stage.name == "explain" else self._options.rounds
            seconds = None if asked_for else _DEFAULT_SECONDS[self._screen.narrowed].get(stage.name)
        study = stage_study(self._run.study, stage, self._scripts, seconds)
        own, record, progress = (
            stage_of(data, stage.name)[1],
            self._directory.append,
            self._run.progress,
        )
        progress.say(
            f"{stage.name.capitalize()}ing {sum(len(t.steps) for t in stage.topics)} steps"
        )
        if self._scheduler:
            with open_dispatcher(self._scheduler, study, progress, method) as dispatcher:
                dispatcher.measure(own, record)
        else:
            measure_here(dataclasses.replace(self._run, study=study), own, record, method)
