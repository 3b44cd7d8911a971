"""Idle and busy sessions beside the measured one, on real servers."""

import psutil
import pytest
from support import all_notes

import pgweigh

COUNT = (
    "select count(*) from pg_stat_activity"
    " where backend_type = 'client backend' and application_name = 'pgweigh idle'"
)
KINDS = {
    "sql": "script = 'step.sql'",
    "pgbench": "kind = 'pgbench'\nscript = 'step.sql'\nduration = 0.1\nwarmup = 0.05",
    "command": "kind = 'command'\nrun = 'psql -f step.sql'",
}


@pytest.fixture
def beside(weigh, tmp_path):
    def run(background, keys, *, step="select 1;", busy="", rest="", **options):
        (tmp_path / "step.sql").write_text(step)
        (tmp_path / "busy.sql").write_text(busy)
        (tmp_path / "setup.sql").write_text("create table t (pid int);")
        text = f"[workloads.w]\nsetup = 'setup.sql'\nbackground = [{background}]\n{keys}\n{rest}"
        return weigh(text, ["18"], name="study.toml", **options)

    return run


@pytest.mark.parametrize("kind", KINDS)
def test_idle_sessions_are_there_for_every_kind_and_gone_afterwards(beside, kind):
    before = set(psutil.Process().children(recursive=True))
    run = beside(
        "{clients = 20}",
        KINDS[kind] + "\nmetrics = ['time', 'idle']",
        rest=f'[metrics.idle]\nsql = "{COUNT}"',
    )
    assert {result.metric: result.value for result in run.results}["idle"] == 20
    assert set(psutil.Process().children(recursive=True)) <= before


@pytest.mark.slow
def test_hundreds_come_back_after_a_cold_restart(beside, tmp_path):
    run = beside(
        "{clients = 200}, {script = 'busy.sql'}",
        KINDS["sql"] + "\ncold = true\nrepeat = 2",
        step=f"{COUNT} \\g |cat >>log",
        busy="select pg_sleep(0.01);",
        settings={"max_connections": "220"},
    )
    assert (tmp_path / "log").read_text().split()[-2:] == ["200", "200"]
    assert "background" not in all_notes(run)


def test_busy_sessions_loop_while_the_step_runs(beside):
    wait = """do $$ begin
        while pg_postmaster_start_time() > clock_timestamp() - interval '60s'
          and exists (select from pg_stat_activity where application_name = 'pgweigh idle')
          and (select count(*) < 2 from (select from t group by pid having count(*) > 5) looped)
        loop perform pg_sleep(0.01); end loop; end $$;"""
    run = beside(
        "{script = 'busy.sql', clients = 2}, {clients = 1}",
        KINDS["sql"] + "\nmetrics = ['looped']\nrepeat = 1",
        step=wait,
        busy="insert into t values (pg_backend_pid());",
        rest="[metrics.looped]\n"
        "sql = 'select count(*) from (select from t group by pid having count(*) > 5) looped'",
    )
    assert [(result.value, result.schedule) for result in run.results] == [(2, "solo")]


def test_a_busy_session_that_fails_or_ends_is_noted(beside):
    run = beside(
        "{script = 'busy.sql'}",
        KINDS["sql"],
        step="select pg_sleep(0.5);",
        busy="\\set ON_ERROR_STOP on\nselect 1 / 0;",
    )
    assert "busy.sql failed: ERROR: division by zero" in all_notes(run)
    assert "ended early" in all_notes(run)
    assert run.results[0].voided


@pytest.mark.parametrize(
    "background",
    ["{clients = 9}", pytest.param("{script = 'busy.sql', clients = 9}", marks=pytest.mark.slow)],
)
def test_too_many_sessions_is_an_error_that_names_the_setting(beside, background):
    run = beside(
        background, KINDS["sql"], busy="select pg_sleep(1);", settings={"max_connections": "6"}
    )
    (error,) = run.errors
    assert "too many clients" in error.detail
    assert "max_connections" in error.hint


LISTENERS = """
[workloads.w]
script = "w.sql"
metrics = ["idle"]
background = [{script = "once.sql", clients = 5, loop = false}]
[metrics.idle]
sql = "select count(*) from pg_stat_activity where wait_event = 'ClientRead' and query ~ '^listen'"
"""


@pytest.mark.parametrize("script", ["listen news;", "\\set name other\nlisten :name;"])
def test_sessions_that_ran_their_script_once_stay_and_keep_reading(weigh, tmp_path, script):
    (tmp_path / "once.sql").write_text(script)
    flood = "select count(pg_notify('news', repeat('x', 7000) || g)) from generate_series(1, 200) g"
    (tmp_path / "w.sql").write_text(
        f"-- pgweigh: step s\n{flood}; select pg_sleep(2);\n-- pgweigh: end"
    )
    assert weigh(LISTENERS, ["18"], name="s.toml").results[0].value == 5


def test_a_script_that_runs_once_may_not_fail(weigh, tmp_path):
    (tmp_path / "once.sql").write_text("listen news;\nselect 1 / 0;")
    (tmp_path / "w.sql").write_text("select 1;")
    with pytest.raises(pgweigh.RunFailed, match=r"once\.sql:2: a background script failed"):
        weigh(LISTENERS, ["18"], name="s.toml")
