"""Run a study's checks, once nothing is being timed."""

from __future__ import annotations

from pgweigh.checks import Bench, Subject, Verdict, run_check
from pgweigh.engine.context import RunContext
from pgweigh.model import CheckResult
from pgweigh.results import RunDirectory


def check_builds(run: RunContext, directory: RunDirectory) -> None:
    """Record a result for each check and build. One that could not run before is tried again."""
    recorded = directory.read().records
    done = {
        (r.name, r.build) for r in recorded if isinstance(r, CheckResult) and r.passed is not None
    }
    baseline, *others = map(Subject, run.plans, run.builds)
    bench = Bench(
        run.study,
        baseline,
        run.client,
        run.workspace,
        run.snapshots,
        run.at,
        run.progress.say,
        run.progress.status,
    )
    try:
        # Build by build, so that the shared work tree seldom has to change.
        for subject in [each for each in others if not each.build.spec.reference] or [baseline]:
            for name, spec in run.study.checks.items():
                if (name, subject.name) not in done:
                    run.progress.status(f"check {name} of {subject.name}")
                    verdict = run_check(bench, spec, subject)
                    directory.append(_result(directory, name, subject.name, verdict))
    finally:
        bench.release_tree()


def _result(directory: RunDirectory, name: str, build: str, verdict: Verdict) -> CheckResult:
    log = None
    if verdict.log:
        log = directory.artifact(f"check-{name}-{build}.log")
        log.write_text(verdict.log, "utf-8", "backslashreplace")
    return CheckResult(name, build, verdict.passed, verdict.detail, str(log) if log else None)
