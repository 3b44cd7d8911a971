"""Scripts on real servers. A script appends to `log` with \\g to show what pgweigh ran."""

import math
from pathlib import Path

import pytest
from support import all_notes, executions, steps

from pgweigh import BadInput, RunFailed, process
from pgweigh.builds import open_release
from pgweigh.cluster import Group, Workspace
from pgweigh.deadline import Deadline

SCRIPTS = Path(__file__).parent.parent / "scripts"


def logged(tmp_path):
    return (tmp_path / "log").read_text().split()


@pytest.mark.parametrize(
    ("name", "rows", "note"),
    [
        ("pasted-session.sql", ["select count", "update orders"], "prompt"),
        ("quoted-reply.sql", ["explain"], "quot"),
        ("no-timing.sql", ["select sensor", "select count"], "DROP"),
        ("do-block.sql", ["do"], ""),
        ("generated-setup.sql", ["select *", "select *"], ""),
        ("timing-typo.sql", ["select sum"], "\\timing on"),
    ],
)
def test_posted_scripts_give_the_rows_that_their_authors_timed(weigh, name, rows, note):
    run = weigh((SCRIPTS / name).read_text(), ["15", "16"])
    assert len(set(steps(run))) == len(rows)
    assert all(step.startswith(row) for step, row in zip(steps(run), rows, strict=True))
    assert all(result.value > 0 and result.baseline_value > 0 for result in run.results)
    assert note in all_notes(run)
    assert "results differ" not in all_notes(run).lower()
    assert run.exit_status() == 0


def test_the_oldest_release_runs_and_the_report_names_what_ran(weigh):
    run = weigh("create table t as select 1 a;\nselect * from t;", ["10", "18"])
    builds = run.data.manifest.builds
    assert [build.version.split(".")[0] for build in builds] == ["10", "18"]
    assert len({build.sha256 for build in builds}) == 2
    assert run.results[0].ratio > 0


def test_a_step_that_writes_runs_once_in_each_round(weigh, tmp_path):
    weigh(
        "create table t (a int);\n"
        "create function f() returns void language sql as 'insert into t values (1)';\n"
        "begin;\ninsert into t values (0);\n\\timing on\nselect f();\n\\timing off\n"
        "select count(*) from t \\g |cat >>log\n\\timing on\nselect 'last';",
        rounds=2,
    )
    assert set(logged(tmp_path)) == {"2"}


def test_a_write_to_a_temporary_table_in_a_transaction_is_not_repeated(weigh):
    run = weigh(
        "begin;\ncreate temp table t (a int);\n"
        "do $$ begin insert into t values (1); assert (select count(*) from t) < 3; end $$;"
    )
    assert executions(run) == {1}


def test_marks_make_one_row_with_exactly_the_repeats_asked_for(weigh, tmp_path):
    run = weigh(
        "create table t (a int);\n-- pgweigh: step pair repeat=7\n"
        "insert into t values (1);\ninsert into t values (2);\n-- pgweigh: end\n"
        "select count(*) from t \\g |cat >>log\n-- pgweigh: step end\nselect 1;\n-- pgweigh: end\n",
        ["18"],
    )
    assert steps(run) == ["pair", "end"]
    assert logged(tmp_path)[-1] == "14"


def test_a_snapshot_runs_once_and_keeps_settings_and_variables(weigh, tmp_path):
    run = weigh(
        "\\! echo setup >>log\ncreate database other;\n\\c other\ncreate table t (a int);\n"
        "set work_mem = '77MB';\nset my.word = 'it''s';\nselect E'-n a\\'\\nb' as v \\gset\n"
        "-- pgweigh: snapshot\n"
        "select 1 / (current_setting('work_mem') = '77MB' and current_setting('my.word') = 'it''s'"
        " and :'v' = E'-n a\\'\\nb' and not exists (table t))::int;",
        ["18"],
        rounds=3,
    )
    assert run.exit_status() == 0
    assert logged(tmp_path) == ["setup"]


