"""Stop a server and its psql in the middle of a statement, at a moment when that hides nothing."""

from __future__ import annotations

import signal
import time
from collections.abc import Collection

from pgweigh.cluster import procfs
from pgweigh.cluster.server import Server

_GLANCE_SECONDS = 0.00005


class Freezer:
    """For one turn. `working` are its psql and its backend; `spared` are never stopped.

    The postmaster runs on, so that it still ends the server if pgweigh is killed.
    """

    def __init__(
        self, server: Server, working: Collection[int], spared: Collection[int], *, parallel: bool
    ) -> None:
        self._server = server
        self._postmaster = server.pid or 0
        self._working = set(working)
        self._spared = set(spared)
        self._parallel = parallel
        self._helpers = self._processes() - self._working
        self._frozen: list[int] = []

    def _processes(self) -> set[int]:
        return (set(procfs.children(self._postmaster)) - self._spared) | self._working

    def pause(self) -> bool:
        """Only while the statement computes and nothing waits for a disk."""
        states = {pid: procfs.state(pid) for pid in self._processes()}
        running = {pid for pid, state in states.items() if state == procfs.RUNNING}
        computing = running - self._helpers if self._parallel else running & self._working
        if not computing or procfs.ON_DISK in states.values():
            return False
        self._freeze([*running, *(states.keys() - running)])
        # A write under way ends first, and the postmaster may be starting a worker.
        while any(
            procfs.state(pid) in (procfs.RUNNING, procfs.ON_DISK)
            for pid in (*running, self._postmaster)
        ):
            self._server.deadline.check("a pause")
            time.sleep(_GLANCE_SECONDS)
        self._freeze(self._processes() - states.keys())
        return True

    def _freeze(self, pids: Collection[int]) -> None:
        self._frozen += pids
        procfs.send(pids, signal.SIGSTOP)

    def resume(self) -> None:
        # The busy ones last, or they could take the CPU from us before the others have been told.
        procfs.send(reversed(self._frozen), signal.SIGCONT)
        self._frozen = []
