"""Run a study's checks, once nothing is being timed."""

from __future__ import annotations

from pgweigh.checks import Bench, Subject, Verdict, run_check
from pgweigh.engine.lab import Lab
from pgweigh.model import CheckResult
from pgweigh.results import RunDirectory


def check_builds(lab: Lab, directory: RunDirectory) -> None:
    """Record a result for each check and build. One that could not run before is tried again."""
    recorded = directory.read().records
    done = {
        (r.name, r.build) for r in recorded if isinstance(r, CheckResult) and r.passed is not None
    }
    baseline, *others = map(Subject, lab.plans, lab.builds)
    bench = Bench(
        lab.study, baseline, lab.client, lab.workspace, lab.snapshots, lab.stage, lab.progress.say
    )
    try:
        # Build by build, so that the shared work tree seldom has to change.
        for subject in [each for each in others if not each.build.spec.reference] or [baseline]:
            for name, spec in lab.study.checks.items():
                if (name, subject.name) not in done:
                    lab.progress.status(f"check {name} of {subject.name}")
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
