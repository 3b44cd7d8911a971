"""How large each build's perf buffers may be, so that the last build still gets some."""

from __future__ import annotations

import math
import mmap
import resource
from pathlib import Path

from pgweigh import hardware

_SIZES = [kilobytes << 10 for kilobytes in (16384, 8192, 4096, 2048, 1024, 512, 256, 128, 64)]
"""For each CPU. The smallest holds one sample with its stack."""
_MOST_BYTES = 256 << 20
_CAP_IPC_LOCK = 14


def buffer_sizes(
    perfs: int, cpus: int, *, as_ourselves: bool = True, root: Path = hardware.ROOT
) -> list[int]:
    """The sizes that so many perf processes can all have at once, the largest first.

    Each takes from an allowance that all of a user's share, and then from its own RLIMIT_MEMLOCK.
    """
    kernel = root / "proc/sys/kernel"
    status = hardware.read(root / "proc/self/status")
    capabilities = int((status.partition("CapEff:")[2].split() or ["0"])[0], 16)
    own: float = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    if (
        own == resource.RLIM_INFINITY
        or hardware.read(kernel / "perf_event_paranoid") == "-1"
        or (as_ourselves and capabilities >> _CAP_IPC_LOCK & 1)
    ):
        own = math.inf
    shared = int(hardware.read(kernel / "perf_event_mlock_kb") or 516) << 10
    room = max(own / cpus, (shared + own / cpus) / perfs)
    return [size for size in _SIZES if size + mmap.PAGESIZE <= room and size * cpus <= _MOST_BYTES]
