"""Ways in which pairing, repeating or a time limit could give a wrong result."""

import contextlib
import json
import signal
import sys
import time

import pytest
from support import all_notes, start, wait_for

import pgweigh
from pgweigh import process
from pgweigh.cluster import Group
from pgweigh.deadline import Deadline
from pgweigh.model import Ending, Round

N = "current_setting('my.n')"


def builds(first, second):
    return [f"a=18,my.n={first}", f"b=18,my.n={second}"]


def rounds_of(run):
    return [record for record in run.data.records if isinstance(record, Round)]


def test_a_short_sleep_is_seen_on_a_busy_machine(weigh):
    script = f"select count(*), pg_sleep({N}::float) from (select generate_series(1, 200000)) s;"
    with contextlib.ExitStack() as stack:
        for _ in range(3 * len(process.ALL_CPUS)):
            stack.callback(process.kill, process.spawn(["sh", "-c", "while :; do :; done"]))
        (result,) = weigh(script, builds(0, 0.02)).results
    assert (result.schedule, result.clock) == ("alternate", "elapsed")


def test_a_time_that_the_server_takes_is_not_read_in_a_duet(weigh, tmp_path):
    (tmp_path / "q.sql").write_text(
        f"select count(*) from (select generate_series(1, {N}::int)) s;"
    )
    study = """
        settings.shared_preload_libraries = "pg_stat_statements"
        [workloads.w]
        script = "q.sql"
        extensions = ["pg_stat_statements"]
        metrics = ["exec"]
        [metrics.exec]
        sql = "select coalesce(sum(total_exec_time), 0) from pg_stat_statements where query ~ 'ser'"
        read = "delta"
        unit = "ms"
    """
    (result,) = weigh(study, builds(200000, 1600000), name="study.toml", rounds=3).results
    assert result.schedule == "alternate"
    assert 2.5 < result.ratio < 25


@pytest.mark.parametrize(
    ("setting", "preamble", "schedule", "paused"),
    [
        (",statement_timeout=10min", "", "alternate", False),
        ("", "SET lock_timeout TO '10min';", "alternate", False),
        (",idle_session_timeout=10min", "", "solo", False),
        ("", "SET statement_timeout = 0;", "alternate", True),
    ],
)
def test_a_timeout_never_runs_in_another_builds_time(
    weigh, monkeypatch, setting, preamble, schedule, paused
):
    freeze, pauses = Group.freeze, []
    monkeypatch.setattr(Group, "freeze", lambda group: pauses.append(freeze(group)))
    script = "select count(*), pg_sleep(0.1) from (select generate_series(1, 1500000)) s;"
    run = weigh(f"{preamble}\n{script}", [f"a=18{setting}", "b=18"])
    assert (run.results[0].schedule, bool(pauses)) == (schedule, paused)
    assert paused or "_timeout would run on" in all_notes(run)


def test_a_query_is_measured_warm_on_both_sides_of_a_second(weigh):
    script = (
        "create table t with (autovacuum_enabled = off) as select generate_series(1, 20000) a;\n"
        "create index on t (a);\ndelete from t where a < 20000;\n"
        "\\timing on\nselect min(a), pg_sleep(:s) from t;"
    )
    run = weigh(script, ["18"], variables={"s": [0.01, 1.05]}, metrics=["buffers"])
    short, long = (result.value for result in run.results if result.metric == "buffers")
    assert short == long > 0


def test_a_settled_query_is_left_out_unless_a_later_one_needs_it(weigh, monkeypatch, tmp_path):
    def open_rows(manifest, rounds, *_):
        return {s.step for s in rounds[0].samples if "last" in s.step} if len(rounds) < 3 else set()

    monkeypatch.setattr("pgweigh.engine.policy.open_rows", open_rows)
    monkeypatch.setattr("pgweigh.engine.agreement.SUSPECT", 1e9)
    for first, last in (("1", "1"), ("set_config('my.n', '7', false)", f"1 / ({N} = '7')::int")):
        run = weigh(f"select {first} as first;\nselect 'last', {last};", rounds=None)
        assert [result.rounds for result in run.results] == [2 if first == "1" else 3, 3]
        assert not any(result.voided for result in run.results)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("test.sql", f"select pg_sleep({N}::int);\nselect 1;"),
        (
            "study.toml",
            f'[workloads.w]\nkind = "command"\nrun = ["psql", "-c", "select pg_sleep({N}::int)"]',
        ),
    ],
)
@pytest.mark.parametrize("endless", ["a", "b"])
def test_a_step_that_never_ends_gets_a_lower_bound(weigh, monkeypatch, name, text, endless):
    monkeypatch.setattr("pgweigh.workloads.patience._SHARE_OF_TIME_LEFT", 0.003)
    sides = builds(600, 0) if endless == "a" else builds(0, 600)
    run = weigh(text, sides, name=name, rounds=2, max_time=1000)
    first, *others = run.results
    assert (first.baseline_lower_bound, first.lower_bound) == (endless == "a", endless == "b")
    assert max(first.baseline_value, first.value) > 2 > min(first.baseline_value, first.value)
    assert first.verdict == ("better" if endless == "a" else "worse")
    assert all(other.rounds == 2 and not other.lower_bound for other in others)
    assert run.exit_status() == 3
    assert f'on build "{endless}"' in run.errors[0].message


