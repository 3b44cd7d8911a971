import contextlib
import subprocess
import sys
import threading

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import descendants, survivors, wait_for, wait_until_gone

from pgweigh import process
from pgweigh.cluster import Group, Psql, procfs
from pgweigh.cluster.clock import Clock
from pgweigh.deadline import Deadline


@contextlib.contextmanager
def under_way(server, statement):
    with (
        Group(Deadline()) as group,
        Psql(server.build, server) as psql,
        Psql(server.build, server) as monitor,
    ):
        backend = int(psql.ask_value("SELECT pg_backend_pid()"))
        group.servers.append(server)
        group.clients.append(psql.process)
        group.bystanders.add(int(monitor.ask_value("SELECT pg_backend_pid()")))
        thread = threading.Thread(target=psql.send, args=([statement.encode()], "a test"))
        thread.start()

        def activity(column):
            return monitor.ask_value(f"SELECT {column} FROM pg_stat_activity WHERE pid = {backend}")

        try:
            yield group, backend, activity
        finally:
            group.thaw()
            monitor.ask(f"SELECT pg_cancel_backend({backend})")
            thread.join()


def test_a_statement_that_computes_is_stopped_with_its_clock_but_the_postmaster_is_not(server):
    with under_way(server, "DO $$ BEGIN LOOP END LOOP; END $$;") as (group, backend, activity):
        wait_for(lambda: activity("state") == "active")
        wait_for(group.can_pause)
        group.freeze()
        stopped_at = group.clock.now()
        assert procfs.state(backend) == "T"
        assert procfs.state(server.pid) != "T"
        assert activity("state") == "active"  # a bystander runs on
        assert group.clock.now() == stopped_at
        group.thaw()
        assert "T" not in map(procfs.state, server.pids())
        assert group.clock.now() > stopped_at


def test_a_statement_that_sleeps_is_not_stopped(server):
    with under_way(server, "SELECT pg_sleep(600);") as (group, backend, activity):
        wait_for(lambda: activity("wait_event") == "PgSleep" and procfs.state(backend) == "S")
        assert not group.can_pause()


def test_a_client_that_keeps_starting_programs_is_stopped_whole():
    with Group(Deadline(120)) as group:
        client = group.spawn(["sh", "-c", "while :; do /bin/true; done"])
        try:
            for _ in range(100):
                group.sleep(0.001, "a test")
                group.freeze()
                wait_for(lambda: not {"R", "S"} & set(map(procfs.state, group.pids())), 30)
                group.thaw()
        finally:
            process.kill(client)


def test_nothing_starts_during_a_pause_and_all_that_starts_is_pinned():
    cpu, started = min(process.ALL_CPUS), []
    with Group(Deadline(120)) as group:
        group.pin({cpu})
        group.freeze()
        thread = threading.Thread(target=lambda: started.append(group.spawn(["sleep", "60"])))
        thread.start()
        thread.join(0.1)
        assert not started
        group.thaw()
        thread.join()
        assert psutil.Process(started[0].pid).cpu_affinity() == [cpu]
        process.kill(started[0])


WITH_A_CLIENT = """
import sys, time
import psutil
from pgweigh.cluster import Group
from pgweigh.deadline import Deadline
group = Group(Deadline())
client = group.spawn(["sh", "-c", sys.argv[1]])
while not any(psutil.Process(pid).name() == "sleep" for pid in group.pids()):
    time.sleep(0.01)
if sys.argv[2] == "paused":
    group.freeze()
print(flush=True)
time.sleep(600)
"""


@pytest.mark.parametrize(
    ("command", "state"),
    [("sleep 600; :", "running"), ("sleep 600; :", "paused"), ("setsid sleep 600; :", "paused")],
)
def test_what_a_client_started_dies_with_pgweigh(command, state):
    argv = [sys.executable, "-c", WITH_A_CLIENT, command, state]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        family = descendants(child)
        child.kill()
    assert len(family) == 2
    wait_until_gone(family)


REAPS_A_PROGRAM = """
import subprocess, sys
from pgweigh import process
program = process.spawn(["sh", "-c", "sleep 600 & echo $!"], stdout=subprocess.PIPE)
left = int(program.stdout.readline())
while getattr(program, sys.argv[1])() is None:
    pass
witness = process.spawn(["sh", "-c", "sleep 600 & echo $!; wait"], stdout=subprocess.PIPE)
print(left, int(witness.stdout.readline()), flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("how", ["poll", "wait"])
def test_the_number_of_a_reaped_program_is_never_signalled(how):
    """The sleep that it leaves in its group stands for a stranger who got that number."""
    argv = [sys.executable, "-c", REAPS_A_PROGRAM, how]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        stranger, witness = (psutil.Process(int(pid)) for pid in child.stdout.readline().split())
        child.kill()
    wait_until_gone([witness])
    psutil.wait_procs([stranger], timeout=0.3)
    assert survivors([stranger])
    stranger.kill()


def clock_with(pauses):
    clock = Clock()
    for start, end in pauses:
        clock.stop(start)
        clock.start(end)
    return clock


def test_the_clock_stands_still_in_a_pause():
    clock = clock_with([(10, 20), (30, 50)])
    clock.stop(70)
    moments = (5, 10, 15, 20, 25, 40, 60, 99)
    assert [clock.at(t) for t in moments] == [5, 10, 10, 10, 15, 20, 30, 40]


@settings(derandomize=True, max_examples=60)
@given(st.lists(st.tuples(st.integers(1, 99), st.integers(1, 99)), min_size=1))
def test_the_clock_counts_just_the_time_between_pauses(stretches):
    now, pauses = 0, []
    for running, paused in stretches:
        pauses.append((now + running, now := now + running + paused))
    expected = sum(running for running, _ in stretches)
    assert clock_with(pauses).seconds([(0, now)]) == pytest.approx(expected)
