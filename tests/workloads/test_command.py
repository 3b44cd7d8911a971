"""Programs run against real servers. They append to `log` to show what pgweigh ran."""

import json

import psutil
import pytest

from pgweigh import BadInput, RunFailed
from pgweigh.workloads.throughput import Done, printed_work


@pytest.fixture
def command(weigh):
    def run(shell, keys="", builds=("18",), **options):
        argv = json.dumps(["sh", "-c", shell] if isinstance(shell, str) else shell)
        text = f'[workloads.w]\nkind = "command"\nrun = {argv}\n{keys}'
        return weigh(text, builds, name="study.toml", **options)

    return run


def logged(tmp_path):
    return (tmp_path / "log").read_text().splitlines()


def test_each_side_has_its_own_programs_and_server(command, tmp_path):
    run = command(
        "echo $(psql -V | cut -d' ' -f3) $(psql -Atc 'show server_version')"
        ' $(cat "$PGDATA/PG_VERSION") >> log',
        builds=["15", "18"],
    )
    assert run.results[0].ratio > 0
    majors = {tuple(word.split(".")[0] for word in line.split()) for line in logged(tmp_path)}
    assert majors == {("15",) * 3, ("18",) * 3}


def test_variables_stay_one_word_and_output_gives_metrics(command):
    run = command(
        ["printf", "[%s] took %s ms", "a; b $(c)", "${n}"],
        "metrics = ['took']\n[metrics.took]\noutput = '^\\[a; b \\$\\(c\\)] took (\\d+)'",
        variables={"n": [3, 4]},
    )
    assert [result.value for result in run.results] == [3, 4]
    assert len({result.step for result in run.results}) == 1


def test_time_is_elapsed_time(command):
    (result,) = command(["sleep", "0.1"]).results
    assert result.clock == "elapsed"
    assert result.value > 0.09


def test_a_failure_shows_the_status_and_the_output(command):
    with pytest.raises(RunFailed, match="exit status 7") as raised:
        command("echo no luck >&2; exit 7")
    assert raised.value.detail == "no luck"


def test_a_missing_program_is_named(command):
    with pytest.raises(BadInput, match="nowhere"):
        command(["./nowhere"])
    with pytest.raises(RunFailed, match='"pg_nowhere" was not found'):
        command(["pg_nowhere"])


@pytest.mark.slow
def test_a_command_that_writes_is_repeated_only_after_a_reset(command, tmp_path):
    (tmp_path / "setup.sql").write_text("create table t (a int);")
    (tmp_path / "reset.sql").write_text("delete from t;")
    shell = "psql -qAtc 'insert into t values (1)' -c 'select count(*) from t' >> log"
    command(shell, "setup = 'setup.sql'")
    assert logged(tmp_path) == ["1", "1"]
    command(shell, "setup = 'setup.sql'\nreset = 'reset.sql'\nwarmup = 2")
    assert len(logged(tmp_path)) >= 2 + 5
    assert set(logged(tmp_path)) == {"1"}


def test_cold_restarts_the_server_before_each_execution(command, tmp_path):
    run = command("psql -Atc 'select pg_postmaster_start_time()' >> log", "cold = true\nwarmup = 1")
    assert run.results[0].schedule == "solo"
    assert len(set(logged(tmp_path))) == len(logged(tmp_path)) == 4


def test_the_time_limit_ends_a_command_and_what_it_started(command, tmp_path):
    with pytest.raises(RunFailed, match="time ran out"):
        command("sleep 600 & echo $! >> log; wait", max_time=2)
    for pid in map(int, logged(tmp_path) if (tmp_path / "log").exists() else ()):
        assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie"


@pytest.mark.parametrize(
    "shell",
    [
        "echo 'select pg_sleep(current_setting($$my.s$$)::float)' | pgbench -n -T 1 -f -",
        "yes 'select pg_sleep(current_setting($$my.s$$)::float);' | timeout 0.5 psql >/dev/null; :",
    ],
    ids=["printed", "counted by the server"],
)
def test_a_program_that_runs_for_a_fixed_time_is_judged_by_its_rate(command, shell):
    run = command(shell, "warmup = 0", ["a=18,my.s=0", "b=18,my.s=0.1"])
    rows = {result.metric: result for result in run.results}
    assert (rows["time"].voided, rows["tps"].voided) == (True, False)
    assert 0 < rows["tps"].value < 15 < rows["tps"].baseline_value


def test_a_fixed_number_of_transactions_is_judged_by_its_time(command):
    shell = "echo 'select 1' | pgbench -n -t 20 -f -"
    (result,) = command(shell, builds=["17", "18"]).results
    assert (result.metric, result.voided) == ("time", False)


def test_the_summaries_of_sysbench_and_pgbench_are_read():
    sysbench = (
        "[ 1s ] thds: 1 tps: 7.00 qps: 9.00\nSQL statistics:\n"
        "    transactions:                        600    (300.00 per sec.)\n"
        "    queries:                             9600   (4800.00 per sec.)\n"
    )
    pgbench = (
        "number of transactions actually processed: 50\nlatency average = 20.000 ms\n"
        "tps = 50.000000 (without initial connection time)\n"
    )
    assert printed_work(sysbench) == Done(600, 2.0)
    assert printed_work(sysbench + pgbench) == Done(650, 3.0, open_ended=True)
    assert printed_work("transactions: none") is None
