"""Hold a starting server at chosen lines of its log, so that probes can tell its phases apart.

The log is a pipe of one page, and each line is padded to over half a page. While a byte of one
line stays unread, whoever writes the next line waits. No signal is sent and no moment is missed.
"""

from __future__ import annotations

import fcntl
import mmap
import os
import re
import select
import sys
import termios
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pgweigh import process
from pgweigh.cluster import Server, procfs
from pgweigh.cluster.clock import epoch_offset
from pgweigh.errors import RunFailed
from pgweigh.probes.new_backends import is_asleep

_LOG_SETTINGS = {
    "log_line_prefix": f"%{mmap.PAGESIZE // 2}p %n ",
    "log_checkpoints": "on",
    "log_min_messages": "warning",
    "log_error_verbosity": "default",
    "lc_messages": "C",
}
_PADDING = re.compile(rb" {100,}")
_LOOK_SECONDS = 0.005


@dataclass(frozen=True)
class LogLine:
    time: float
    """As time.monotonic() would have given it."""
    rest: str
    """What follows the words that were looked for."""


class LogGate:
    """Launches the server. `holds` are the beginnings of messages, in the order they come."""

    def __init__(self, server: Server, holds: Sequence[str]) -> None:
        self._server = server
        self._holds = list(holds)
        self._held = threading.Event()
        self._permits = threading.Semaphore(0)

    def __enter__(self) -> Self:
        server, log = self._server, self._server.log
        server.settings = {**server.settings, **_LOG_SETTINGS}
        self._pipe, writing = os.pipe()
        self._copy = log.open("ab", buffering=0)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        try:
            fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, mmap.PAGESIZE)
            server.log = Path(f"/dev/fd/{writing}")
            server.launch()
        finally:
            server.log = log
            os.close(writing)
        return self

    def __exit__(self, *_: object) -> None:
        self.open()
        self._server.crash()

    def wait(self, activity: str) -> None:
        """Until the next hold is reached, and the server has done all that it can before it."""
        server = self._server
        while not self._held.wait(_LOOK_SECONDS * 10):
            self._check(activity)
        used = None
        while True:
            time.sleep(_LOOK_SECONDS)
            self._check(activity)
            pids = server.pids()
            before, used = used, {pid: procfs.cpu_seconds(pid) for pid in pids}
            if not all(map(is_asleep, pids)):
                used = None
            elif used == before:
                return

    def release(self) -> float:
        """Go on to the next hold. Returns the time."""
        self._held.clear()
        now = time.monotonic()
        self._permits.release()
        return now

    def open(self) -> None:
        """Hold no more."""
        self._holds = []
        self.release()

    def line(self, beginning: str) -> LogLine:
        """A message that has been logged, or is about to be."""
        pattern = re.compile(rf"(\d+\.\d+) LOG:  {beginning}(.*)")
        while not (found := pattern.search(self._server.log.read_text(errors="replace"))):
            self._server.check_alive()
            self._server.deadline.sleep(_LOOK_SECONDS, "recovery")
        # It is cut to milliseconds.
        return LogLine(float(found[1]) + 0.0005 - epoch_offset(), found[2].strip())

    def _check(self, activity: str) -> None:
        server = self._server
        server.deadline.check(f'{activity} on "{server.build.name}"')
        if server.pid is None:
            self.open()
            self._reader.join(1.0)  # for its last words
            server.check_alive()
        if server.is_ready():
            self.open()
            raise RunFailed(
                f'build "{server.build.name}" did not log the phases of its recovery',
                detail=process.tail_of_file(server.log),
                hint="Look for an ALTER SYSTEM or a patch that changes what is logged.",
            )

    def _read(self) -> None:
        with self._copy, os.fdopen(self._pipe, "rb", buffering=0) as pipe:
            while True:
                select.select([pipe], [], [])
                if not (waiting := _bytes_in(self._pipe)):
                    return
                text = _PADDING.sub(b"", pipe.read(waiting - 1))
                self._copy.write(text)
                if (holds := self._holds) and f"LOG:  {holds[0]}".encode() in text:
                    del holds[0]
                    self._held.set()
                    self._permits.acquire()
                self._copy.write(pipe.read(1))


def _bytes_in(pipe: int) -> int:
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)
