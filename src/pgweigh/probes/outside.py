"""Evidence of other work on the machine. It never comes from the measured values."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable, Collection, Iterator
from operator import add, sub
from pathlib import Path
from typing import NamedTuple, Self

import psutil

from pgweigh import hardware, process
from pgweigh.cluster import procfs

_KERNEL_THREAD_PARENT = 2
_BUSY_CPUS = 0.25
_BUSY_SHARE = 0.1
_BUSY_SHARE_WHEN_PINNED = 0.25
"""Work on other cores then only competes for caches, memory and power."""
_STOLEN_CPUS = 0.1
_THROTTLED_SHARE = 0.02
_TICK_ERROR_SECONDS = 0.1
_BEAT_SECONDS = 0.1
_SUSPENDED_SECONDS = 0.6


def stolen_seconds() -> float:
    """A running total of the time that the hypervisor gave to others."""
    return float(psutil.cpu_times().steal)


class _Load(NamedTuple):
    """In seconds, on some CPUs."""

    elapsed: float = 0.0
    others: float = 0.0
    stolen: float = 0.0


def _own_seconds() -> float:
    ours = [os.getpid(), *(child.pid for child in psutil.Process().children(recursive=True))]
    return sum(procfs.cpu_seconds(pid) + procfs.reaped_cpu_seconds(pid) for pid in ours)


def _kernel_seconds() -> float:
    """Kernel threads write back the workload's own files."""
    if not procfs.is_kernel_thread(_KERNEL_THREAD_PARENT):
        return 0.0
    return sum(map(procfs.cpu_seconds, procfs.children(_KERNEL_THREAD_PARENT)))


class OutsideLoad:
    """Watches while it is entered: the CPUs that pgweigh may use, and their siblings."""

    def __init__(self, cpus: Collection[int] = process.ALL_CPUS, root: Path | None = None) -> None:
        self._root = root or hardware.ROOT
        self._topology = hardware.Topology(cpus, self._root)
        self._cgroup = hardware.Cgroup(self._root)
        self._cpus = {each for cpu in cpus for each in self._topology.core_of(cpu)}
        self._on_core = _Load()
        self.timed = self._throttled = 0.0
        self._unpinned = False

    def _totals(self, cpus: Collection[int], ours: Callable[[], float]) -> _Load:
        times = hardware.cpu_times(cpus, procfs.TICKS_PER_SECOND, self._root)
        return _Load(time.monotonic(), times.busy - ours() - _kernel_seconds(), times.stolen)

    @contextlib.contextmanager
    def timing(self, cpu: int | None, builds_seconds: Callable[[], float]) -> Iterator[None]:
        """Surround a step. `cpu` is where the builds are pinned, if they are."""

        def totals() -> _Load:
            if cpu is None:
                return _Load()
            core = self._topology.core_of(cpu)
            return self._totals(core, lambda: builds_seconds() + time.process_time())

        self._unpinned |= cpu is None
        before, throttled, began = totals(), self._cgroup.throttled_seconds(), time.monotonic()
        yield
        self._on_core = _Load(*map(add, self._on_core, map(sub, totals(), before)))
        self._throttled += self._cgroup.throttled_seconds() - throttled
        self.timed += time.monotonic() - began

    def __enter__(self) -> Self:
        self.suspended = 0.0
        """Seconds for which pgweigh itself stood still, as after Ctrl-Z."""
        self._start = self._totals(self._cpus, _own_seconds)
        self._over = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self._heart.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._heart.join()

    def _beat(self) -> None:
        def idle_seconds() -> float:
            queued = procfs.scheduling(threading.get_native_id()).queued_seconds
            return time.monotonic() - time.process_time() - queued

        last, over = idle_seconds(), False
        while not over:
            over = self._over.wait(_BEAT_SECONDS)
            before, last = last, idle_seconds()
            if last - before > _SUSPENDED_SECONDS:
                self.suspended += last - before

    def disturbance(self) -> str | None:
        if self.suspended:
            return f"pgweigh was suspended for {self.suspended:.0f} s"
        whole, core = (
            _Load(*map(sub, self._totals(self._cpus, _own_seconds), self._start)),
            self._on_core,
        )
        share = _BUSY_SHARE if self._unpinned or not core.elapsed else _BUSY_SHARE_WHEN_PINNED
        if _exceeds(whole.others, max(_BUSY_CPUS, share * len(self._cpus)), whole):
            return f"other processes used {whole.others / whole.elapsed:.1f} CPUs"
        if _exceeds(core.others, _BUSY_CPUS, core):
            return f"other processes used {core.others / core.elapsed:.1f} CPUs of the pinned core"
        for load, cpus in ((whole, max(1, len(self._cpus) / 4)), (core, 1)):
            if _exceeds(load.stolen, _STOLEN_CPUS * cpus, load):
                return f"the hypervisor took {load.stolen / load.elapsed:.1f} CPUs"
        if self._throttled > _THROTTLED_SHARE * self.timed + _TICK_ERROR_SECONDS:
            return f"the cgroup's CPU limit held the builds back for {self._throttled:.1f} s"
        return None


def _exceeds(seconds: float, cpus: float, load: _Load) -> bool:
    return seconds > cpus * load.elapsed + _TICK_ERROR_SECONDS
