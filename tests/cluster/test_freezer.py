import contextlib
import threading

from support import wait_for

from pgweigh.cluster import Psql, procfs
from pgweigh.cluster.freezer import Freezer


@contextlib.contextmanager
def under_way(server, statement):
    with Psql(server.build, server) as psql, Psql(server.build, server) as monitor:
        backend = int(psql.ask_value("SELECT pg_backend_pid()"))
        spared = [int(monitor.ask_value("SELECT pg_backend_pid()"))]
        freezer = Freezer(server, [psql.pid, backend], spared, parallel=False)
        thread = threading.Thread(target=psql.send, args=([statement.encode()], "a test"))
        thread.start()

        def activity(column):
            return monitor.ask_value(f"SELECT {column} FROM pg_stat_activity WHERE pid = {backend}")

        try:
            yield freezer, backend, activity
        finally:
            freezer.resume()
            monitor.ask(f"SELECT pg_cancel_backend({backend})")
            thread.join()


def test_a_statement_that_computes_is_stopped_but_the_postmaster_is_not(server):
    with under_way(server, "DO $$ BEGIN LOOP END LOOP; END $$;") as (freezer, backend, activity):
        wait_for(lambda: activity("state") == "active")
        wait_for(freezer.pause)
        wait_for(lambda: procfs.state(backend) == "T")
        assert procfs.state(server.pid) != "T"
        freezer.resume()
        assert "T" not in map(procfs.state, server.pids())


def test_a_statement_that_sleeps_is_not_stopped(server):
    with under_way(server, "SELECT pg_sleep(600);") as (freezer, backend, activity):
        wait_for(lambda: activity("wait_event") == "PgSleep" and procfs.state(backend) == "S")
        assert not freezer.pause()
