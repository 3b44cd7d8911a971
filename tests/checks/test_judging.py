"""The parts of the checks that need no server."""

import pytest

from pgweigh.checks import differential, regress, world
from pgweigh.checks.catalog import inspect_checks, twins_suffice
from pgweigh.checks.comparing import difference, masked
from pgweigh.checks.diagnostics import Diagnostic, added
from pgweigh.checks.headers import affected_headers
from pgweigh.checks.indent import new_hunks
from pgweigh.checks.meson_tests import Outcome
from pgweigh.checks.suite import SuiteRun, parse_status, split_diffs
from pgweigh.checks.upgrade import Upgraded, find_problems
from pgweigh.study import QueryCheck, checks_study


def diff(line, at=1):
    return f"--- expected/t.out\n+++ results/t.out\n@@ -{at},1 +{at},2 @@\n same\n+{line}\n"


def test_oids_are_masked_and_results_are_not():
    said = 'using index "pg_toast_{0}_index"; no relation with OID {0}; base/5/{0}'
    assert masked(said.format(16385)) == masked(said.format(27001))
    assert masked(" count\n 16385") != masked(" count\n 27001")


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("ok 1         - test_setup                                303 ms", ("test_setup", True)),
        (
            "not ok 12    + collate.icu.utf8                           41 ms",
            ("collate.icu.utf8", False),
        ),
        ("test tablespace                   ... ok          210 ms", ("tablespace", True)),
        (
            "     name                         ... FAILED (test process exited with 2)",
            ("name", False),
        ),
        ("# parallel group (2 tests):  ok name", None),
    ],
)
def test_the_status_lines_of_old_and_new_drivers_are_read(line, status):
    assert parse_status(line) == status


def test_the_diffs_of_a_suite_are_split_by_test_without_their_paths_and_dates():
    head = "diff -U3 /x/expected/{0}_1.out /y/results/{0}.out\n--- /x/expected/{0}_1.out\t2020\n"
    head += "+++ /y/results/{0}.out\t2021\n"
    body = "@@ -1 +1 @@\n--- a comment\n+b\n"
    assert split_diffs(head.format("one") + body + head.format("a.b") + body) == {
        name: f"--- expected/{name}.out\n+++ results/{name}.out\n{body}" for name in ("one", "a.b")
    }


def test_a_test_that_fails_in_a_new_way_is_blamed_although_the_baseline_fails_it_too():
    before = SuiteRun(9, {"moved": diff("x"), "worse": diff("x")})
    after = SuiteRun(9, {"moved": diff("x", at=40), "worse": diff("y")})
    verdict = regress.judge(after, before, "base")
    assert (verdict.passed, verdict.detail) == (False, "7 of 9; failed: worse; as on base: moved")


def test_a_baseline_that_crashes_excuses_nothing():
    crashed = SuiteRun(9, {"t": diff("connection lost")}, crash="signal 11")
    assert regress.judge(crashed, crashed, "base").passed is None
    assert regress.judge(crashed, SuiteRun(9, {}), "base").passed is False


def test_differential_ignores_oids_but_not_a_failure_that_goes_away():
    before, after = (SuiteRun(2, {"t": diff(f"pg_toast_{oid}")}) for oid in (16400, 16410))
    assert differential.judge(before, after, "a", "b").passed
    assert differential.judge(before, SuiteRun(2, {}), "a", "b").passed is False


def test_world_blames_a_further_failure_in_a_test_that_the_baseline_fails_too():
    before = {"s/t": Outcome("failed", ("one",))}
    others = {"s/ok": Outcome("passed"), "s/ssl": Outcome("skipped")}
    same = world.judge(others | before, before, "base")
    assert (same.passed, same.detail) == (True, "1 of 2; 1 skipped; as on base: s/t")
    worse = others | {"s/t": Outcome("failed", ("one", "two"))}
    assert world.judge(worse, before, "base").passed is False


def test_world_has_not_run_if_no_test_could_pass():
    failing = {"s/t": Outcome("failed", ("one",))}
    assert world.judge({"s/ssl": Outcome("skipped")}, {}, "base").passed is None
    assert world.judge(failing, failing, "base").passed is None


def test_of_two_equal_warnings_the_one_on_a_new_line_is_the_new_one():
    def warning(line, code):
        return Diagnostic("a.c", line, "warning: shadows", f"\n  {line} | {code}")

    new = warning(5, "int fresh;")
    assert added([warning(7, "int old;")], [new, warning(9, "int old;")]) == [new]


def test_a_header_is_affected_through_any_chain_of_includes():
    includes = {
        "src/a.h": ["catalog/made_d.h"],
        "src/b.h": ["a.h"],
        "src/other.h": ["stdio.h"],
        "src/include/c.h": ["port.h"],
    }
    assert affected_headers(includes, ["(generated)/made_d.h"]) == ["src/a.h", "src/b.h"]
    assert affected_headers(includes, ["src/port.h"]) == sorted(includes)


def test_a_second_copy_of_a_line_that_the_baseline_has_wrong_is_blamed():
    def corrections(*wrong):
        text = "".join(f"{line}\n" + "fine\n" * 9 for line in wrong)
        return difference(text, text.replace("=", " = "), "a", "b")

    assert not new_hunks(corrections("a=1"), corrections("other", "a=1"))
    assert new_hunks(corrections("a=1"), corrections("a=1", "a=1")).count("@@ -") == 1


def test_an_index_that_is_corrupt_on_the_baseline_too_is_not_blamed():
    corrupt = Upgraded("schema", 9, {"postgres.old": "ERROR"})
    assert not find_problems(corrupt, corrupt, "a", "b")
    assert list(find_problems(None, corrupt, "a", "a")) == ["amcheck faults old"]


def test_the_default_checks_need_no_optimized_build_but_a_query_does():
    study = checks_study(["18", "18"])
    assert twins_suffice(study)
    checks = {**study.checks, "query": QueryCheck(sql="SELECT 1")}
    assert not twins_suffice(study.model_copy(update={"checks": checks}))


def test_missing_tools_are_named_before_anything_is_built(monkeypatch, tmp_path):
    study = checks_study(["18", "18"], checks=["headers", "world"])
    monkeypatch.setenv("PATH", str(tmp_path))
    assert inspect_checks(study) == [
        'check "headers" needs g++, which is not installed',
        'check "world" needs Perl\'s module IPC::Run, which is not installed',
    ]
