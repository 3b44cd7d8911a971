"""Server processes that start during a turn, whose last work comes after their client has left."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Collection, Iterator

from pgweigh.cluster import Server, procfs
from pgweigh.probes.base import Subject

_IDLE_SECONDS = 0.05
_PATIENCE_SECONDS = 5.0


@contextlib.contextmanager
def new_backends_awaited(subject: Subject) -> Iterator[list[int]]:
    """On exit, wait for them to end, as for a backend that the script has left with \\c.

    The list is then filled with those that stay.
    """
    staying: list[int] = []
    known = set(subject.server.pids()) - {subject.backend_pid}
    yield staying
    staying += _wait(subject.server, {*known, subject.backend_pid})


def _wait(server: Server, known: Collection[int | None]) -> list[int]:
    started = last_work = time.monotonic()
    used: dict[int, float] = {}
    while backends := [pid for pid in server.pids() if pid not in known]:
        now = time.monotonic()
        before, used = used, {pid: procfs.cpu_seconds(pid) for pid in backends}
        if used != before or not all(map(is_asleep, backends)):
            last_work = now
        if now - last_work > _IDLE_SECONDS or now - started > _PATIENCE_SECONDS:
            break
        server.deadline.sleep(0.002, "the end of a session")
    return backends


def is_asleep(pid: int) -> bool:
    return procfs.state(pid) == procfs.SLEEPING


def is_client_backend(pid: int) -> bool:
    return "[local]" in procfs.title(pid)
