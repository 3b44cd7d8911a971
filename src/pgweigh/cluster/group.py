"""One build's servers and clients, which are pinned, paused and timed together."""

from __future__ import annotations

import contextlib
import signal
import threading
import time
from collections.abc import Collection, Iterator
from typing import Any, Self

from pgweigh import process, reaper
from pgweigh.cluster import procfs
from pgweigh.cluster.clock import Clock
from pgweigh.cluster.server import Server
from pgweigh.deadline import POLL_SECONDS, Deadline

_GLANCE_SECONDS = 0.00005
_SERVES_A_CLIENT = ("[local]", "parallel worker")


class Group:
    """Postmasters are never paused, so that they still end their servers if pgweigh is killed."""

    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline
        self.clock = Clock()
        self.servers: list[Server] = []
        self.clients: list[process.Process] = []
        self.bystanders: set[int] = set()
        """Backends whose work is not the build's. They are neither paused nor counted."""
        self._cpus: Collection[int] = process.ALL_CPUS
        self._ended_clients_cpu = 0.0
        self._frozen: list[int] | None = None
        self._change = threading.Condition()
        self._strays: set[int] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._forget_strays()

    def spawn(self, argv: process.Argv, **keywords: Any) -> process.Process:
        """Start a client, as `process.spawn` does. The caller ends it."""
        with self._thawed():
            self.clients.append(client := process.spawn(argv, cpus=self._cpus, **keywords))
        return client

    def start(self, server: Server) -> None:
        with self._thawed():
            server.launch(self._cpus)
        server.wait_until_ready()

    @contextlib.contextmanager
    def _thawed(self) -> Iterator[None]:
        with self._change:
            while not self._change.wait_for(lambda: self._frozen is None, POLL_SECONDS):
                self.deadline.check("a pause")
            yield

    def wait(self, client: process.Process, activity: str) -> float:
        """Until a client ends, which ends what it has started too. Returns that moment."""
        try:
            process.wait_for_end(client, self.deadline, activity)
            ended = time.monotonic()
            self._ended_clients_cpu += procfs.family_cpu_seconds(client.pid)
        finally:
            process.kill(client)
        return ended

    def sleep(self, seconds: float, activity: str) -> None:
        """By the group's clock."""
        wake = self.clock.now() + seconds
        while (left := wake - self.clock.now()) > 0:
            self.deadline.sleep(max(left, 0.002), activity)

    def _postmasters(self) -> list[int]:
        return [pid for server in self.servers if (pid := server.pid)]

    def _client_pids(self) -> list[int]:
        living = (client for client in self.clients if client.returncode is None)
        return [pid for client in living for pid in procfs.family(client.pid)]

    def pids(self) -> list[int]:
        return [*(pid for server in self.servers for pid in server.pids()), *self._client_pids()]

    def pin(self, cpus: Collection[int]) -> None:
        """Also all that starts later."""
        self._cpus = cpus
        procfs.pin(self.pids(), cpus)

    def server_cpu_seconds(self) -> float:
        """A running total."""
        return sum(server.cpu_seconds() for server in self.servers)

    def client_cpu_seconds(self) -> float:
        living = (client.pid for client in self.clients if client.returncode is None)
        return self._ended_clients_cpu + sum(map(procfs.family_cpu_seconds, living))

    def checkpoint_bytes(self) -> int:
        """All the I/O of the running servers, once a checkpoint has written something."""
        # Postmasters last, since they take over the count of a child that ends meanwhile.
        moved = {pid: procfs.disk_bytes(pid) for each in self.servers for pid in each.pids()[::-1]}
        return sum(moved.values()) * any(moved[p] for p in moved if "checkpoint" in procfs.title(p))

    def _states(self, clients: Collection[int]) -> dict[int, str]:
        backends = (pid for parent in self._postmasters() for pid in procfs.children(parent))
        pids = (*clients, *(pid for pid in backends if pid not in self.bystanders))
        return {pid: procfs.state(pid) for pid in pids}

    def can_pause(self) -> bool:
        """Only while its work computes: a sleep would run on through the pause, and be hidden."""
        clients = self._client_pids()
        return any(
            not clients or pid in clients or any(w in procfs.title(pid) for w in _SERVES_A_CLIENT)
            for pid, state in self._states(clients).items()
            if state == procfs.RUNNING
        )

    def freeze(self) -> None:
        """The clock runs on until I/O that is under way has ended, and so does all other work."""
        with self._change:
            frozen = self._frozen = []
            at_rest = time.monotonic()
            while True:
                clients = self._client_pids()
                states = {p: s for p, s in self._states(clients).items() if p not in frozen}
                if not states:
                    return self.clock.stop(at_rest)
                self._insure(set(clients) - {client.pid for client in self.clients})
                on_disk = [pid for pid in states if states[pid] == procfs.ON_DISK and not frozen]
                # The busy ones first, or they would start more work for the others.
                new = on_disk or sorted(states, key=lambda pid: states[pid] != procfs.RUNNING)
                frozen += new
                procfs.send(new, signal.SIGSTOP)
                busy = [pid for pid in new if states[pid] != procfs.SLEEPING]
                while any(map(_is_busy, (*busy, *self._postmasters()))):
                    self.deadline.check("a pause")
                    time.sleep(_GLANCE_SECONDS)
                at_rest = time.monotonic()

    def thaw(self) -> None:
        with self._change:
            if self._frozen is not None:
                self.clock.start(time.monotonic())
                # The busy ones last, or they could take the CPU from us before all have been told.
                procfs.send(reversed(self._frozen), signal.SIGCONT)
                self._forget_strays()
                self._frozen = None
                self._change.notify_all()

    def _forget_strays(self) -> None:
        reaper.forget(self._strays)
        self._strays.clear()

    def _insure(self, pids: Collection[int]) -> None:
        """What has left its client's process group would stay stopped if pgweigh were killed."""
        groups = {client.pid for client in self.clients}
        self._strays |= {pid for pid in pids if procfs.process_group(pid) not in groups}
        reaper.watch(self._strays)


def _is_busy(pid: int) -> bool:
    if (state := procfs.state(pid)) == procfs.ON_DISK:
        # So is the parent of a vfork, for as long as its child is stopped.
        return procfs.STOPPED not in map(procfs.state, procfs.children(pid))
    return state == procfs.RUNNING
