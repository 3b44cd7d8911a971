"""Programs run against real servers. They append to `log` to show what pgweigh ran."""

import json

import psutil
import pytest

from pgweigh import BadInput, RunFailed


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
