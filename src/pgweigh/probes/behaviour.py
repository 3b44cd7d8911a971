"""How a step spends its time when it runs alone, which decides its schedule."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable
from dataclasses import dataclass

import psutil

from pgweigh.cluster import Server, procfs
from pgweigh.probes.cpu import server_cpu_seconds
from pgweigh.probes.outside import stolen_seconds

_ROUND_TRIP_SECONDS = 0.0003
"""Waking two idle CPUs can take this long, and is no wait of the server's."""


@dataclass(frozen=True)
class Behaviour:
    """Of one execution."""

    seconds: float
    cpu: float
    waiting: float = 0.0
    """Seconds in which neither server nor client ran or wanted to."""
    parallel: bool = False
    """Several of the server's processes worked at once."""
    disk_bytes: float = 0.0
    """Read from or written to storage."""
    queued: float = 0.0
    """Seconds lost to other work on the machine."""


@dataclass(frozen=True)
class _Totals:
    server_cpu: float
    ended_cpu: float
    backend: procfs.Scheduling
    client_cpu: float
    client_queued: float
    stolen: float
    disk_bytes: int


def _totals(server: Server, backend: int, client: int) -> _Totals:
    disk_bytes = 0
    with contextlib.suppress(psutil.Error):
        counters = psutil.Process(backend).io_counters()
        disk_bytes = counters.read_bytes + counters.write_bytes
    clients = (client, threading.get_native_id())
    return _Totals(
        server_cpu_seconds(server),
        procfs.reaped_cpu_seconds(server.pid or 0),
        procfs.scheduling(backend),
        procfs.cpu_seconds(client),
        sum(procfs.scheduling(pid).queued_seconds for pid in clients),
        stolen_seconds(),
        disk_bytes,
    )


def observe(
    run: Callable[[], float],
    server: Server,
    *,
    backend: int,
    client: int,
    executions: int,
    round_trips: int,
) -> Behaviour:
    """Call `run`, which returns its elapsed seconds."""
    before = _totals(server, backend, client)
    seconds = run()
    after = _totals(server, backend, client)
    cpu = max(0.0, after.server_cpu - before.server_cpu)
    queued = (
        max(0.0, after.backend.queued_seconds - before.backend.queued_seconds)
        + (after.client_queued - before.client_queued)
        + (after.stolen - before.stolen)
    )
    waiting = max(0.0, seconds - cpu - (after.client_cpu - before.client_cpu) - queued)
    slept_only_for_client = after.backend.sleeps - before.backend.sleeps <= 1.25 * round_trips + 1
    if slept_only_for_client and waiting < _ROUND_TRIP_SECONDS * round_trips:
        waiting = 0.0
    workers_ended = after.ended_cpu - before.ended_cpu > 0.05 * cpu
    parallel = workers_ended or cpu > 1.1 * seconds + 0.001
    if parallel:
        queued = 0.0  # behind its own workers, as likely as not
    return Behaviour(
        seconds / executions,
        cpu / executions,
        waiting / executions,
        parallel,
        max(0, after.disk_bytes - before.disk_bytes) / executions,
        min(queued, seconds) / executions,
    )
