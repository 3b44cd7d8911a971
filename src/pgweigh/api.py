"""Run a study or a bisection, and read one back."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn, Unpack, cast

from pgweigh.analysis import Analysis, Coverage, Result, Summary, analyse
from pgweigh.analysis.masking import masked_run
from pgweigh.bisect import Bisector, Outcome, Plan, commits_between, is_bisection, read_plan
from pgweigh.bisect.counts import Count, Order, count
from pgweigh.bisect.subject import refuse_extension_alone, with_moving_extension
from pgweigh.engine.bundles import refuse_inconsistent
from pgweigh.engine.dry_run import describe_study
from pgweigh.engine.history import earlier_runs, find_run, is_bundle, new_run_path
from pgweigh.engine.loop import unfinished
from pgweigh.engine.manifest import hash_inputs, refuse_changed_inputs
from pgweigh.engine.packing import Packed, for_a_page, write_bundle
from pgweigh.engine.progress import Progress
from pgweigh.engine.restoring import kept_study
from pgweigh.engine.runs import resume_run, start_run
from pgweigh.errors import BadInput, PgweighError, RunFailed
from pgweigh.model import CheckResult, MoreRounds, Outline, RunData, Survey
from pgweigh.report import render
from pgweigh.report.bisection import render_bisection
from pgweigh.results import RunDirectory
from pgweigh.reviewing import describe_review, resume_review, start_review
from pgweigh.study import Study, load_study, review_study
from pgweigh.study.choices import Choices, Files, ReviewChoices, WorkloadChoices
from pgweigh.study.idle_options import idle_option
from pgweigh.study.loading import check_limits

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Run:
    """A stored run and its verdicts."""

    directory: Path
    data: RunData
    analysis: Analysis

    @property
    def results(self) -> list[Result]:
        return list(self.analysis.results)

    @property
    def summary(self) -> list[Summary]:
        return list(self.analysis.summary)

    @property
    def checks(self) -> list[CheckResult]:
        return list(self.analysis.checks)

    @property
    def coverage(self) -> tuple[Coverage, ...] | None:
        return self.analysis.coverage

    @property
    def errors(self) -> list[PgweighError]:
        """One for each point that failed."""
        several = len(self.data.manifest.points) != 1
        return [
            (BadInput if failure.exit_status == BadInput.exit_status else RunFailed)(
                failure.message,
                failure.detail,
                failure.hint,
                str(failure.point) if several else None,
            )
            for failure in self.analysis.failures
        ]

    def report(self, format: str = "text") -> str:
        """As text, markdown, json, csv or html. A review's page holds its bundle."""
        if format == "html" and self.analysis.review:
            data, enclosure = for_a_page(RunDirectory.open(self.directory), self.data)
            return render(analyse(data), format, enclosure)
        return render(self.analysis, format)

    def bundle(self, path: PathLike, *, with_data: bool = False) -> Packed:
        """Write one .tar.gz file, from which anyone can print or repeat the run.

        It holds no password, host name or directory of the user's, and dumps and logs only
        `with_data`.
        """
        place = [b.name for b in self.analysis.manifest.builds].index(self.analysis.baseline)

        def report(copy: Path) -> str:
            return load(copy, RunDirectory.open(copy).manifest.builds[place].name).report()

        directory = RunDirectory.open(self.directory)
        return write_bundle(directory, report, Path(path), with_data=with_data)

    def exit_status(self, fail_if_slower: bool = False) -> int:
        if any(check.passed is False for check in self.checks):
            return 1
        if errors := self.errors:
            return max(error.exit_status for error in errors)
        problems = self.analysis.review.problems if self.analysis.review else ()
        if any(problem.kind != "different" for problem in problems):
            return RunFailed.exit_status
        return int(fail_if_slower and self.analysis.any_worse)


