"""A short trial, which finds how fast pgbench runs and whether it can take turns."""

from __future__ import annotations

from dataclasses import dataclass

from pgweigh.cluster import Psql, Server, procfs
from pgweigh.workloads.pgbench.ledger import tally
from pgweigh.workloads.pgbench.program import PgbenchProgram
from pgweigh.workloads.pgbench.running import RunningPgbench
from pgweigh.workloads.pgbench.warmup import warm_up
from pgweigh.workloads.programs import NEXT_XID

_GLANCES = 25
_GLANCE_SECONDS = 0.008
_WAITING_GLANCES = 3
_STRAY_WRITES = 5
"""Autovacuum may take a few transaction ids."""
_ACTIVITY = """
    SELECT count(*) FILTER (WHERE wait_event_type IN ('Timeout', 'Extension')),
           count(*) FILTER (WHERE backend_type <> 'client backend')
    FROM pg_catalog.pg_stat_activity
    WHERE state = 'active' AND backend_type IN ('client backend', 'parallel worker',
                                                'background worker')"""


@dataclass(frozen=True)
class Trial:
    rate: float
    """Transactions a second; 0 if too few to see."""
    latency: float
    warmup_transactions: int
    """How many it took for the rate to level off."""
    levelled: bool
    writes: bool
    waits: bool
    """For a timer or for storage, both of which go on during a pause."""
    parallel: bool


def try_out(program: PgbenchProgram, server: Server, monitor: Psql, *, warm: bool) -> Trial:
    first_xid = int(monitor.ask_value(NEXT_XID))
    with RunningPgbench(program, server) as pgbench:
        pgbench.wait_until_connected()
        levelled = warm_up(pgbench, latency=0.0) if warm else True
        skipped = pgbench.logged()
        start = pgbench.now()
        waiting = workers = 0
        for _ in range(_GLANCES):
            pgbench.let_run(_GLANCE_SECONDS)
            on_storage = procfs.ON_DISK in map(procfs.state, server.pids())
            sleeping, helping = map(int, monitor.ask(_ACTIVITY)[0])
            waiting += bool(sleeping or on_storage)
            workers += helping
        span = (start, pgbench.now())
        pgbench.finish()
        transactions = list(pgbench.transactions())
    found = tally(transactions, span, ())
    xids = int(monitor.ask_value(NEXT_XID)) - first_xid
    return Trial(
        rate=found.transactions / found.seconds,
        latency=found.metrics()["latency"] if found.transactions else 0.0,
        warmup_transactions=skipped + sum(each.end < start for each in transactions),
        levelled=levelled,
        writes=xids > min(_STRAY_WRITES, (skipped + len(transactions)) / 2),
        waits=waiting >= _WAITING_GLANCES,
        parallel=workers > 0,
    )