@pytest.mark.parametrize(
    ("opened", "measured", "runs"),
    [
        ("", "select count(*) from t;", 2),
        ("", "\\timing\ninsert into t values (1);", 4),
        ("create temp table u (a int);", "select count(*) from t;", 4),
        ("prepare p as select 1;", "execute p;", 4),
        ("begin;", "select count(*) from t;", 4),
    ],
)
def test_a_slow_set_up_is_kept_only_if_a_restart_changes_nothing(
    weigh, tmp_path, opened, measured, runs
):
    script = f"create table t (a int);\n\\! sleep 0.4; echo setup >>log\n{opened}\n{measured}"
    assert weigh(script, ["18"], rounds=3).exit_status() == 0
    assert len(logged(tmp_path)) == runs


def test_a_snapshot_that_would_lose_a_temporary_table_is_refused(weigh):
    with pytest.raises(BadInput, match="would lose a temporary object"):
        weigh("create temp table t ();\n-- pgweigh: snapshot\nselect 1;", ["18"])


def test_variables_and_settings_reach_the_script_by_rank(weigh, tmp_path):
    weigh(
        "\\set n 1\nselect :n, '${n}', current_setting('work_mem') \\g |cat >>log\n"
        "\\timing\nselect 1;",
        ["18", "18,work_mem=9MB"],
        variables={"n": [5]},
        settings={"work_mem": "7MB"},
    )
    assert set(logged(tmp_path)) == {"5|5|7MB", "5|5|9MB"}


def test_a_step_that_sleeps_is_judged_by_elapsed_time(weigh):
    run = weigh("select pg_sleep(0.2);")
    (result,) = run.results
    assert (result.schedule, result.clock) == ("alternate", "elapsed")
    assert result.value >= 0.2


@pytest.mark.parametrize(
    ("schedule", "clock"), [("duet", "cpu"), ("alternate", "elapsed"), ("solo", "elapsed")]
)
def test_each_schedule_can_be_asked_for(weigh, schedule, clock):
    run = weigh("select count(*) from generate_series(1, 30000);", schedule=schedule, rounds=2)
    (result,) = run.results
    assert (result.schedule, result.clock, result.rounds) == (schedule, clock, 2)


def test_a_failed_set_up_statement_voids_only_the_later_verdicts(weigh):
    run = weigh("\\timing on\nselect 1;\n\\timing off\nselect 1/0;\n\\timing on\nselect 2;")
    first, second = run.results
    assert not any("division by zero" in note for note in first.notes)
    assert any("division by zero" in note for note in second.notes)
    assert second.verdict == "unclear"


def test_a_step_that_fails_on_one_build_has_no_value_there(weigh):
    run = weigh("select 1;\nselect any_value(1);", ["15", "16"])
    first, second = run.results
    assert first.ratio is not None
    assert (second.baseline_value, second.ratio, second.verdict) == (None, None, "unclear")
    assert run.exit_status() == 3


def test_a_plain_dump_serves_as_the_set_up(weigh, server, tmp_path):
    environment = {**server.build.env, **server.client_environment()}
    schema = (
        "create table d as select g, E'a\\n;\\\\.' t from generate_series(1, 50) g;"
        "create function f() returns int begin atomic select 1; select 2; end"
    )
    process.run([server.build.program("psql"), "-Xc", schema], env=environment)
    process.run([server.build.program("pg_dump"), "-f", tmp_path / "dump.sql"], env=environment)
    run = weigh(
        "\\i dump.sql\n\\timing\nselect 1 / (count(*) * public.f() = 100)::int from public.d;"
    )
    assert run.exit_status() == 0
    assert run.results[0].value > 0


def test_an_existing_installation_is_a_build(weigh):
    with Workspace() as workspace, open_release("16", workspace.path, print) as release:
        run = weigh("select 1;", [str(release.prefix)])
    assert run.data.manifest.builds[0].sha256 == release.info.sha256


