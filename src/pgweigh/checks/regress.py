"""`regress`: the core regression suite on the assert-enabled twin."""

from __future__ import annotations

from pgweigh.checks.bench import Bench, Subject
from pgweigh.checks.memory import remembered
from pgweigh.checks.suite import SuiteRun, read_schedule, run_suite
from pgweigh.checks.verdict import Verdict, listed
from pgweigh.study import RegressCheck


def check(bench: Bench, spec: RegressCheck, subject: Subject) -> Verdict:
    with bench.blaming(subject, lambda baseline: whole_suite(bench, baseline)):
        after = whole_suite(bench, subject)
    # The baseline only has to be asked about failures.
    before = whole_suite(bench, bench.baseline) if after.failures else after
    return judge(after, None if subject is bench.baseline else before, bench.baseline.name)


def whole_suite(bench: Bench, subject: Subject) -> SuiteRun:
    settings = bench.own_settings(subject)

    def observe() -> SuiteRun:
        tree = bench.tree(subject)
        return run_suite(bench, tree, settings, read_schedule(tree))

    return remembered(SuiteRun, ("regress", subject.twin_key, settings), observe)


def judge(after: SuiteRun, before: SuiteRun | None, baseline: str) -> Verdict:
    score = f"{after.total - len(after.failures)} of {after.total}"
    failed = list(after.failures)
    if not failed:
        return Verdict(True, score)
    if before and before.crash:
        return Verdict(None, f"the server of {baseline} crashes in the suite", before.log([]))
    if after.crash:
        return Verdict(False, f"{score}; the server crashed", after.log(failed))
    old = [test for test in failed if before and before.symptom(test) == after.symptom(test)]
    new = [test for test in failed if test not in old]
    parts = [score]
    parts += [f"failed: {listed(new)}"] if new else []
    parts += [f"as on {baseline}: {listed(old)}"] if old else []
    return Verdict(not new, "; ".join(parts), after.log(new or old))
