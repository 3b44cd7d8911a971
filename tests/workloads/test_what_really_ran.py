"""Failed or different work, and a server in another state than was meant, do not go unsaid."""

import os

import pytest
from support import all_notes, executions, steps

from pgweigh import BadInput, api
from pgweigh.workloads.pgbench.session import bottleneck

LOADED = "create table t as select generate_series(1, 20000) a;\n"


def test_an_error_is_not_taken_for_that_of_a_harmless_drop(weigh):
    run = weigh(
        "-- pgweigh: step s repeat=2\ndrop function helper();\n"
        "do $$ begin perform any_value(1); end $$;\n-- pgweigh: end",
        ["15", "16"],
    )
    (result,) = run.results
    assert (result.baseline_value, result.value > 0, run.exit_status()) == (None, True, 3)
    assert "test.sql:3" in str(run.errors[0])


@pytest.mark.parametrize("statement", ["insert into t values (1);", "drop table t;"])
def test_a_step_that_fails_only_when_repeated_fails_the_run(weigh, statement):
    run = weigh(
        f"create table t (a int primary key);\n-- pgweigh: step s repeat=2\n{statement}\n"
        "-- pgweigh: end",
        ["18"],
    )
    assert (run.results[0].value, run.exit_status()) == (None, 3)


def test_a_timed_drop_that_finds_nothing_is_no_row(weigh):
    run = weigh("\\timing\ndrop table gone;\nselect 1;", ["18"])
    assert (steps(run), run.exit_status()) == (["select 1"], 0)


@pytest.mark.parametrize(
    "script",
    [
        "create table t (a int) with (autovacuum_enabled = off);\n"
        "create index i on t using brin (a) with (pages_per_range = 1);\n"
        "insert into t select generate_series(1, 2000);\nselect brin_summarize_new_values('i');",
        "do $$ begin if current_setting('my.done', true) is null then\n"
        "perform set_config('my.done', 'y', false), sum(g) from generate_series(1, 2000000) g;\n"
        "end if; end $$;",
    ],
)
def test_work_that_only_a_first_execution_does_is_not_repeated(weigh, script):
    run = weigh(script, ["18"])
    assert executions(run) == {1}
    assert "only the first is timed" in all_notes(run)


def test_a_first_read_that_sets_hint_bits_and_prunes_is_still_repeated(weigh):
    run = weigh(LOADED + "update t set a = 0;\ncheckpoint;\nselect count(*) from t;", ["18"])
    assert "first one" not in all_notes(run)


def test_a_costly_commit_is_a_row(weigh):
    run = weigh(
        "create table t (a int);\ncreate function f() returns trigger language plpgsql as\n"
        "$$ begin perform pg_sleep(current_setting('my.s')::float); return null; end $$;\n"
        "create constraint trigger c after insert on t initially deferred for each row\n"
        "execute function f();\n\\timing on\nbegin;\ninsert into t values (1);\ncommit;",
        ["18,my.s=0", "18,my.s=0.4"],
    )
    assert steps(run) == ["insert into t values (1)", "commit"]
    assert run.results[1].value >= 0.4


def test_a_slow_statement_that_a_rule_passes_over_is_named(weigh):
    slow = "create table t as select 1 from pg_sleep(0.6);\n"
    assert "(test.sql:1) took much" in all_notes(weigh(f"{slow}table t;", ["18"]))
    assert "took much" not in all_notes(weigh(f"{slow}\\timing\ntable t;", ["18"]))


def test_a_query_that_is_taken_for_set_up_is_named(weigh):
    run = weigh("select count(*) from pg_am;\nanalyze pg_am;\ntable pg_am;", ["18"])
    assert 'not measured: "select count(*) from pg_am" (test.sql:1)' in all_notes(run)


@pytest.mark.parametrize(
    ("script", "warning"),
    [
        (
            "alter system set shared_buffers = '64MB';\nselect pg_reload_conf();",
            "-c shared_buffers=64MB",
        ),
        ("alter system set work_mem = '9MB';", "takes pg_reload_conf()"),
        ("alter database postgres set work_mem = '9MB';", "-c work_mem=9MB"),
        ("alter system set work_mem = '9MB';\nselect pg_reload_conf();", None),
        ("alter database postgres set work_mem = '9MB';\n\\c", None),
        ("alter system set shared_buffers = '64MB';\n-- pgweigh: snapshot", None),
    ],
)
def test_a_stored_setting_that_is_not_in_effect_gets_a_warning(weigh, script, warning):
    notes = all_notes(weigh(f"{script}\nselect 1;", ["18"]))
    assert warning in notes if warning else "effect" not in notes


def test_only_the_queried_tables_that_lack_statistics_get_a_warning(weigh):
    run = weigh(
        LOADED + 'create table "U" as table t;\ncreate table v as table t;\nvacuum analyze v;\n'
        'select count(*) from t x;\ndo $$ begin perform 1 from "U"; end $$;\ntable v limit 1;',
        ["18,autovacuum=off"],
    )
    first, second, third = (" ".join(result.notes) for result in run.results)
    assert '"t" was never vacuumed or analyzed' in first
    assert '"U" was never' in second
    assert "never" not in third


def test_pgbench_on_a_table_without_statistics_gets_a_warning(weigh, tmp_path):
    (tmp_path / "setup.sql").write_text(LOADED)
    (tmp_path / "q.sql").write_text("select * from t limit 1;")
    study = '[workloads.w]\nkind = "pgbench"\nsetup = "setup.sql"\nscript = "q.sql"\n'
    assert "add VACUUM ANALYZE" in all_notes(weigh(study, ["18"], name="study.toml"))


@pytest.mark.skipif(not os.path.ismount("/dev/shm"), reason="needs a tmpfs")
def test_cold_on_a_tmpfs_gets_a_warning(weigh, tmp_path, monkeypatch):
    monkeypatch.setenv("PGWEIGH_SCRATCH", "/dev/shm")
    (tmp_path / "q.sql").write_text("select 1;")
    run = weigh('[workloads.w]\nscript = "q.sql"\ncold = true\n', ["18"], name="study.toml")
    assert "on a tmpfs" in " ".join(run.analysis.warnings + run.results[0].warnings)


@pytest.mark.parametrize(
    ("sql", "builds", "how"),
    [
        ("select 1;", ["16,jit=off", "16,jit=on"], "compiled"),
        ("set jit_above_cost = 0; select 1;", ["16", "17"], "compiled"),
        ("set jit_above_cost = 0; select 1;", ["16,jit=off", "17,jit=off"], "prebuilt"),
        ("set jit = off; -- not jit = on\nselect 1;", ["16", "17"], "prebuilt"),
    ],
)
def test_releases_are_compiled_where_jit_is_turned_on(sql, builds, how):
    assert api.dry_run(None, sql=sql, builds=builds).count(f", {how}") == 2


def test_jit_settings_on_an_installation_without_jit_are_refused(weigh, server):
    builds = [f"{state}={server.build.prefix},jit={state}" for state in ("off", "on")]
    with pytest.raises(BadInput, match='build "on" has no JIT'):
        weigh("select 1;", builds)


@pytest.mark.parametrize(
    ("busy", "threads", "clients", "warned"),
    [(0.95, 1, 16, True), (0.95, 4, 16, False), (0.4, 1, 16, False), (0.9, 1, 1, False)],
)
def test_pgbench_is_the_bottleneck_when_its_threads_are_saturated(busy, threads, clients, warned):
    assert bool(bottleneck(busy, threads, clients)) == warned
