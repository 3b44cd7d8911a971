"""`differential`: under unusual settings, both builds go wrong in just the same ways."""

from __future__ import annotations

from fnmatch import fnmatchcase
from pathlib import Path

from pgweigh.checks.bench import Bench, Subject
from pgweigh.checks.comparing import changed_lines, difference, masked
from pgweigh.checks.memory import remembered
from pgweigh.checks.scripts import script_key, script_output
from pgweigh.checks.suite import SuiteRun, read_schedule, run_suite
from pgweigh.checks.verdict import Verdict, counted, listed
from pgweigh.errors import BadInput, RunFailed
from pgweigh.study import DifferentialCheck


def check(bench: Bench, spec: DifferentialCheck, subject: Subject) -> Verdict:
    if spec.script:
        return _check_script(bench, spec, spec.script, subject)
    return _check_suite(bench, spec, subject)


def _check_script(bench: Bench, spec: DifferentialCheck, script: Path, subject: Subject) -> Verdict:
    def observe(each: Subject) -> str:
        settings = bench.script_settings(each) | spec.settings

        def run() -> str:
            with bench.server(each.build, settings) as server:
                return script_output(bench, server, script, "--echo-all")

        return remembered(str, ("differential", each.key, settings, script_key(script)), run)

    before, after = bench.both(subject, observe)
    baseline = bench.baseline.name
    if diff := difference(before, after, baseline, subject.name):
        lines = counted(len(changed_lines(diff)), "line")
        return Verdict(False, f"{script.name}: differs from {baseline} in {lines}", diff)
    errors = after.count(": ERROR:  ")
    with_errors = f", with {counted(errors, 'error')}" if errors else ""
    return Verdict(True, f"{script.name}: same output as {baseline}{with_errors}", after)


def _check_suite(bench: Bench, spec: DifferentialCheck, subject: Subject) -> Verdict:
    def observe(each: Subject) -> SuiteRun:
        settings = bench.own_settings(each) | spec.settings

        def run() -> SuiteRun:
            tree = bench.tree(each)
            one_at_a_time = [
                [test]
                for group in read_schedule(tree)
                for test in group
                if not any(fnmatchcase(test, pattern) for pattern in spec.excepted)
            ]
            if not one_at_a_time:
                raise BadInput('"except" leaves no test')
            found = run_suite(bench, tree, settings, one_at_a_time)
            if found.crash:
                first = next((t for t, diff in found.failures.items() if "connection" in diff), "")
                where = f" in {first}" if first else ""
                raise RunFailed(f'the server of build "{each.name}" crashed{where}', found.crash)
            return found

        return remembered(SuiteRun, ("differential", each.twin_key, settings, spec.excepted), run)

    return judge(*bench.both(subject, observe), bench.baseline.name, subject.name)


def judge(before: SuiteRun, after: SuiteRun, baseline: str, name: str) -> Verdict:
    tests = counted(after.total, "test")
    differing = [
        test
        for test in before.failures | after.failures
        if before.symptom(test) != after.symptom(test)
    ]
    if differing:
        log = "".join(
            f"=== {test} on {build}\n" + masked(run.failures.get(test, "did not fail\n"))
            for test in differing
            for build, run in ((baseline, before), (name, after))
        )
        return Verdict(False, f"{tests}; unlike {baseline}: {listed(differing)}", log)
    if not after.failures:
        return Verdict(True, f"{tests}, no failures on either build")
    same = f"{counted(len(after.failures), 'failure')} with the same diffs as {baseline}"
    return Verdict(True, f"{tests}, {same}", after.log(list(after.failures)))