def test_a_cold_step_finds_nothing_in_the_buffers(weigh, tmp_path):
    (tmp_path / "q.sql").write_text(
        "create table t as select generate_series(1, 1000) a;\nselect count(*) from t;\n"
        "set my.kept = 1;\n\\timing\n"
        "explain (analyze, buffers) select *, current_setting('my.kept') from t \\g |cat >>log\n"
    )
    study = '[workloads.w]\nkind = "sql"\nscript = "q.sql"\ncold = true\nrepeat = 2\n'
    run = weigh(study, ["18"], name="study.toml")
    assert run.results[0].schedule == "solo"
    plans = (tmp_path / "log").read_text().split("Seq Scan")[1:]
    assert [plan.splitlines()[1].split()[2][:5] for plan in plans] == ["read="] * 3


def test_reset_runs_before_every_execution(weigh, tmp_path):
    (tmp_path / "setup.sql").write_text("create table t (a int primary key);")
    (tmp_path / "reset.sql").write_text("truncate t;")
    (tmp_path / "q.sql").write_text("insert into t values (1);")
    study = '[workloads.w]\nkind = "sql"\nrepeat = 3\n' + "".join(
        f'{key} = "{name}.sql"\n'
        for key, name in {"setup": "setup", "reset": "reset", "script": "q"}.items()
    )
    assert weigh(study, name="study.toml").exit_status() == 0


def test_set_up_runs_once_for_each_value_of_the_variables_that_it_uses(weigh, tmp_path):
    (tmp_path / "setup.sql").write_text("\\! echo ${size} >>log\n")
    (tmp_path / "q.sql").write_text("select :k / (:k - 2);")
    run = weigh(
        "[sweep]\nk = [1, 2]\nsize = [10, 20]\n"
        '[workloads.w]\nkind = "sql"\nsetup = "setup.sql"\nscript = "q.sql"\n',
        name="study.toml",
    )
    assert sorted(logged(tmp_path)) == ["10", "20"]
    assert [r.params for r in run.results if r.value] == [{"k": 1, "size": n} for n in (10, 20)]
    assert len(run.errors) == 2


@pytest.mark.parametrize(
    ("script", "builds", "options", "error", "words"),
    [
        ("select 1;", ["18,work_men=1MB"], {}, BadInput, 'Did you mean "work_mem"'),
        ("select 1;", ["18,work_mem=lots"], {}, BadInput, "invalid value"),
        ("set work_mem = 100;\nselect 1;", ["18,work_mem=1MB"], {}, BadInput, "hides"),
        ("select pg_sleep(0.3);", ["18", "18"], {"schedule": "duet"}, BadInput, "waits"),
        ("select pg_sleep(600);", ["18"], {"max_time": 2}, RunFailed, "--max-time"),
        ("select 1;", ["18,shared_preload_libraries=none"], {}, RunFailed, "would not start"),
        ("copy (select 1) to program 'kill -9 $PPID';", ["18"], {}, RunFailed, "signal 9"),
    ],
)
def test_bad_input_and_failures_name_their_cause(weigh, script, builds, options, error, words):
    with pytest.raises(error, match=words) as caught:
        weigh(script, builds, **options)
    assert caught.value.hint


def test_a_set_that_is_reset_before_the_step_hides_nothing(weigh):
    script = "set work_mem = 100;\nvacuum pg_am;\nreset work_mem;\nselect 1;"
    assert weigh(script, ["18,work_mem=1MB"]).exit_status() == 0


def test_a_script_that_psql_gives_up_on_keeps_its_rows_and_fails(weigh):
    run = weigh("\\set ON_ERROR_STOP on\nvacuum no;\nselect 1;", ["18"])
    assert [(result.step, result.value) for result in run.results] == [("select 1", None)]
    assert "psql stopped at test.sql:2" in str(run.errors[0])


