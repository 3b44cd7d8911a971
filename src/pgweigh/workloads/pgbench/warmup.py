"""Run until the rate has levelled off."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

from pgweigh.cluster import procfs
from pgweigh.workloads.pgbench.running import RunningPgbench

NEVER_LEVELLED = 'The rate had not levelled off when the warm-up ended; set a longer "warmup".'
_LIMIT_SECONDS = 20.0
_LEAST_SECONDS = 0.3
_LOOK_SECONDS = 0.05
_RISE = 1.05
_ENOUGH_TO_COMPARE = 1500
"""The log grows by about 130 lines at a time, which hides a rise among fewer."""
_SETTLED_BYTES_PER_SECOND = 500_000
"""Catalog caches fill at about 50 MB for a second of work, so this costs about 1%."""


class Look(NamedTuple):
    seconds: float
    transactions: int
    peak_bytes: int
    """The backends' private memory. Unlike the rate, it shows caches filling without noise."""
    cpu: float
    """The backends' seconds of work."""


def has_levelled(looks: Sequence[Look]) -> bool:
    """Judged on the last quarter, and the one before it."""
    last = looks[-1]
    middle, late = (
        next(look for look in reversed(looks) if look.seconds <= last.seconds * share)
        for share in (0.5, 0.75)
    )
    if middle == late:
        return False
    seconds = last.seconds - late.seconds
    # By work done, since a build that shares a CPU fills its caches more slowly.
    if last.peak_bytes - late.peak_bytes > _SETTLED_BYTES_PER_SECOND * max(0, last.cpu - late.cpu):
        return False
    done = last.transactions - late.transactions
    earlier_rate = (late.transactions - middle.transactions) / (late.seconds - middle.seconds)
    return done < _ENOUGH_TO_COMPARE or done / seconds <= _RISE * earlier_rate


def warm_up(pgbench: RunningPgbench, latency: float) -> bool:
    """Returns whether the rate levelled off within the limit. `latency` is a guess, or 0."""
    least = min(max(_LEAST_SECONDS, 2 * latency), _LIMIT_SECONDS)
    started = time.monotonic()
    looks = [Look(0.0, 0, 0, 0.0)]
    while looks[-1].seconds < _LIMIT_SECONDS:
        pgbench.let_run(_LOOK_SECONDS)
        backends = pgbench.backends()
        cpu = sum(map(procfs.cpu_seconds, backends))
        private = sum(procfs.status_number(pid, "RssAnon") for pid in backends) * 1024
        peak = max(private, looks[-1].peak_bytes)
        looks.append(Look(time.monotonic() - started, pgbench.logged(), peak, cpu))
        if looks[-1].seconds >= least and has_levelled(looks):
            return True
    return False
