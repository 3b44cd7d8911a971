"""CPU time of a whole server: backends, workers and helpers, living or ended."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from pgweigh.probes.base import Probe, Reading, Subject


class CpuProbe(Probe):
    @contextlib.contextmanager
    def watch(self, subject: Subject, step: str) -> Iterator[list[Reading]]:
        readings: list[Reading] = []
        before = subject.cpu_seconds()
        yield readings
        readings.append(Reading("cpu", max(0.0, subject.cpu_seconds() - before)))


class CpuByServerProbe(Probe):
    """The follower's share includes what it still has to replay when a turn ends."""

    @contextlib.contextmanager
    def watch(self, subject: Subject, step: str) -> Iterator[list[Reading]]:
        follower = subject.follower
        assert follower

        def primary() -> float:
            return subject.cpu_seconds() - follower.server.cpu_seconds()

        readings: list[Reading] = []
        subject.settle()
        before = primary(), follower.cpu_seconds()
        yield readings
        readings.append(Reading("primary_cpu", max(0.0, primary() - before[0])))
        subject.settle()
        readings.append(
            Reading("follower_cpu", round(max(0.0, follower.cpu_seconds() - before[1]), 9))
        )
