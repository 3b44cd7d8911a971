"""A short trial, which finds pgbench's warm-up, its speed, and what it waits for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pgweigh.cluster import procfs
from pgweigh.probes.behaviour import write_marks
from pgweigh.workloads.base import Session
from pgweigh.workloads.pgbench.program import PgbenchProgram
from pgweigh.workloads.pgbench.running import RunningPgbench
from pgweigh.workloads.pgbench.transaction_log import tally

LONGEST_WARM_UP = 20.0
_SHORTEST_WARM_UP = 0.2
_LOOK_SECONDS = 0.05
_RISE = 1.05
_ENOUGH_TO_COMPARE = 1500
"""The log grows by about 130 lines at a time, which hides a rise among fewer."""
_SETTLED_BYTES_PER_SECOND = 500_000
"""Catalog caches fill at about 50 MB for a second of work, so this costs about 1%."""
_GLANCES = 25
_GLANCE_SECONDS = 0.008
_WAITING_GLANCES = 3
_STRAY_WRITES = 5
"""Autovacuum may take a few transaction ids."""
_ACTIVITY = """
    SELECT count(*) FILTER (WHERE wait_event_type IN ('Timeout', 'Extension')
                              AND wait_event <> 'SpinDelay'),
           count(*) FILTER (WHERE backend_type <> 'client backend')
    FROM pg_catalog.pg_stat_activity
    WHERE state = 'active' AND backend_type IN ('client backend', 'parallel worker',
                                                'background worker')"""


@dataclass(frozen=True)
class Trial:
    rate: float
    """Transactions a second."""
    latency: float
    warmup_seconds: float
    warmup_transactions: int
    """What it took for the rate to level off."""
    writes: bool
    waits: bool
    """For a timer or to read from storage, both of which go on during a pause."""
    parallel: bool


class Look(NamedTuple):
    seconds: float
    transactions: int
    peak_bytes: int
    """The backends' private memory. Unlike the rate, it shows caches filling without noise."""
    cpu: float
    """The backends' seconds of work."""


def try_out(program: PgbenchProgram, session: Session, *, warm: bool) -> Trial:
    clock, server = session.group.clock, session.server
    first_xid = write_marks(session).next_xid
    with RunningPgbench(program, session, None) as pgbench:
        pgbench.wait_until_connected()
        connected = clock.now()
        looks = [Look(0.0, 0, 0, 0.0)]
        while warm and looks[-1].seconds < LONGEST_WARM_UP and not has_levelled(looks):
            pgbench.let_run(_LOOK_SECONDS)
            backends = set(server.pids()) - pgbench.others
            private = sum(procfs.status_number(pid, "RssAnon") for pid in backends) * 1024
            peak, cpu = max(private, looks[-1].peak_bytes), sum(map(procfs.cpu_seconds, backends))
            looks.append(Look(clock.now() - connected, pgbench.logged(), peak, cpu))
        start, asleep, reading, workers = clock.now(), 0, 0, 0
        read = sum(map(procfs.read_bytes, server.pids()))
        for _ in range(_GLANCES):
            pgbench.let_run(_GLANCE_SECONDS)
            sleeping, helping = map(int, session.monitor().ask(_ACTIVITY)[0])
            asleep += bool(sleeping)
            # A process that waits for io_uring looks like one that is idle.
            earlier, read = read, sum(map(procfs.read_bytes, server.pids()))
            reading += read > earlier or procfs.ON_DISK in map(procfs.state, server.pids())
            workers += helping
        span = (start, clock.now())
        pgbench.finish()
        transactions = list(pgbench.transactions())
    found = tally(transactions, span)
    xids = write_marks(session).next_xid - first_xid
    writes = xids > min(_STRAY_WRITES, len(transactions) / 2)
    return Trial(
        rate=found.transactions / found.seconds,
        latency=found.metrics()["latency"] if found.transactions else 0.0,
        warmup_seconds=looks[-1].seconds,
        warmup_transactions=sum(each.end < start for each in transactions) * warm,
        writes=writes,
        waits=max(asleep, reading * (not writes)) >= _WAITING_GLANCES,
        parallel=workers > 0,
    )


def has_levelled(looks: Sequence[Look]) -> bool:
    """Judged on the last quarter, and the one before it."""
    last = looks[-1]
    middle, late = (
        next(look for look in reversed(looks) if look.seconds <= last.seconds * share)
        for share in (0.5, 0.75)
    )
    if middle == late or last.seconds < _SHORTEST_WARM_UP:
        return False
    seconds = last.seconds - late.seconds
    # By work done, since on a busy machine caches fill more slowly.
    if last.peak_bytes - late.peak_bytes > _SETTLED_BYTES_PER_SECOND * max(0, last.cpu - late.cpu):
        return False
    done = last.transactions - late.transactions
    earlier_rate = (late.transactions - middle.transactions) / (late.seconds - middle.seconds)
    return done < _ENOUGH_TO_COMPARE or done / seconds <= _RISE * earlier_rate
