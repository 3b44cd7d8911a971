"""`memory`: the most private memory that the backend held at one time."""

from __future__ import annotations

import contextlib
import mmap
import os
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pgweigh import hardware
from pgweigh.cluster import procfs
from pgweigh.probes.base import Probe, Reading, Subject

_INTERVAL_SECONDS = 0.001
_EXACT = re.compile(r"^Anonymous:\s*(\d+) kB", re.MULTILINE)
_FIELD = re.compile(r"^(VmHWM|RssAnon|RssFile|RssShmem):\s*(\d+) kB", re.MULTILINE)


def mark_error_bytes(cpus: int) -> int:
    """The counters behind /proc/PID/status may each lag by a batch of pages on every CPU."""
    return max(1 << 20, cpus * max(32, 2 * cpus) * mmap.PAGESIZE)


@dataclass
class _Peaks:
    private: int = 0
    shared: int = 0
    resident: int = 0
    """The kernel's mark, which misses no peak but includes shared buffers and code."""
    has_own_mark: bool = True

    def look(self, directory: Path) -> None:
        with contextlib.suppress(OSError, KeyError):  # it has ended
            status = (directory / "status").read_text(errors="replace")
            fields = {name: int(size) << 10 for name, size in _FIELD.findall(status)}
            # It takes the right to trace the process, which root in a container may lack.
            exact = _EXACT.search(hardware.read(directory / "smaps_rollup"))
            self.private = max(self.private, int(exact[1]) << 10 if exact else fields["RssAnon"])
            self.shared = max(self.shared, fields["RssFile"] + fields["RssShmem"])
            self.resident = fields["VmHWM"] if self.has_own_mark else 0

    def peak(self) -> int:
        between_looks = self.resident - self.shared
        error = mark_error_bytes(os.cpu_count() or 1)
        return between_looks if between_looks > self.private + error else self.private


def _reset_mark(pid: int) -> bool:
    try:
        Path(f"/proc/{pid}/clear_refs").write_text("5")
    except OSError:
        return False
    return True


class MemoryProbe(Probe):
    """Without one backend to watch, it gives the largest of the processes that worked."""

    @contextlib.contextmanager
    def watch(self, subject: Subject, step: str) -> Iterator[list[Reading]]:
        readings: list[Reading] = []
        used = {pid: procfs.cpu_seconds(pid) for pid in _watched(subject)}
        peaks = {pid: _Peaks(has_own_mark=_reset_mark(pid)) for pid in used}
        ended = threading.Event()

        def look() -> None:
            for pid in _watched(subject):
                peaks.setdefault(pid, _Peaks()).look(Path(f"/proc/{pid}"))

        def keep_looking() -> None:
            while not ended.wait(_INTERVAL_SECONDS):
                look()

        looker = threading.Thread(target=keep_looking, daemon=True)
        looker.start()
        try:
            yield readings
        finally:
            ended.set()
            looker.join()
        look()
        worked = [
            found.peak()
            for pid, found in peaks.items()
            if pid == subject.backend_pid or procfs.cpu_seconds(pid) != used.get(pid)
        ]
        if any(worked):
            readings.append(Reading("memory", max(worked), "peak"))
        else:
            self.explain_gap(subject, step, ["memory"], "no server process was seen at work")


def _watched(subject: Subject) -> list[int]:
    if backend := subject.backend_pid:
        return [backend]
    return [pid for pid in subject.server.pids()[1:] if pid not in subject.group.bystanders]
