"""What Linux tells about processes, and pinning them. A port to another system starts here."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import psutil

from pgweigh import process

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
RUNNING, SLEEPING, ON_DISK, STOPPED = "R", "S", "D", "T"
_LISTS_CHILDREN = Path(f"/proc/self/task/{os.getpid()}/children").exists()


def _read(path: str) -> str:
    """Empty if the process has gone."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - read often, between slices
            return file.readall().decode(errors="replace")
    except OSError:
        return ""


def children(pid: int) -> list[int]:
    if _LISTS_CHILDREN:
        return [int(word) for word in _read(f"/proc/{pid}/task/{pid}/children").split()]
    try:
        return [child.pid for child in psutil.Process(pid).children()]
    except psutil.Error:
        return []


def family(pid: int) -> list[int]:
    """A process and all its descendants."""
    pids = [pid]
    for parent in pids:
        pids.extend(children(parent))
    return pids


def _stat_fields(pid: int) -> list[str]:
    """Those after the program's name, which may hold spaces; none if the process has gone."""
    return _read(f"/proc/{pid}/stat").rpartition(")")[2].split()


def state(pid: int) -> str:
    """The letter that ps shows; empty if the process has gone."""
    fields = _stat_fields(pid)
    return fields[0] if fields else ""


def process_group(pid: int) -> int:
    """0 if the process has gone."""
    fields = _stat_fields(pid)
    return int(fields[2]) if fields else 0


def send(pids: Iterable[int], number: signal.Signals) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def cpu_seconds(pid: int) -> float:
    """To the nanosecond, in user and kernel mode; 0 once the process is reaped."""
    try:
        # This is clock_getcpuclockid(), which Python does not offer.
        return time.clock_gettime((~pid << 3) | 2)
    except OSError:
        return 0.0


def reaped_cpu_seconds(pid: int) -> float:
    """Of the children that have ended, to the clock tick."""
    fields = _stat_fields(pid)
    return (int(fields[13]) + int(fields[14])) / TICKS_PER_SECOND if fields else 0.0


def family_cpu_seconds(pid: int) -> float:
    """With its children, and all that it has reaped. Those are rounded to the tick."""
    while True:
        # A process that ends during the sum would be counted twice or not at all.
        pids, ended = [pid, *children(pid)], reaped_cpu_seconds(pid)
        living = sum(map(cpu_seconds, pids))
        if ended == reaped_cpu_seconds(pid):
            return living + ended


def title(pid: int) -> str:
    return _read(f"/proc/{pid}/cmdline")


def disk_bytes(pid: int) -> int:
    """Read from storage or made dirty, by the process and its children that have ended."""
    return _io_bytes(pid, "read_bytes", "write_bytes")


def read_bytes(pid: int) -> int:
    """From storage, also through io_uring."""
    return _io_bytes(pid, "read_bytes")


def _io_bytes(pid: int, *names: str) -> int:
    lines = _read(f"/proc/{pid}/io").splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(names))


@dataclass(frozen=True)
class Scheduling:
    queued_seconds: float
    """Ready to run while others had the CPU."""
    sleeps: int
    """How often it gave up the CPU by itself."""


def scheduling(pid: int) -> Scheduling:
    fields = _read(f"/proc/{pid}/schedstat").split()
    queued = int(fields[1]) / 1e9 if fields else 0.0
    return Scheduling(queued, status_number(pid, "voluntary_ctxt_switches"))


def status_number(pid: int, name: str) -> int:
    """A field of /proc/PID/status; 0 if the process has gone."""
    value = _read(f"/proc/{pid}/status").partition(f"\n{name}:")[2].split(None, 1)
    return int(value[0]) if value else 0


def is_blocked_on(pid: int, descriptor: int) -> bool:
    """Whether the process sits in a system call on the pipe that we hold as `descriptor`."""
    call = _read(f"/proc/{pid}/syscall").split()
    try:
        theirs = Path(f"/proc/{pid}/fd/{int(call[1], 16)}").stat()
    except (IndexError, ValueError, OSError):
        return False
    return os.path.samestat(theirs, os.fstat(descriptor)) and state(pid) != STOPPED


def pin(pids: Iterable[int], cpus: Collection[int]) -> None:
    for pid in pids:
        try:
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(pid, cpus)
        except PermissionError:
            # Root in a container may not move another user's process, but that user may.
            argv = ["taskset", "-pc", ",".join(map(str, cpus)), str(pid)]
            process.run(argv, user=process.server_user(), check=False)


def is_kernel_thread(pid: int) -> bool:
    fields = _stat_fields(pid)
    return bool(fields) and bool(int(fields[6]) & 0x00200000)  # PF_KTHREAD
