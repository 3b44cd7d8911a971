"""The CPUs' layout and the cgroup's limits, from /sys and /proc under a given root."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from pgweigh import process

ROOT = Path("/")
_SLOW_CORE = 0.85
"""Of the quickest core's capacity. Cores of one kind differ by a few percent too."""


def read(path: Path) -> str:
    """Empty if the kernel does not offer it."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _cpu_list(text: str) -> set[int]:
    ranges = (part.split("-") for part in text.split(",") if part)
    return {cpu for ends in ranges for cpu in range(int(ends[0]), int(ends[-1]) + 1)}


class Topology:
    def __init__(self, cpus: Collection[int], root: Path = ROOT) -> None:
        self._cpus = set(cpus)
        self._devices = root / "sys/devices"

    def _fact(self, cpu: int, name: str) -> str:
        return read(self._devices / f"system/cpu/cpu{cpu}" / name)

    def core_of(self, cpu: int) -> set[int]:
        """The CPU with its SMT siblings, whether or not pgweigh may use them."""
        return {cpu} | _cpu_list(self._fact(cpu, "topology/thread_siblings_list"))

    @functools.cached_property
    def efficiency_cpus(self) -> set[int] | None:
        """None if all cores are of one kind."""
        if atoms := _cpu_list(read(self._devices / "cpu_atom/cpus")):
            return atoms
        if performance := _cpu_list(read(self._devices / "cpu_core/cpus")):
            return self._cpus - performance
        for name in ("cpu_capacity", "cpufreq/cpuinfo_max_freq"):
            speeds = {cpu: int(self._fact(cpu, name) or 0) for cpu in self._cpus}
            if slow := {cpu for cpu in speeds if speeds[cpu] < _SLOW_CORE * max(speeds.values())}:
                return slow
        return None

    def best_first(self) -> list[int]:
        """One thread of each core before any second one, and performance cores before others."""

        def rank(cpu: int) -> tuple[bool, bool, int]:
            core = self.core_of(cpu) & self._cpus
            # From the last core, because the first takes most of the interrupts.
            return cpu != max(core), cpu in (self.efficiency_cpus or ()), -min(core)

        return sorted(self._cpus, key=rank)

    def describe(self, cpu: int) -> str:
        words = [f"CPU {cpu}"]
        if self.efficiency_cpus is not None:
            slow = cpu in self.efficiency_cpus
            words.append("(an efficiency core)" if slow else "(a performance core)")
        return " ".join(words)


@dataclass(frozen=True)
class CpuTimes:
    busy: float
    stolen: float
    """Given to others by the hypervisor."""


def cpu_times(cpus: Collection[int], ticks_per_second: int, root: Path = ROOT) -> CpuTimes:
    """Running totals. psutil's list would shift where a CPU is offline."""
    names = {f"cpu{cpu}" for cpu in cpus}
    lines = map(str.split, read(root / "proc/stat").splitlines())
    rows = [[int(word) for word in line[1:9]] for line in lines if line[0] in names]
    busy, stolen = sum(sum(row[:3]) for row in rows), sum(row[7] for row in rows)
    return CpuTimes(busy / ticks_per_second, stolen / ticks_per_second)


class Cgroup:
    """pgweigh's own, in version 1 or 2. A limit on any group above it binds too."""

    def __init__(self, root: Path = ROOT) -> None:
        self._directories: list[Path] = []
        for line in read(root / "proc/self/cgroup").splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or {"cpu", "memory"} & set(controllers.split(",")):
                own = Path(path.lstrip("/"))
                mount = root / "sys/fs/cgroup" / controllers
                self._directories += [mount / each for each in (own, *own.parents)]

    def _quotas(self) -> Iterator[tuple[Path, float]]:
        for directory in self._directories:
            first_version = (read(directory / f"cpu.cfs_{name}_us") for name in ("quota", "period"))
            words = read(directory / "cpu.max").split() or list(first_version)
            if words[0].isdigit():
                yield directory, int(words[0]) / int(words[1])

    @functools.cached_property
    def cpus(self) -> float:
        return min((quota for _, quota in self._quotas()), default=math.inf)

    @functools.cached_property
    def memory_bytes(self) -> float:
        names = ("memory.max", "memory.high", "memory.limit_in_bytes")
        limits = (read(directory / name) for directory in self._directories for name in names)
        return min((int(limit) for limit in limits if limit.isdigit()), default=math.inf)

    def throttled_seconds(self) -> float:
        """A running total."""
        seconds = 0.0
        for directory, _ in self._quotas() if self.cpus < math.inf else ():
            for name, value in map(str.split, read(directory / "cpu.stat").splitlines()):
                with contextlib.suppress(KeyError):
                    seconds += int(value) / {"throttled_usec": 1e6, "throttled_time": 1e9}[name]
        return seconds

    def describe(self) -> str | None:
        """Its limits, where they are below what the machine has."""
        limits = [f"{self.cpus:g} CPUs"] * (self.cpus < len(process.ALL_CPUS))
        if self.memory_bytes < psutil.virtual_memory().total:
            limits.append(f"{self.memory_bytes / 2**30:.1f} GB")
        return " and ".join(limits) or None


TOPOLOGY = Topology(process.ALL_CPUS)
CGROUP = Cgroup()


def usable_cpus() -> int:
    """How many processes can compute at once."""
    return max(1, int(min(len(process.ALL_CPUS), CGROUP.cpus)))


def usable_memory() -> float:
    return min(psutil.virtual_memory().total, CGROUP.memory_bytes)
