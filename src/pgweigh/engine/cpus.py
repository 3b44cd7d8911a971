"""Claim a CPU to measure on, so that two runs do not share one unawares."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Iterator
from dataclasses import dataclass

from pgweigh import hardware


@dataclass(frozen=True)
class Claim:
    cpu: int
    shared: bool
    """Every CPU was already claimed."""


def _address(cpu: int) -> str:
    # An abstract socket's name is a lock that all users see and that dies with its process.
    return f"\0pgweigh-cpu-{cpu}"


@contextlib.contextmanager
def claim_cpu() -> Iterator[Claim]:
    cpus = hardware.TOPOLOGY.best_first()
    with socket.socket(socket.AF_UNIX) as lock:
        for cpu in cpus:
            try:
                lock.bind(_address(cpu))
            except OSError:
                continue
            yield Claim(cpu, shared=False)
            return
    yield Claim(cpus[0], shared=True)


@contextlib.contextmanager
def leaving_only(claim: Claim) -> Iterator[None]:
    """In another network namespace, where no claim is seen, make `claim_cpu` repeat this one."""
    with contextlib.ExitStack() as stack:
        for cpu in hardware.TOPOLOGY.best_first():
            if claim.shared or cpu != claim.cpu:
                stack.enter_context(socket.socket(socket.AF_UNIX)).bind(_address(cpu))
        yield
