"""Run a study or a bisection, and read one back."""

from __future__ import annotations

import itertools
import os
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from pgweigh.analysis import Analysis, Coverage, Result, Summary, analyse
from pgweigh.bisect import Bisector, Outcome, Plan, commits_between, is_bisection, read_plan
from pgweigh.bisect.subject import refuse_extension_alone, with_moving_extension
from pgweigh.builds import cache_dir
from pgweigh.engine.dry_run import describe_study
from pgweigh.engine.loop import unfinished
from pgweigh.engine.manifest import hash_inputs, refuse_changed_inputs
from pgweigh.engine.progress import Progress
from pgweigh.engine.runs import resume_run, start_run
from pgweigh.errors import BadInput, PgweighError, RunFailed
from pgweigh.model import CheckResult, Outline, RunData, Stage
from pgweigh.report import render
from pgweigh.report.bisection import render_bisection
from pgweigh.results import RunDirectory
from pgweigh.reviewing import describe_review, resume_review, start_review
from pgweigh.study import Study, load_study, review_study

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
        """As text, markdown, json, csv or html."""
        return render(self.analysis, format)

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


def load(run_dir: PathLike, baseline: str | None = None) -> Run:
    """Read a run directory. `baseline` names another build to compare with."""
    directory = RunDirectory.open(Path(run_dir))
    data = directory.read()
    return Run(directory.path, data, analyse(data, baseline))


def run(
    study: Study | PathLike | Sequence[str | Path] | None = None,
    *,
    out: PathLike | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    command: str = "",
    **choices: Any,
) -> Run:
    """Measure a study, and run its checks.

    In place of a Study, give the path of a script or study file; `choices`, such as
    `builds=["15", "16"]`, then go to `load_study`.
    """
    if isinstance(study, Study) and choices:
        raise TypeError(f"a Study is complete; give {', '.join(choices)} to load_study")
    files = Path(study) if isinstance(study, os.PathLike) else study
    whole = files if isinstance(files, Study) else load_study(files, **choices)
    return _recorded(
        _run_path(whole, out),
        lambda path: start_run(
            whole,
            path,
            progress or Progress(),
            command=command,
            scheduler=scheduler,
            measuring=bool(whole.workloads),
        ),
    )


def review(
    builds: Sequence[str],
    *,
    out: PathLike | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    command: str = "",
    **choices: Any,
) -> Run:
    """Find what the later builds slow down or speed up. `choices` are as for `load_study`."""
    study = review_study(builds, **choices)
    return _recorded(
        _run_path(study, out, "review"),
        lambda path: start_review(
            study, path, progress or Progress(), command=command, scheduler=scheduler
        ),
    )


def dry_review(builds: Sequence[str], **choices: Any) -> str:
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
    run_dir: PathLike, *, scheduler: str | None = None, progress: Progress | None = None
) -> Run:
    """Go on with a run that was interrupted, and try its failed points again."""
    go_on = resume_review if RunDirectory.open(Path(run_dir)).manifest.is_review else resume_run
    return _recorded(Path(run_dir), lambda path: go_on(path, progress or Progress(), scheduler))


def dry_run(study: Study) -> str:
    """The builds, the points and each statement's role."""
    return describe_study(study)


def bisect(
    path: PathLike,
    good: str,
    bad: str,
    *,
    repo: PathLike | None = None,
    cflags: str | None = None,
    build: str | None = None,
    out: PathLike | None = None,
    progress: Progress | None = None,
    command: str = "",
    **choices: Any,
) -> Bisection:
    """Find the commit between two git refs that changed the speed of a script or study.

    With `build`, such as `17+ext:./myext`, the refs are those of its extension.
    """
    repository = Path(repo or ".").absolute()
    if build:
        server = with_moving_extension(build, repository)
        commits = commits_between(server.extensions[-1].path, good, bad)
        study = load_study(Path(path), builds=[build], repo=repository, cflags=cflags, **choices)
        like = study.builds[0].model_copy(update={"extensions": server.extensions})
        study = study.model_copy(update={"builds": (like,)})
    else:
        refuse_extension_alone(repository)
        commits = commits_between(repository, good, bad)
        ends = [commits[0].id, commits[-1].id]
        study = load_study(Path(path), builds=ends, repo=repository, cflags=cflags, **choices)
    options = study.options.model_copy(update={"parts_follow_changes": False})
    study = study.model_copy(update={"options": options, "checks": {}})
    describe_study(study)  # refuses a bad script before there is anything to resume
    directory = _run_path(study, out)
    RunDirectory.require_unused(directory)
    Plan(study.model_dump(mode="json"), commits, hash_inputs(study), command).save(directory)
    return resume_bisection(directory, progress=progress)


def resume_bisection(directory: PathLike, *, progress: Progress | None = None) -> Bisection:
    """Go on with a bisection. A finished one is only read."""
    path, told = Path(directory), progress or Progress()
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

    try:
        return Bisection(path, Bisector(plan, path, weigh, told.say).run())
    except KeyboardInterrupt:
        raise Interrupted(None, path) from None


def _recorded(path: Path, work: Callable[[Path], None]) -> Run:
    try:
        work(path)
    except KeyboardInterrupt:
        raise Interrupted(load(path) if RunDirectory.exists(path) else None) from None
    finished = load(path)
    reportable = any(
        isinstance(each, Outline | CheckResult | Stage) for each in finished.data.records
    )
    if finished.errors and not reportable:
        raise finished.errors[0]
    return finished


def _run_path(study: Study, out: PathLike | None, otherwise: str = "checks") -> Path:
    """By default not under the current directory, which may be a source tree."""
    if out is not None:
        return Path(out).absolute()
    home = cache_dir() if "PGWEIGH_CACHE" in os.environ else platformdirs.user_data_path("pgweigh")
    name = re.sub(r"[^\w.-]+", "-", next(iter(study.workloads), otherwise), flags=re.ASCII)
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{name[:40]}-{os.getpid()}"
    paths = (home / "runs" / (f"{stem}-{n}" if n else stem) for n in itertools.count())
    return next(path for path in paths if not path.exists())
