"""`mutants`: each small patch on top of the build must make the regression suite fail."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path, PurePath

from pgweigh.builds import CompileFailed
from pgweigh.checks.bench import Bench, Subject
from pgweigh.checks.memory import contents, remembered
from pgweigh.checks.regress import whole_suite
from pgweigh.checks.suite import REGRESS, Schedule, read_schedule, run_suite
from pgweigh.checks.verdict import Verdict, listed
from pgweigh.errors import BadInput, RunFailed
from pgweigh.study import MutantsCheck

_HANGS_AFTER_SECONDS = 1800


@dataclass(frozen=True)
class _Fate:
    killed: bool
    story: str


def check(bench: Bench, spec: MutantsCheck, subject: Subject) -> Verdict:
    unmutated = whole_suite(bench, subject)
    if failed := list(unmutated.failures):
        detail = f"the tests fail without any mutant: {listed(failed)}"
        return Verdict(None, detail, unmutated.log(failed))
    shortcut = _shortcut(bench, subject)
    killed = 0
    problems: dict[str, list[str]] = {"survived": [], "did not compile": [], "did not apply": []}
    log = []
    for patch in spec.patches:
        try:
            fate = _fate(bench, subject, patch, shortcut)
        except CompileFailed as error:
            problem, story = "did not compile", str(error)
        except BadInput as error:
            problem, story = "did not apply", str(error)
        else:
            problem, story = "" if fate.killed else "survived", fate.story
        if problem:
            problems[problem].append(patch.stem)
        else:
            killed += 1
        log.append(f"=== {patch.name}: {problem or 'killed'}\n{story}\n")
    parts = [f"{killed} of {len(spec.patches)} killed"]
    parts += [f"{problem}: {listed(names)}" for problem, names in problems.items() if names]
    return Verdict(killed == len(spec.patches), "; ".join(parts), "".join(log))


def _shortcut(bench: Bench, subject: Subject) -> list[list[str]]:
    """The tests that the patch touches, if they pass on their own. They kill most mutants."""
    paths = map(PurePath, subject.plan.touched_files)
    touched = sorted({path.stem for path in paths if path.parent == PurePath(REGRESS, "sql")})
    if not touched:
        return []
    settings = bench.own_settings(subject)

    def observe() -> list[list[str]]:
        tree = bench.tree(subject)
        scheduled = [test for group in read_schedule(tree) for test in group]
        schedule = [[test] for test in scheduled if test in (*touched, "test_setup")]
        if not schedule or run_suite(bench, tree, settings, schedule).failures:
            return []
        return schedule

    key = ("mutants' shortcut", subject.twin_key, settings, touched)
    return remembered(list[list[str]], key, observe)


def _fate(bench: Bench, subject: Subject, patch: Path, shortcut: Schedule) -> _Fate:
    settings = bench.own_settings(subject)

    def observe() -> _Fate:
        tree = bench.tree(subject, patch)
        try:
            bench.snapshots.initial(tree.build)
        except RunFailed as error:
            return _Fate(True, str(error))
        for schedule in filter(None, (shortcut, read_schedule(tree))):
            run = run_suite(
                bench, tree, settings, schedule, stop_at_failure=True, seconds=_HANGS_AFTER_SECONDS
            )
            if run.failures:
                return _Fate(True, run.log(list(run.failures)))
        return _Fate(False, f"All {run.total} tests passed.")

    return remembered(_Fate, ("mutant", subject.twin_key, settings, contents([patch])), observe)