@dataclass(frozen=True)
class Bisection:
    """A stored bisection and what it found."""

    directory: Path
    outcome: Outcome

    def report(self, format: str = "text") -> str:
        """As text or json."""
        return render_bisection(self.outcome, format)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. `run` holds what was known by then; `directory` is what to resume, if anything."""

    def __init__(self, run: Run | None, directory: Path | None = None) -> None:
        super().__init__()
        self.run = run
        self.directory = run.directory if run else directory


def run_directory(name: PathLike) -> Path:
    """For a path, a listed name, `last` or a bundle."""
    return find_run(Path(name)) or Path(name)


def runs() -> list[Path]:
    """The directories of earlier runs and bisections, the newest first."""
    return earlier_runs()


def load(run_dir: PathLike, baseline: str | None = None) -> Run:
    """Read a run. `baseline` names another build to compare with."""
    directory = RunDirectory.open(run_directory(run_dir))
    data = directory.read()
    refuse_inconsistent(data, directory.path)
    masked = masked_run(data)
    names = zip(data.manifest.builds, masked.manifest.builds, strict=True)
    baseline = next((new.name for old, new in names if old.name == baseline), baseline)
    return Run(directory.path, data, analyse(masked, baseline))


def load_bisection(directory: PathLike) -> Bisection:
    """Read a finished bisection."""
    path = run_directory(directory)

    def refuse(_: object) -> NoReturn:
        raise BadInput("the bisection is unfinished", hint=f"Go on with `pgweigh resume {path}`.")

    def stored(study: Study, place: Path) -> Analysis:
        if RunDirectory.exists(place):
            found = load(place)
            failed = {failure.point for failure in found.analysis.failures}
            if all(each.point in failed for each in unfinished(study, found.data)):
                return found.analysis
        refuse(study)

    return Bisection(path, Bisector(read_plan(path), path, stored, refuse, Progress().say).run())


def experiment(files: Files, **choices: Unpack[Choices]) -> tuple[Study, bool]:
    """What `run` would do with a path: the study, and whether it is that of a review."""
    given = [files] if isinstance(files, str | Path) else list(files or ())
    if len(given) != 1 or not (path := find_run(Path(given[0]))):
        return load_study(files, **choices), False
    if is_bisection(path):
        hint = "Repeat one of the runs inside it, such as ends or culprit."
        raise BadInput(f"{path} holds a bisection", hint=hint)
    directory = RunDirectory.open(path)
    own_builds, beside = not choices.get("builds"), Path(given[0]).parent
    earlier = kept_study(directory, choices.get("repo"), beside, with_builds=own_builds)
    if not directory.manifest.is_review:
        return load_study(earlier, **choices), False
    named = {
        name: value
        for name, value in choices.items()
        if (value is False if name == "vacuum" else value or value == 0)
    }
    if unfit := named.keys() - {"builds", *ReviewChoices.__annotations__}:
        raise BadInput(f"a review takes no {', '.join(sorted(unfit))}", hint="Leave that out.")
    named.pop("builds", None)
    fitting = cast(ReviewChoices, named)
    return review_study(choices.get("builds", ()), earlier=earlier, **fitting), True


def run(
    study: Study | PathLike | Sequence[str | Path] | None = None,
    *,
    out: PathLike | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    command: str = "",
    **choices: Unpack[Choices],
) -> Run:
    """Measure a study, and run its checks.

    In place of a Study, give what `pgweigh run` takes: a script, a study file, an earlier run and
    so on. `choices`, such as `builds=["15", "16"]`, then go to `load_study`.
    """
    if isinstance(study, Study) and choices:
        raise TypeError(f"a Study is complete; give {', '.join(choices)} to load_study")
    files = Path(study) if isinstance(study, os.PathLike) else study
    whole, reviews = (files, False) if isinstance(files, Study) else experiment(files, **choices)
    if scheduler and not (reviews or whole.workloads):
        raise idle_option("--scheduler", "the study has no workloads")
    start = start_review if reviews else partial(start_run, measuring=bool(whole.workloads))
    return _recorded(
        _run_path(whole, out, "review" if reviews else "checks"),
        lambda path: start(
            whole, path, progress or Progress(), command=command, scheduler=scheduler
        ),
    )


def review(
    builds: Sequence[str],
    *,
    out: PathLike | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    command: str = "",
    **choices: Unpack[ReviewChoices],
) -> Run:
    """Find what the later builds slow down or speed up. `choices` are as for `load_study`."""
    if since := choices.get("since"):
        choices["since"] = run_directory(since)
    study = review_study(builds, **choices)
    return _recorded(
        _run_path(study, out, "review"),
        lambda path: start_review(
            study, path, progress or Progress(), command=command, scheduler=scheduler
        ),
    )


def dry_review(builds: Sequence[str], **choices: Unpack[ReviewChoices]) -> str:
    """The builds, and the parts of the suite."""
    return describe_review(review_study(builds, **choices))


def check(
    study: Study,
    *,
    out: PathLike | None = None,
    progress: Progress | None = None,
    command: str = "",
) -> Run:
    """Run a study's checks, and measure nothing."""
    return _recorded(
        _run_path(study, out),
        lambda path: start_run(
            study, path, progress or Progress(), command=command, measuring=False
        ),
    )


