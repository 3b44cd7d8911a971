"""`world`: every test suite, or those named, on the assert-enabled twin."""

from __future__ import annotations

import difflib
import shutil
from collections.abc import Sequence

from pgweigh import process
from pgweigh.checks.bench import Bench, Subject
from pgweigh.checks.memory import each_remembered, remembered
from pgweigh.checks.meson_tests import MesonTests, Outcome, list_tests
from pgweigh.checks.verdict import Verdict, listed
from pgweigh.errors import BadInput
from pgweigh.study import WorldCheck


def has_tap_modules() -> bool:
    argv = ["perl", "-MIPC::Run", "-MTest::More", "-e", ""]
    return bool(shutil.which("perl")) and process.run(argv, check=False).status == 0


def check(bench: Bench, spec: WorldCheck, subject: Subject) -> Verdict:
    tests = select(_names(bench, subject), spec.suites)
    with bench.blaming(subject, lambda baseline: _run(bench, baseline, tests[-1:])):
        after = _run(bench, subject, tests)
    failed = [test for test in tests if after[test].status == "failed"]
    before = {}
    if failed and subject is not bench.baseline:  # the baseline only has to be asked about failures
        known = _names(bench, bench.baseline)
        before = _run(bench, bench.baseline, [test for test in failed if test in known])
    return judge(after, before, bench.baseline.name)


def select(tests: Sequence[str], suites: Sequence[str]) -> list[str]:
    """A test is named SUITE/TEST, and either name selects it."""
    known = {*tests, *(test.partition("/")[0] for test in tests)}
    for suite in suites:
        if suite not in known:
            nearest = difflib.get_close_matches(suite, known, n=1)
            guess = f' (did you mean "{nearest[0]}"?)' if nearest else ""
            raise BadInput(f'there is no suite "{suite}"{guess}')
    return [t for t in tests if not suites or t in suites or t.partition("/")[0] in suites]


def judge(after: dict[str, Outcome], before: dict[str, Outcome], baseline: str) -> Verdict:
    ran = {test: outcome for test, outcome in after.items() if outcome.status != "skipped"}
    if not ran:
        return Verdict(None, "every test was skipped", _log(after, list(after)))
    failed = [test for test, outcome in ran.items() if outcome.status == "failed"]
    old = [t for t in failed if t in before and ran[t].fails_like(before[t])]
    new = [test for test in failed if test not in old]
    if len(old) == len(ran):
        return Verdict(None, f"every test fails on {baseline} too", _log(after, old))
    parts = [f"{len(ran) - len(failed)} of {len(ran)}"]
    parts += [f"{len(after) - len(ran)} skipped"] if len(after) > len(ran) else []
    parts += [f"failed: {listed(new)}"] if new else []
    parts += [f"as on {baseline}: {listed(old)}"] if old else []
    return Verdict(not new, "; ".join(parts), _log(after, new or old))


def _log(outcomes: dict[str, Outcome], tests: Sequence[str]) -> str:
    return "".join(f"=== {test}\n{outcomes[test].log}\n" for test in tests)


def _names(bench: Bench, subject: Subject) -> list[str]:
    key = ("tests", subject.twin_key)
    return remembered(list[str], key, lambda: list_tests(bench.tree(subject)))


def _run(bench: Bench, subject: Subject, tests: Sequence[str]) -> dict[str, Outcome]:
    settings = bench.own_settings(subject)
    key = ("world", subject.twin_key, settings, MesonTests.extra_tests())
    with bench.directory("world") as folder:
        return each_remembered(
            Outcome,
            key,
            tests,
            lambda: MesonTests(bench.tree(subject), folder, bench.workspace, settings).run,
        )
