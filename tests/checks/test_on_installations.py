"""The checks that need no source. A setting plays the part of the patch."""

import contextlib
import re

import pytest
from planted import write_patch
from support import all_notes

from pgweigh import api
from pgweigh.checks import memory
from pgweigh.errors import BadInput

GOOD_AND_BAD = ("base=18", "good=18,work_mem=5MB", "bad=18,my.bug=on")
BUG = "current_setting('my.bug', true) IS NOT NULL"

SPEC = f"""
setup {{ CREATE TABLE t (n int); INSERT INTO t VALUES (0); }}
teardown {{ DROP TABLE t; }}
session one
step write {{ UPDATE t SET n = CASE WHEN {BUG} THEN 7 ELSE 1 END; }}
session two
step read {{ SELECT n FROM t; }}
"""


@pytest.fixture(autouse=True)
def results_of_its_own(tmp_path, monkeypatch):
    """Else a test would read what an earlier run left in the cache, and run nothing."""
    folder = tmp_path / "remembered"
    folder.mkdir()

    class Entry:
        def use_as_folder(self, _):
            return contextlib.nullcontext(folder)

    monkeypatch.setattr(memory, "_ENTRY", Entry())
    return folder


def outcomes(run):
    return {(c.name, c.build): (c.passed, c.detail) for c in run.checks}


def test_each_check_passes_a_harmless_build_and_fails_one_that_changes_a_result(check, log_of):
    run = check(
        """
        [workloads.w]
        script = "work.sql"
        [checks]
        query.sql = "SELECT * FROM t"
        isolation.specs = ["race.spec"]
        repeat = {script = "flaky.sql", background = "noise.sql", times = 4}
        differential = {script = "odd.sql", settings = {ignore_system_indexes = "on"}}
        """,
        GOOD_AND_BAD,
        work_sql=f"CREATE TABLE t AS SELECT CASE WHEN {BUG} THEN '' END AS s;\nTABLE t;",
        race_spec=SPEC,
        noise_sql="CREATE SEQUENCE IF NOT EXISTS turns; SELECT pg_sleep(0.01);",
        flaky_sql=f"SELECT nextval('turns') % 4 = 0 AND {BUG};",
        odd_sql=f"\\timing\nSHOW ignore_system_indexes;\nSELECT 1/0;\nSELECT {BUG};",
    )
    assert outcomes(run) == {
        ("query", "good"): (True, "1 row, same as base"),
        ("query", "bad"): (False, "rows differ from those on base after w"),
        ("isolation", "good"): (True, "2 permutations, same output as base"),
        ("isolation", "bad"): (False, "1 of 2 permutations differ: race.spec"),
        ("repeat", "good"): (True, 'base: "f" 4 of 4; good: "f" 4 of 4'),
        ("repeat", "bad"): (False, 'base: "f" 4 of 4; bad: "f" 3 of 4, "t" 1 of 4'),
        ("differential", "good"): (True, "odd.sql: same output as base, with 1 error"),
        ("differential", "bad"): (False, "odd.sql: differs from base in 2 lines"),
    }
    logs = {(c.name, c.build): log_of(run, c) for c in run.checks if c.log}
    assert "-\\N\n+\n" in logs["query", "bad"]  # NULL is not empty text
    assert "-1\n+7\n" in logs["isolation", "bad"]
    assert "0 of 4 on base, 1 of 4 on bad\nt\n" in logs["repeat", "bad"]
    assert "- f\n+ t\n" in logs["differential", "bad"]
    assert "\n on\n" in logs["differential", "good"]
    assert run.exit_status() == 1
    assert not run.results
    assert all(c.log in all_notes(run) for c in run.checks if not c.passed)


def test_an_upgrade_of_the_studys_schema_is_compared_with_the_baselines(check, log_of):
    run = check(
        """
        [sweep]
        n = [2, 3]
        [workloads.w]
        setup = "schema.sql"
        script = "work.sql"
        [checks]
        upgrade.from = ["17"]
        """,
        GOOD_AND_BAD[::2],
        work_sql="SELECT 1;",
        schema_sql="SELECT format('CREATE TABLE t%s (id int PRIMARY KEY)', i)\n"
        "FROM generate_series(1, :n) i \\gexec\n",
    )
    (result,) = run.checks
    assert result.passed
    assert re.fullmatch(
        r"from 17: 2 tables as on base, (1\d\d) of \1 catalog indexes clean", result.detail
    )


