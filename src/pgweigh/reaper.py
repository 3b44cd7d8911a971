"""A shell that outlives pgweigh, and kills what a killed pgweigh would leave behind.

The parent-death signal reaches only the programs that we start, and not those that they start.
"""

from __future__ import annotations

import contextlib
import functools
import os
import subprocess
import threading
from collections.abc import Collection

# Its input ends when pgweigh does, however that happens. In the background it is no child of ours.
_SCRIPT = "exec 3<&0; { while read -r line; do pids=$line; done; kill -s KILL -- $pids; } <&3 &"

_watched: set[int] = set()
_change = threading.Lock()


def watch(pids: Collection[int]) -> None:
    """A negative number stands for a process group. Forget each once it is free for reuse."""
    with _change:
        if not _watched.issuperset(pids):
            _watched.update(pids)
            _tell()


def forget(pids: Collection[int]) -> None:
    with _change:
        if not _watched.isdisjoint(pids):
            _watched.difference_update(pids)
            _tell()


def _tell() -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(_pipe(), f"{' '.join(map(str, _watched))}\n".encode())


@functools.cache
def _pipe() -> int:
    theirs, ours = os.pipe()
    subprocess.run(
        ["/bin/sh", "-c", _SCRIPT],
        cwd="/",
        stdin=theirs,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        check=True,
    )
    os.close(theirs)
    return ours
