"""What all processes of a counting build's server execute, read from their counters' files."""

from __future__ import annotations

import contextlib
from array import array
from collections.abc import Iterator

import psutil

from pgweigh.builds.kept_assembly import elf_section
from pgweigh.cluster import Workspace, remove_tree
from pgweigh.counting.assembly import BLOCKS
from pgweigh.counting.build import CountingBuild
from pgweigh.counting.counts import Block
from pgweigh.probes.base import Probe, Reading, Subject
from pgweigh.probes.new_backends import new_backends_awaited

_PAGE = 4096


class CountedProbe(Probe):
    """It reads `instructions`, and keeps the blocks that were executed."""

    def __init__(self, counting: CountingBuild, workspace: Workspace) -> None:
        super().__init__()
        self.build = counting.build
        self._files = workspace.server_directory("counters")
        self.launcher = ("env", f"PGWEIGH_COUNTERS={self._files}")
        # One tick of these processes can outweigh a short step.
        self.settings = {"bgwriter_delay": "10s", "wal_writer_delay": "10s"}
        self._tables = {
            name: array("Q", elf_section(path, BLOCKS) or b"")
            for name, path in counting.binaries.items()
        }
        self._earlier: dict[str, bytes] = {}
        self.executed: set[Block] = set()

    @contextlib.contextmanager
    def watch(self, subject: Subject, step: str) -> Iterator[list[Reading]]:
        readings: list[Reading] = []
        list(self._read())
        with new_backends_awaited(subject):
            yield readings
        readings.append(Reading("instructions", self.take()))

    def take(self) -> int:
        """The instructions since the last reading."""
        total = 0
        for name, now, before in self._read():
            table = self._tables[name]
            for at, count in _increases(now, before):
                weight, number = divmod(table[2 * at + 1], 1 << 32)
                self.executed.add((table[2 * at], number))
                total += weight * count
        return total

    def _read(self) -> Iterator[tuple[str, bytes, bytes]]:
        """Each binary's counters in each process, now and at the last reading."""
        for path in self._files.iterdir():
            pid, _, name = path.name.partition("-")
            has_ended = not psutil.pid_exists(int(pid))
            now = path.read_bytes()
            yield name, now, self._earlier.pop(path.name, b"").ljust(len(now), b"\0")
            if has_ended:
                path.unlink()
            else:
                self._earlier[path.name] = now

    def close(self) -> None:
        remove_tree(self._files)


def _increases(now: bytes, before: bytes) -> Iterator[tuple[int, int]]:
    for start in range(0, len(now), _PAGE):
        new, old = now[start : start + _PAGE], before[start : start + _PAGE]
        if new != old:
            pairs = enumerate(zip(array("Q", new), array("Q", old), strict=True), start // 8)
            yield from ((at, later - earlier) for at, (later, earlier) in pairs if later != earlier)
