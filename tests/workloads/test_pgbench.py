"""pgbench on real servers, and the arithmetic that takes pauses out of its log."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import all_notes

from pgweigh import BadInput, RunFailed
from pgweigh.cluster.clock import Clock
from pgweigh.workloads.pgbench.arguments import parse_arguments
from pgweigh.workloads.pgbench.rehearsal import Look, has_levelled
from pgweigh.workloads.pgbench.transaction_log import Transaction, parse_log, percentile, tally

# It takes 60 ms of its backend's CPU time, whatever else the machine does.
BURN = """
create function burn() returns void language plpgsql as $$
declare
    used text := $q$ select split_part(pg_read_file('/proc/self/schedstat'), ' ', 1)::int8 $q$;
    first int8;
    last int8;
begin
    execute used into first;
    loop
        execute used into last;
        exit when last - first >= 60e6;
    end loop;
end $$;
"""


@pytest.fixture
def bench(weigh, tmp_path):
    """Run a pgbench workload with these keys; `script`, `setup` and `reset` are given as text."""

    def run(keys="", builds=("18",), *, rest="", **options):
        for key in ("script", "setup", "reset"):
            if text := options.pop(key, None):
                path = tmp_path / f"{key}.sql"
                path.write_bytes(text if isinstance(text, bytes) else text.encode())
                keys += f'\n{key} = "{path.name}"'
        text = f'[workloads.w]\nkind = "pgbench"\n{keys}\n{rest}'
        return weigh(text, builds, name="study.toml", **options)

    return run


def values(run):
    assert not run.errors
    return {result.metric: result.value for result in run.results}


def schedules(run):
    return {result.schedule for result in run.results}


BRIEF = "duration = 0.2\nwarmup = 0.05\n"
ROWS = "[metrics.rows]\nsql = 'select count(*) from t'\n"


def test_select_only_takes_turns_on_the_oldest_and_newest_releases(bench):
    run = bench("builtin = 'select'\nduration = 0.2", ["10", "18"], metrics=["time", "cpu"])
    found = values(run)
    assert schedules(run) == {"alternate"}
    assert found["tps"] * found["time"] == pytest.approx(1)
    assert 0 < found["latency_p50"] <= found["latency_p95"] <= found["latency_p99"]
    assert found["latency"] < found["time"] * 1.1
    assert all(result.baseline_value > 0 for result in run.results)


def test_transactions_longer_than_a_turn_are_charged_in_full_and_without_pauses(bench):
    run = bench(
        "duration = 0.5\nwarmup = 0.1",
        ["18", "18"],
        setup=BURN,
        script="select burn();",
        metrics=["cpu"],
    )
    found = values(run)
    assert schedules(run) == {"alternate"}
    # A backend that ran on during pauses would seem to need half of this.
    assert found["latency"] >= 0.057
    assert 0.05 < found["cpu"] < 0.085


@pytest.mark.slow
def test_several_clients_and_threads_take_turns_too(bench):
    run = bench(
        BRIEF + "clients = 3\nthreads = 2\nprotocol = 'prepared'",
        ["18", "18"],
        script="select 1;",
        schedule="alternate",
    )
    found = values(run)
    assert found["tps"] * found["latency"] < 3.5  # pauses in the latency would make it 6


@pytest.mark.parametrize(
    ("keys", "script"),
    [
        pytest.param("", "\\sleep 1 ms", marks=pytest.mark.slow),
        ("", "select pg_sleep(0.03);"),
        ("args = '--rate 200'", "select 1;"),
    ],
)
def test_work_that_goes_on_during_a_pause_runs_solo(bench, keys, script):
    run = bench(BRIEF + keys, setup="create table t (a int);", script=script)
    assert values(run)["tps"] > 0
    assert schedules(run) == {"solo"}


def test_forcing_turns_on_such_work_brings_a_warning(bench):
    run = bench(BRIEF, ["18", "18"], script="\\sleep 1 ms", schedule="alternate")
    assert schedules(run) == {"alternate"}
    assert "although pgbench uses \\sleep" in all_notes(run)


@pytest.mark.slow
def test_the_warm_up_keeps_its_connection_for_the_measured_part(bench, tmp_path):
    script = """
        \\set done :done + 1
        \\if :done = 1
        \\shell echo connected >> log
        \\endif
        select 1;"""
    run = bench("transactions = 20\nwarmup = 0.2\nargs = '-D done=0'", script=script)
    assert values(run)["tps"] > 0
    bench(BRIEF + "args = '-D done=0'", script=script)
    assert len((tmp_path / "log").read_text().split()) == 4  # a rehearsal and a round for each


def test_what_ended_in_the_warm_up_is_left_out():
    log = [Transaction(0, 9e-4, 900), Transaction(9e-4, 1e-3, 100), Transaction(1e-3, 11e-4, 100)]
    found = tally(log, (9e-4, 11e-4)).metrics()
    assert (found["tps"], found["latency"]) == pytest.approx((10_000, 100e-6))


def test_counts_are_per_transaction_and_a_reset_undoes_the_warm_up(bench):
    run = bench(
        "transactions = 7\nclients = 2\nwarmup = 0.05\nmetrics = ['rows', 'added']",
        rest=ROWS + ROWS.replace("rows", "added") + "read = 'delta'",
        setup="create table t (a int);",
        reset="truncate t;",
        script="insert into t values (1), (2), (3);",
    )
    assert values(run) == {"rows": 42, "added": 3}
    assert "14 transactions on new connections" in all_notes(run)


def test_variables_scale_and_seed_reach_a_script_saved_on_windows(bench):
    script = "\\set r random(1, 1000000)\r\ninsert into t values (:n * ${n} * :scale, :r);\r\n"
    run = bench(
        "transactions = 2\nwarmup = 0\nscale = 2\nargs = '-I dt'\nmetrics = ['product', 'drawn']",
        ["18", "18"],
        rest="[metrics.product]\nsql = 'select max(a) from t'\n"
        "[metrics.drawn]\nsql = 'select sum(r) from t'",
        setup="create table t (a int, r int); select from pgbench_tellers;",
        script=script.encode("utf-8-sig"),
        variables={"n": [5]},
    )
    assert values(run)["product"] == 50
    assert all(result.ratio == 1 for result in run.results)


def test_a_cold_run_restarts_the_server_after_the_reset(bench):
    run = bench(
        "cold = true\nduration = 0.1\nmetrics = ['tps', 'restarted']",
        rest="[metrics.restarted]\n"
        "sql = 'select (pg_postmaster_start_time() > started)::int from t'",
        reset="create table t as select pg_postmaster_start_time() started;",
        script="select 1;",
    )
    assert values(run)["tps"] > 0
    assert values(run)["restarted"] == 1
    assert schedules(run) == {"solo"}


def test_an_aborted_client_is_an_error(bench):
    with pytest.raises(RunFailed, match=r"(?s)client aborted.*division by zero"):
        bench(BRIEF + "clients = 2", script="select 1 / :client_id;")


def test_a_syntax_error_names_the_users_file(bench, tmp_path):
    with pytest.raises(BadInput) as raised:
        bench(BRIEF, script="select 1;\n\\set x (")
    assert f"{tmp_path}/script.sql:2" in raised.value.detail


def test_failed_transactions_are_noted_and_an_error_if_none_succeeds(bench):
    script = """
        \\if random(1, 2) <= :n
        do $$ begin raise serialization_failure; end $$;
        \\endif
        select 1;"""
    run = bench(BRIEF, script=script, variables={"n": [1, 2]})
    assert "Over 1% of the transactions failed" in all_notes(run)
    (error,) = run.errors
    assert "no pgbench transaction succeeded" in error.message
    assert "n=2" in error.where


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("-nT5", "duration"),
        ("--cli=4", "clients"),
        ("--port 1", "own servers"),
        ("other", "database"),
        ("--sampling-rate=0.1", "log"),
        ("--rat=1 --latency-limt=1", "--latency-limit"),
    ],
)
def test_arguments_that_would_spoil_the_measurement_are_refused(words, complaint):
    with pytest.raises(BadInput) as raised:
        parse_arguments(tuple(words.split()))
    assert complaint in str(raised.value)


def test_arguments_for_the_tables_go_to_the_initialization():
    arguments = parse_arguments(("-SF90", "--partitions", "4", "--max-tries=2"))
    assert arguments.words(for_tables=True) == ["--fillfactor=90", "--partitions=4"]
    assert arguments.words(for_tables=False) == ["--select-only", "--max-tries=2"]


def test_the_log_is_read_with_failures_and_schedule_lag():
    lines = [b"0 1 300 0 5 1000 100\n", b"0 2 skipped 0 5 2000 900\n"]
    done, skipped = parse_log(lines, Clock(), 4.0, throttled=True)
    assert done == pytest.approx((1.0008, 1.001, 300))
    assert skipped == (pytest.approx(1.002), pytest.approx(1.002), None)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(20, 5000), st.integers(100, 900), st.integers(1, 9000), st.integers(0, 4999))
def test_pauses_change_neither_rate_nor_latency(latency, turn, pause, head_start):
    def wall(running):
        return running + max(0, running - 1) // turn * pause

    clock = Clock()
    for n in range(1, 200):
        clock.stop(1 + wall(n * turn) / 1e6)
        clock.start(1 + (wall(n * turn) + pause) / 1e6)
    starts = range(-head_start, 10 * turn + 1, latency)
    ends = ((wall(s + latency) - wall(s), wall(s + latency)) for s in starts)
    log = [b"0 0 %d 0 %d %d" % (took, *divmod(10**6 + end, 10**6)) for took, end in ends]
    found = tally(parse_log(log, clock, 0.0, throttled=False), (1, 1 + 10 * turn / 1e6)).metrics()
    assert found["tps"] == pytest.approx(1e6 / latency)
    assert found["latency"] == pytest.approx(latency / 1e6)


def test_percentiles_resolve_less_than_a_microsecond():
    assert percentile(Counter({30: 60, 31: 40}), 50) == pytest.approx(30.333, abs=0.001)
    assert percentile(Counter({30: 40, 31: 60}), 50) == pytest.approx(30.667, abs=0.001)


@pytest.mark.parametrize(
    ("transactions", "memory", "levelled"),
    [
        (lambda t: 9000 * t, lambda t: 5e6, True),
        (lambda t: 9000 * t * t, lambda t: 5e6, False),
        (lambda t: 9000 * t, lambda t: 5e6 * t, False),
        (lambda t: 0, lambda t: 9e7 * min(t, 1), True),
    ],
)
def test_a_warm_up_lasts_while_the_rate_rises_or_caches_fill(transactions, memory, levelled):
    looks = [Look(t / 10, transactions(t / 10), memory(t / 10), t / 20) for t in range(21)]
    assert has_levelled(looks) == levelled
