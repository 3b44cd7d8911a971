"""What a step does when it runs alone, which decides how it may be repeated and paired."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass

from pgweigh.cluster import procfs
from pgweigh.probes.base import Subject
from pgweigh.probes.outside import stolen_seconds

_ROUND_TRIP_SECONDS = 0.0003
"""Waking two idle CPUs can take this long, and is no wait of the server's."""


@dataclass(frozen=True)
class Behaviour:
    """Of one execution."""

    seconds: float
    cpu: float
    """Of server and client."""
    waiting: float = 0.0
    """Seconds in which neither server nor client ran or wanted to."""
    parallel: bool = False
    """Several processes worked at once."""
    disk_bytes: float = 0.0
    """Read from or written to storage."""
    queued: float = 0.0
    """Seconds lost to other work on the machine."""
    executions: int = 1
    """How many were observed."""
    read_bytes: float = 0.0
    """From storage, by the backend or by I/O workers."""


@dataclass(frozen=True)
class WriteMarks:
    """These move when something is written."""

    wal: int
    next_xid: int
    own_xid: str
    """Of the open transaction of the script's session, if it has one."""


def write_marks(subject: Subject) -> WriteMarks:
    ((wal, next_xid, own_xid),) = subject.monitor().ask(
        "SELECT pg_current_wal_insert_lsn() - '0/0', txid_snapshot_xmax(txid_current_snapshot()),"
        f" (SELECT backend_xid FROM pg_stat_activity WHERE pid = {subject.backend_pid or 0})"
    )
    return WriteMarks(int(wal), int(next_xid), own_xid)


@dataclass(frozen=True)
class _Totals:
    server_cpu: float
    ended_cpu: float
    client_cpu: float
    backend: procfs.Scheduling
    client_queued: float
    stolen: float
    disk_bytes: int
    read_bytes: int


def _totals(subject: Subject) -> _Totals:
    clients = [threading.get_native_id(), *(client.pid for client in subject.group.clients)]
    return _Totals(
        subject.group.server_cpu_seconds(),
        procfs.reaped_cpu_seconds(subject.server.pid or 0),
        subject.group.client_cpu_seconds(),
        procfs.scheduling(subject.backend_pid or 0),
        sum(procfs.scheduling(pid).queued_seconds for pid in clients),
        stolen_seconds(),
        sum(map(procfs.disk_bytes, subject.server.pids())),
        sum(map(procfs.read_bytes, subject.server.pids())),
    )


def observe(
    subject: Subject, run: Callable[[], float], executions: int = 1, round_trips: int = 1
) -> Behaviour:
    """Call `run`, which returns its elapsed seconds."""
    before = _totals(subject)
    seconds = run()
    after = _totals(subject)
    server_cpu = max(0.0, after.server_cpu - before.server_cpu)
    cpu = server_cpu + max(0.0, after.client_cpu - before.client_cpu)
    queued = max(0.0, after.backend.queued_seconds - before.backend.queued_seconds)
    waiting = seconds - cpu - queued
    # A client may stand in the run queue while the server sleeps, so that excuses no real sleep.
    if after.backend.sleeps - before.backend.sleeps <= 1.25 * round_trips:
        elsewhere = after.client_queued - before.client_queued + after.stolen - before.stolen
        queued += min(max(0.0, waiting), max(0.0, elsewhere))
        waiting -= elsewhere + _ROUND_TRIP_SECONDS * round_trips
    workers_ended = after.ended_cpu - before.ended_cpu > 0.05 * server_cpu
    parallel = (workers_ended and bool(subject.backend_pid)) or server_cpu > 1.1 * seconds + 0.001
    return Behaviour(
        seconds / executions,
        cpu / executions,
        max(0.0, waiting) / executions,
        parallel,
        max(0, after.disk_bytes - before.disk_bytes) / executions,
        # If it is parallel, it queues behind its own workers as likely as not.
        0.0 if parallel else min(queued, seconds) / executions,
        executions,
        max(0, after.read_bytes - before.read_bytes) / executions,
    )