def test_rows_on_different_clocks_keep_labels_that_tell_them_apart(weigh):
    run = weigh(
        "create view a_view_with_a_rather_long_name_that_works as select sum(g) from"
        " generate_series(1, 100000) g;\n"
        "create view a_view_with_a_rather_long_name_that_waits as select pg_sleep(0.1);\n"
        "table a_view_with_a_rather_long_name_that_works;\n"
        "table a_view_with_a_rather_long_name_that_waits;\n"
    )
    assert all(word in run.report("text") for word in ("works", "waits"))


def test_a_sliced_step_is_charged_its_whole_sleep(weigh, monkeypatch):
    def can_pause(group):
        pauses.append(original(group))
        return pauses[-1]

    original, pauses = Group.can_pause, []
    monkeypatch.setattr(Group, "can_pause", can_pause)
    run = weigh(
        "do $$ begin perform sum(g) from generate_series(1, 1000000) g;\n"
        "perform pg_sleep(0.5); end $$;",
        rounds=2,
    )
    (result,) = run.results
    assert result.schedule == "alternate"
    assert set(pauses) == {True, False}
    assert min(result.baseline_value, result.value) > 0.5


def test_a_step_that_spins_on_the_clock_is_not_sliced(weigh):
    run = weigh(
        "do $$ begin while clock_timestamp() < now() + '0.2 s' loop end loop; end $$;",
        schedule="alternate",
    )
    assert min(run.results[0].baseline_value, run.results[0].value) >= 0.2


def test_a_round_sees_nothing_that_an_earlier_one_wrote(weigh, tmp_path):
    weigh(
        "create table t as select 1 a;\n-- pgweigh: snapshot\n"
        "\\timing on\nupdate t set a = a + 1;\n\\timing off\n"
        "create table u as table t;\ncheckpoint;\ntable u \\g |cat >>log\n\\timing on\nselect 1;",
        rounds=3,
    )
    assert set(logged(tmp_path)) == {"2"}
    assert len(logged(tmp_path)) >= 8


@pytest.mark.parametrize(
    ("seconds_left", "ratios_alone", "schedule", "note"),
    [
        (math.inf, [2.4, 1.1, 2.5], "alternate", "1 s and 1 s at once, but 1 s and 2 s alone"),
        (math.inf, [1.3, 1.0], "duet", None),
        (math.inf, [1.3, 1.2, 1.0], "duet", None),
        (0.001, [], "duet", "no time for a second look"),
    ],
)
def test_a_duet_is_given_up_only_if_the_builds_alone_keep_contradicting_it(
    weigh, monkeypatch, seconds_left, ratios_alone, schedule, note
):
    def times(ratio):
        return {("q", "a"): 1.0, ("q", "b"): ratio}

    def measured_times(round_, rows):
        return times(1.0 if round_.samples[0].schedule == "duet" else next(looks))

    looks = iter(ratios_alone)
    monkeypatch.setattr("pgweigh.engine.agreement.rehearsed_times", lambda plans: times(2.0))
    monkeypatch.setattr("pgweigh.engine.agreement.measured_times", measured_times)
    monkeypatch.setattr("pgweigh.engine.policy._FIXED_ROUND_SECONDS", 0.1)
    monkeypatch.setattr("pgweigh.schedules.choose._WAIT_SHARE", 1)
    monkeypatch.setattr("pgweigh.engine.point.Deadline", share_of(seconds_left))
    script = "-- pgweigh: step q\nselect count(*) from pg_class;\n-- pgweigh: end\n"
    run = weigh(script, ("a=18", "b=18"))
    assert run.results[0].schedule == schedule
    assert not list(looks)
    assert note in all_notes(run) if note else "alone" not in all_notes(run)
    assert ("contradicted their" in all_notes(run)) == (schedule == "alternate")


def share_of(seconds):
    """Deadlines for a point whose share of --max-time is `seconds`, and which is never cut off."""
    return lambda *share, parent: Deadline(seconds if share else None, parent)