def resume(
    run_dir: PathLike,
    *,
    scheduler: str | None = None,
    progress: Progress | None = None,
    rounds: int | None = None,
    max_time: float | None = None,
) -> Run:
    """Go on with a run that was interrupted, and try its failed points again.

    What is still in doubt gets `max_time` more seconds, or `rounds` rounds in all.
    """
    if is_bundle(Path(run_dir)):
        raise BadInput("a bundle cannot be resumed", hint=f"Repeat it: pgweigh run {run_dir}.")
    check_limits(rounds, max_time)
    path, told = run_directory(run_dir), progress or Progress()
    more = MoreRounds(rounds, max_time) if rounds or max_time else None
    go_on = resume_review if RunDirectory.open(path).manifest.is_review else resume_run
    return _recorded(path, lambda path: go_on(path, told, scheduler, more))


def dry_run(study: Study | Files, **choices: Unpack[Choices]) -> str:
    """The builds, the points and each statement's role."""
    whole, reviews = (study, False) if isinstance(study, Study) else experiment(study, **choices)
    return describe_review(whole) if reviews else describe_study(whole)


def bisect(
    path: PathLike,
    good: str,
    bad: str,
    *,
    build: str | None = None,
    out: PathLike | None = None,
    progress: Progress | None = None,
    command: str = "",
    **choices: Unpack[WorkloadChoices],
) -> Bisection:
    """Find the commit between two git refs that changed the speed of a script or study.

    With `build`, such as `17+ext:./myext`, the refs are those of its extension.
    """
    if choices.get("checks"):
        raise idle_option("checks", "a bisection runs none")
    repository = choices["repo"] = Path(choices.get("repo") or ".").absolute()
    if build:
        server = with_moving_extension(build, repository)
        commits = commits_between(server.extensions[-1].path, good, bad)
        study = load_study(Path(path), builds=[build], **choices)
        like = study.builds[0].model_copy(update={"extensions": server.extensions})
        study = study.model_copy(update={"builds": (like,)})
    else:
        refuse_extension_alone(repository)
        commits = commits_between(repository, good, bad)
        ends = [commits[0].id, commits[-1].id]
        study = load_study(Path(path), builds=ends, **choices)
    options = study.options.model_copy(update={"parts_follow_changes": False})
    study = study.model_copy(update={"options": options, "checks": {}})
    describe_study(study)  # refuses a bad script before there is anything to resume
    directory = _run_path(study, out)
    RunDirectory.require_unused(directory)
    Plan(study.model_dump(mode="json"), commits, hash_inputs(study), command).save(directory)
    return resume_bisection(directory, progress=progress)


def resume_bisection(directory: PathLike, *, progress: Progress | None = None) -> Bisection:
    """Go on with a bisection. A finished one is only read."""
    path, told = run_directory(directory), progress or Progress()
    if not is_bisection(path):
        raise BadInput(f"{path} holds no bisection", hint="Name the directory that bisect made.")
    plan = read_plan(path)

    def weigh(study: Study, place: Path) -> Analysis:
        if RunDirectory.exists(place) and not unfinished(study, (stored := load(place)).data):
            return stored.analysis
        refuse_changed_inputs(plan.inputs)
        if RunDirectory.exists(place):
            return resume(place, progress=told).analysis
        return run(study, out=place, progress=told, command=plan.command).analysis

    def counted(order: Order) -> Count:
        refuse_changed_inputs(plan.inputs)
        return count(order, told)

    try:
        return Bisection(path, Bisector(plan, path, weigh, counted, told.say).run())
    except KeyboardInterrupt:
        raise Interrupted(None, path) from None


def _recorded(path: Path, work: Callable[[Path], None]) -> Run:
    try:
        work(path)
    except KeyboardInterrupt:
        raise Interrupted(load(path) if RunDirectory.exists(path) else None) from None
    finished = load(path)
    reportable = any(
        isinstance(each, Outline | CheckResult | Survey) for each in finished.data.records
    )
    if finished.errors and not reportable:
        raise finished.errors[0]
    return finished


def _run_path(study: Study, out: PathLike | None, otherwise: str = "checks") -> Path:
    if out is not None and is_bisection(Path(out).parent):
        return Path(out).absolute()
    return new_run_path(next(iter(study.workloads), otherwise), out)
