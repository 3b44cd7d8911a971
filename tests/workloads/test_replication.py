import pytest
from support import descendants, start, wait_for, wait_until_gone

import pgweigh

TABLE = "create table t (id int primary key, n int);"
STUDY = """
[workloads.w]
kind = "replication"
mode = "{mode}"
setup = "setup.sql"
load = "load.sql"
verify = "select count(*), sum(n) from t"
"""
TRIGGER = """
create function meddle() returns trigger language plpgsql as $$ begin {body}; return new; end $$;
create trigger meddle before insert on t for each row execute function meddle();
alter table t enable replica trigger meddle;
"""


@pytest.fixture
def replicate(weigh, tmp_path):
    def run(mode, builds=("18",), trigger=None, count=1000, **options):
        (tmp_path / "setup.sql").write_text(TABLE + TRIGGER.format(body=trigger) * bool(trigger))
        rows = "generate_series(1, current_setting('my.n')::int)"
        (tmp_path / "load.sql").write_text(f"insert into t select g, g from {rows} g;")
        settings = {"my.n": str(count), "fsync": "off"}
        return weigh(STUDY.format(mode=mode), builds, name="s.toml", settings=settings, **options)

    return run


@pytest.mark.parametrize("mode", ["physical", "logical"])
def test_a_longer_load_takes_longer_to_catch_up_with(replicate, mode):
    run = replicate(mode, ["a=18", "b=18,my.n=400000"])
    ratios = {result.metric: result.ratio for result in run.results if result.step == "catch-up"}
    assert ratios.keys() == {"time", "primary_cpu", "follower_cpu"}
    assert ratios["follower_cpu"] > 2
    assert [check.passed for check in run.checks] == [True, True]


def test_verify_sees_a_follower_with_other_data(replicate):
    run = replicate("logical", trigger="new.n := 0")
    assert '"1000|500500" on the primary and "1000|0" on the follower' in run.checks[0].detail
    assert run.exit_status() == 1


@pytest.mark.parametrize(
    ("body", "words"), [("raise 'not here'", "not here"), ("perform pg_sleep(999)", "no progress")]
)
def test_a_follower_that_stops_applying_ends_the_run(replicate, monkeypatch, body, words):
    monkeypatch.setattr("pgweigh.cluster.follower.STALL_SECONDS", 3)
    (error,) = replicate("logical", trigger=body).errors
    assert "stopped applying" in error.message
    assert words in error.detail


def test_each_server_has_a_profile_of_its_own(replicate):
    run = replicate("logical", count=200000, profile=True)
    stacks = {profile.server: " ".join(profile.stacks) for profile in run.analysis.profiles}
    assert ["exec_replication_command" in stacks[s] for s in ("primary", "follower")] == [
        True,
        False,
    ]
    assert "ApplyWorkerMain" in stacks["follower"]


@pytest.mark.parametrize(
    ("kind", "mode", "build"), [("sql", "sync", "18"), ("pgbench", "async", "11")]
)
def test_a_standby_streams_during_the_steps(weigh, tmp_path, kind, mode, build):
    (tmp_path / "setup.sql").write_text("create table t (n int);")
    (tmp_path / "w.sql").write_text("insert into t select generate_series(1, 20000);")
    study = f"""
        [workloads.w]
        kind = "{kind}"
        standby = "{mode}"
        setup = "setup.sql"
        script = "w.sql"
        metrics = ["follower_cpu", "streaming"]
        [metrics.streaming]
        sql = "select count(*) from pg_stat_replication where sync_state = '{mode}'"
    """
    values = {r.metric: r.value for r in weigh(study, [build], name="s.toml").results}
    assert values["streaming"] == 1
    assert values["follower_cpu"] > 1e-4


def test_a_standby_rules_out_a_duet(weigh, tmp_path):
    (tmp_path / "w.sql").write_text("select 1;")
    with pytest.raises(pgweigh.BadInput, match="duet"):
        weigh('[workloads.w]\nscript = "w.sql"\nstandby = "sync"', name="s.toml", schedule="duet")


def test_both_servers_die_with_pgweigh(tmp_path):
    (tmp_path / "w.sql").write_text("select pg_sleep(999);")
    (tmp_path / "s.toml").write_text('[workloads.w]\nscript = "w.sql"\nstandby = "sync"')
    with start("run", tmp_path / "s.toml", "-b", "18", "--out", tmp_path / "run") as running:
        wait_for(lambda: descendants(running, "walreceiver"))
        servers = descendants(running, "postgres")
        running.kill()
    wait_until_gone(servers)
