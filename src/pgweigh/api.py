"""Run a study, and read a run back."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import platformdirs

from pgweigh.analysis import Analysis, Result, analyse
from pgweigh.builds import cache_dir
from pgweigh.engine.checking import check_builds
from pgweigh.engine.dry_run import describe_study
from pgweigh.engine.lab import Lab, open_lab
from pgweigh.engine.loop import measure_here
from pgweigh.engine.manifest import describe_run, refuse_changed_builds, refuse_changed_inputs
from pgweigh.engine.progress import Progress
from pgweigh.errors import BadInput, PgweighError, RunFailed
from pgweigh.model import CheckResult, Ending, Outline, RunData
from pgweigh.report import render
from pgweigh.results import RunDirectory
from pgweigh.study import Study, load_study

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
    def checks(self) -> list[CheckResult]:
        return list(self.analysis.checks)

    @property
    def errors(self) -> list[PgweighError]:
        """One for each point that failed."""
        endings = {r.point: r for r in self.data.records if isinstance(r, Ending)}
        several = len(self.data.manifest.points) > 1
        return [
            (BadInput if failure.exit_status == BadInput.exit_status else RunFailed)(
                failure.message, failure.detail, failure.hint, str(point) if several else None
            )
            for point, ending in endings.items()
            if (failure := ending.failure)
        ]

    def report(self, format: str = "text") -> str:
        """As text, markdown, json, csv or html."""
        return render(self.analysis, format)

    def exit_status(self, fail_if_slower: bool = False) -> int:
        if any(check.passed is False for check in self.checks):
            return 1
        if errors := self.errors:
            return max(error.exit_status for error in errors)
        return int(fail_if_slower and self.analysis.any_worse)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with what was known by then."""

    def __init__(self, run: Run | None) -> None:
        super().__init__()
        self.run = run


def load(run_dir: PathLike, baseline: str | None = None) -> Run:
    """Read a run directory. `baseline` names another build to compare with."""
    directory = RunDirectory.open(Path(run_dir))
    data = directory.read()
    return Run(directory.path, data, analyse(data, baseline))


def run(
    study: Study | PathLike,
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
    if not isinstance(study, Study):
        study = load_study(Path(study), **choices)
    elif choices:
        raise TypeError(f"a Study is complete; give {', '.join(choices)} to load_study")
    return _start(study, out, scheduler, progress, command, measuring=bool(study.workloads))


def _start(
    study: Study,
    out: PathLike | None,
    scheduler: str | None,
    progress: Progress | None,
    command: str,
    *,
    measuring: bool,
) -> Run:
    progress = progress or Progress()
    path = _run_path(study, out)
    with open_lab(study, progress, measuring=measuring) as lab:
        manifest = describe_run(lab, command)
        directory = RunDirectory.create(
            path, manifest if measuring else replace(manifest, points=())
        )
        progress.say(f"The run is kept in {directory.path}")
        with directory.lock():
            return _carry_out(lab, directory, scheduler)


def check(
    study: Study,
    *,
    out: PathLike | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    command: str = "",
) -> Run:
    """Run a study's checks, and measure nothing."""
    return _start(study, out, None, progress, command, measuring=False)


def resume(
    run_dir: PathLike, *, scheduler: str | None = None, progress: Progress | None = None
) -> Run:
    """Go on with a run that was interrupted, and try its failed points again."""
    directory = RunDirectory.open(Path(run_dir))
    with directory.lock():
        manifest = directory.read().manifest
        refuse_changed_inputs(manifest)
        study = Study.model_validate(manifest.study)
        with open_lab(study, progress or Progress(), measuring=bool(manifest.points)) as lab:
            refuse_changed_builds(manifest, lab)
            return _carry_out(lab, directory, scheduler)


def dry_run(study: Study) -> str:
    """The builds, the points and each statement's role."""
    return describe_study(study)


def _carry_out(lab: Lab, directory: RunDirectory, scheduler: str | None) -> Run:
    with _keeping_what_is_known(directory):
        measure_here(lab, directory.read(), directory.append)
        check_builds(lab, directory)
    finished = load(directory.path)
    if finished.errors and not any(
        isinstance(r, Outline | CheckResult) for r in finished.data.records
    ):
        raise finished.errors[0]  # there is nothing to report
    return finished


@contextlib.contextmanager
def _keeping_what_is_known(directory: RunDirectory) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise Interrupted(load(directory.path)) from None


def _run_path(study: Study, out: PathLike | None) -> Path:
    """By default not under the current directory, which may be a source tree."""
    if out is not None:
        path = Path(out).absolute()
        RunDirectory.require_unused(path)
        return path
    home = cache_dir() if "PGWEIGH_CACHE" in os.environ else platformdirs.user_data_path("pgweigh")
    name = re.sub(r"[^\w.-]+", "-", next(iter(study.workloads), "checks"), flags=re.ASCII)
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{name[:40]}-{os.getpid()}"
    paths = (home / "runs" / (f"{stem}-{n}" if n else stem) for n in itertools.count())
    return next(path for path in paths if not path.exists())