def test_a_restore_that_the_limit_cuts_off_gets_a_lower_bound(weigh, tmp_path, monkeypatch):
    (tmp_path / "dump").write_text(
        f"do $$ begin while {N} = '1' loop end loop; end $$;\n\\! :>done"
    )
    remaining, done = Deadline.remaining, tmp_path / "done"

    def runs_out_later(deadline):
        return (
            -1 if done.exists() and time.time() > done.stat().st_mtime + 3 else remaining(deadline)
        )

    monkeypatch.setattr(Deadline, "remaining", runs_out_later)
    study = '[workloads.w]\nkind = "restore"\ndump = "dump"'
    run = weigh(study, builds(0, 1), name="study.toml", max_time=900)
    (result,) = run.results
    assert (result.baseline_lower_bound, result.lower_bound) == (False, True)
    assert result.value > result.baseline_value > 0
    assert run.exit_status() == 3


def test_a_metric_that_the_limit_cut_off_is_shown_with_the_reason(weigh, tmp_path, monkeypatch):
    remaining, records = Deadline.remaining, tmp_path / "run0/records.jsonl"
    monkeypatch.setattr(
        Deadline,
        "remaining",
        lambda d: -1 if records.exists() and '"samples"' in records.read_text() else remaining(d),
    )
    run = weigh("select 1;", metrics=["buffers"], max_time=900)
    assert [(r.metric, bool(r.value)) for r in run.results] == [("time", True), ("buffers", False)]
    assert "the time limit came first" in all_notes(run)


def test_time_that_a_later_point_leaves_goes_back_to_one_in_doubt(weigh, monkeypatch):
    monkeypatch.setattr("pgweigh.engine.point.Deadline", short_first_share())
    run = weigh("select 1 / :n;", variables={"n": [1, 0]}, rounds=3, max_time=900)
    endings = [(r.point.params[0][1], r.reason) for r in run.data.records if isinstance(r, Ending)]
    assert endings == [(1, "time limit"), (0, "failed"), (1, "fixed")]
    assert run.results[0].rounds == 3


def short_first_share():
    shares = iter([1e-6])
    return lambda *share, parent: Deadline(next(shares, *share) if share else None, parent)


def test_a_round_in_which_pgweigh_was_suspended_is_run_again(tmp_path):
    (tmp_path / "test.sql").write_text(
        "\\! grep -q samples run/*.jsonl && mkdir asked && until [ -e go ]; do sleep 0.1; done\n"
        "-- pgweigh: step q repeat=3\nselect 1;\n-- pgweigh: end\n"
    )
    options = ("--rounds", 2, "--out", tmp_path / "run", "--format", "json")
    child = start("run", tmp_path / "test.sql", "-b", "18", *options)
    wait_for((tmp_path / "asked").exists)
    child.send_signal(signal.SIGSTOP)
    time.sleep(2)
    child.send_signal(signal.SIGCONT)
    (tmp_path / "go").touch()
    report = json.loads(child.communicate()[0])
    assert report["results"][0]["rounds"] == 2
    (listed,) = (each for each in report["disturbed"] if each["round"] == 1)
    assert ("suspended" in listed["reason"], listed["counted"]) == (True, False)
    assert rounds_of(pgweigh.load(tmp_path / "run"))[1].suspended


def test_a_step_with_much_checkpointing_goes_over_to_solo(weigh, tmp_path, monkeypatch):
    monkeypatch.setenv("PGWEIGH_SCRATCH", "/var/tmp")  # writes to memory are no I/O
    monkeypatch.setattr("pgweigh.engine.runner._CHECKPOINT_BYTES", 1 << 20)
    monkeypatch.setattr("pgweigh.engine.runner._CHECKPOINT_RATE", 0)
    for ending, schedule in (("", "alternate"), ("checkpoint;", "solo")):
        (tmp_path / "dump").write_text(f"create table t as select generate_series(1, 1e5);{ending}")
        study = '[workloads.w]\nkind = "restore"\ndump = "dump"'
        run = weigh(study, name="study.toml", settings={"fsync": "off"})
        assert (run.results[0].schedule, run.results[0].rounds) == (schedule, 1)
    assert "a checkpoint's writes" in all_notes(run)


def command(*argv):
    return f'[workloads.w]\nkind = "command"\nrun = {json.dumps(argv)}'


@pytest.mark.parametrize("lock", ["flock --nonblock", "flock"])
def test_commands_that_get_in_each_others_way_take_whole_turns(weigh, lock):
    work = "psql -c 'select count(*) from (select generate_series(1, 4000000)) s'"
    text = command("sh", "-c", f"exec 9>lock && {lock} 9 && {work}")
    run = weigh(text, name="study.toml", rounds=2)
    assert (run.exit_status(), run.results[0].rounds) == (0, 2)
    assert "failed when they ran it at once" in all_notes(run)


def test_a_command_that_runs_until_a_time_of_day_is_not_halved_by_slices(weigh):
    spin = "import time\nend = time.time() + 1\nwhile time.time() < end: pass"
    (result,) = weigh(command(sys.executable, "-Sc", spin), name="study.toml").results
    assert min(result.baseline_value, result.value) > 0.9