@pytest.mark.slow
def test_a_query_can_follow_every_kind_of_workload(check):
    run = check(
        """
        [workloads.bench]
        kind = "pgbench"
        setup = "table.sql"
        script = "insert.sql"
        transactions = 5
        [workloads.replay]
        kind = "recovery"
        setup = "table.sql"
        load = "insert.sql"
        [workloads.restore]
        kind = "restore"
        setup = "table.sql"
        [workloads.upgrade]
        kind = "upgrade"
        from = "18"
        setup = "table.sql"
        [workloads.command]
        kind = "command"
        setup = "table.sql"
        run = ["psql", "-f", "insert.sql"]
        [workloads.other]
        script = "one.sql"
        [checks]
        query.sql = "SELECT DISTINCT bug FROM t"
        """,
        GOOD_AND_BAD,
        table_sql="CREATE TABLE t AS SELECT false AS bug;",
        insert_sql=f"INSERT INTO t SELECT {BUG};",
        one_sql="SELECT 1;",
    )
    assert outcomes(run) == {
        ("query", "good"): (True, "5 rows, same as base, at 5 of 6 points"),
        ("query", "bad"): (False, "rows differ from those on base after bench, replay, command"),
    }


def test_checks_that_cannot_run_say_why_and_are_not_remembered(check, results_of_its_own, server):
    run = check(
        """
        [checks]
        regress = true
        query.sql = "TABLE missing"
        isolation.specs = ["bad.spec"]
        upgrade.from = ["18"]
        repeat = {script = "one.sql", background = "broken.sql"}
        """,
        ("old=17", f"installed={server.build.prefix}"),
        bad_spec="this is no spec",
        one_sql="SELECT 1;",
        broken_sql="TABLE missing;",
    )
    reasons = {c.name: c.detail for c in run.checks if c.passed is None}
    assert "has no source" in reasons["regress"]
    assert 'relation "missing" does not exist' in reasons["query"]
    assert 'bad.spec stopped on build "old": syntax error' in reasons["isolation"]
    assert "cannot go back from 18 to old" in reasons["upgrade"]
    assert "broken.sql:1: the background script failed" in reasons["repeat"]
    assert "passed" not in run.report()
    assert not list(results_of_its_own.iterdir())


def test_a_crash_of_the_patched_server_alone_fails_the_check(check, log_of):
    run = check(
        '[checks]\ndifferential.script = "crash.sql"',
        GOOD_AND_BAD[::2],
        crash_sql="SELECT format('COPY (SELECT) TO PROGRAM ''kill -KILL %s''', pg_backend_pid())\n"
        f"WHERE {BUG} \\gexec",
    )
    (result,) = run.checks
    assert (result.passed, result.detail) == (False, 'the server of build "bad" crashed')
    assert "terminated by signal 9" in log_of(run, result)


def test_a_build_is_observed_once_until_an_input_changes(check, tmp_path):
    study = '[checks]\ndifferential.script = "main.sql"'
    count = tmp_path / "count"
    files = {"main_sql": "\\! echo >> count\n\\ir part.sql\n", "part_sql": "SELECT 1;"}
    check(study, ("a=18", "b=18,work_mem=5MB"), **files)
    assert len(count.read_text()) == 2
    check(study, ("a=18", "c=18,work_mem=6MB"))
    assert len(count.read_text()) == 3
    check(study, ("a=18", "c=18,work_mem=6MB"), part_sql="SELECT 2;")
    assert len(count.read_text()) == 5


def test_checks_follow_all_measuring_and_resume_runs_only_those_missing(weigh, tmp_path):
    (tmp_path / "one.sql").write_text("SELECT 1;")
    run = weigh(
        '[workloads.w]\nscript = "one.sql"\n'
        '[checks]\nquery.sql = "SELECT 1"\nrepeat = {script = "one.sql", times = 2}',
        name="study.toml",
    )
    kinds = [type(record).__name__ for record in run.data.records]
    assert kinds[-3:] == ["Ending", "CheckResult", "CheckResult"]
    records = run.directory / "records.jsonl"
    records.write_text("".join(records.read_text().splitlines(keepends=True)[:-1]))
    assert api.resume(run.directory).data.records[-3:] == (
        *run.data.records[-3:-1],
        run.checks[1],
    )


def test_a_bad_script_is_refused_before_anything_is_built(check):
    with pytest.raises(BadInput) as refusal:
        check('[checks]\nrepeat.script = "open.sql"', ("99", "98"), open_sql="SELECT 'open;")
    assert "open.sql" in refusal.value.where


def test_a_check_that_would_compile_none_of_the_patch_has_not_run(check, tmp_path):
    file = "src/backend/utils/adt/int.c"
    write_patch(tmp_path / "p.patch", lambda text: f"{text}#ifdef WIN32\n#error\n#endif\n", file)
    builds = "".join(f'[builds.{name}]\nsource = "18"\ncflags = "-O0"\n' for name in "ab")
    study = f'{builds}patches = ["p.patch"]\n[checks]\nrepeat.script = "q.sql"\n'
    (result,) = check(study, (), q_sql="select 1;").checks
    assert (result.passed, result.detail) == (
        None,
        "none of the patch's code is compiled here: int.c",
    )
