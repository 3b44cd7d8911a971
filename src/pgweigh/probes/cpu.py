"""CPU time of a whole server: backends, workers and helpers, living or ended."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from pgweigh.cluster import Server, procfs
from pgweigh.probes.base import Probe, Reading, Subject


def server_cpu_seconds(server: Server) -> float:
    """Exact, but for up to two clock ticks over a span in which a process ended."""
    if (postmaster := server.pid) is None:
        return 0.0
    while True:
        # A process that ends during the sum would be counted twice or not at all.
        children = procfs.children(postmaster)
        ended = procfs.reaped_cpu_seconds(postmaster)
        living = sum(map(procfs.cpu_seconds, [postmaster, *children]))
        if ended == procfs.reaped_cpu_seconds(postmaster):
            return living + ended


class CpuProbe(Probe):
    @contextlib.contextmanager
    def watch(self, subject: Subject, step: str) -> Iterator[list[Reading]]:
        readings: list[Reading] = []
        before = subject.cpu_seconds()
        yield readings
        readings.append(Reading("cpu", max(0.0, subject.cpu_seconds() - before)))
