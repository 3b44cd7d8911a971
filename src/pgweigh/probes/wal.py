"""`wal_bytes` and `wal_records`: what was put into the WAL, committed or not."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from pgweigh import process
from pgweigh.builds import Build
from pgweigh.cluster import Psql, StatementFailed
from pgweigh.deadline import Deadline
from pgweigh.errors import OutOfTime, RunFailed
from pgweigh.probes.base import Probe, Reading, Subject
from pgweigh.probes.new_backends import new_backends_awaited

METRICS = ("wal_bytes", "wal_records")
_PAGE_HEADER = 24
_SEGMENT_HEADER = 40
_ALIGNMENT = 8
ON_A_TIMER = "Standby/RUNNING_XACTS"
"""The background writer logs one every 15 seconds, whatever the step does."""
_TYPE = re.compile(r"^(\w+/.*?) +(\d+) \([^)]*\)(?: +\d+ \([^)]*\)){2} +(\d+) \(", re.MULTILINE)
POSITION = "SELECT pg_current_wal_insert_lsn() - '0/0'"


def wal_bytes_between(start: int, end: int, page: int = 8192, segment: int = 16 << 20) -> int:
    """Less the page headers, whose number depends on where the records happen to begin."""

    def without_headers(position: int) -> int:
        pages, segments = -(-position // page), -(-position // segment)
        return position - pages * _PAGE_HEADER - segments * (_SEGMENT_HEADER - _PAGE_HEADER)

    return without_headers(end) - without_headers(start)


def count_wal_records(
    build: Build, datadir: Path, start: int, end: int, deadline: Deadline
) -> dict[str, tuple[int, int]]:
    """The number and the bytes of the records of each type, such as `Heap/INSERT`."""
    span = [f"--start={_as_lsn(start)}", f"--end={_as_lsn(end)}"]
    dumped = process.run(
        [build.program("pg_waldump"), "--stats=record", f"--path={datadir / 'pg_wal'}", *span],
        env=build.env,
        user=process.server_user(),
        deadline=deadline,
    )
    return {name: (int(count), int(size)) for name, count, size in _TYPE.findall(dumped.text)}


def _as_lsn(position: int) -> str:
    return f"{position >> 32:X}/{position & 0xFFFFFFFF:X}"


class WalProbe(Probe):
    """It asks through the second connection, so the script's session is left as it is."""

    def __init__(self, metrics: Collection[str]) -> None:
        super().__init__()
        self._metrics = metrics

    @contextlib.contextmanager
    def watch(self, subject: Subject, step: str) -> Iterator[list[Reading]]:
        readings: list[Reading] = []
        monitor = subject.monitor()
        (sizes,) = monitor.ask(
            "SELECT wal_block_size, bytes_per_wal_segment FROM pg_control_init()"
        )
        with _wal_kept(monitor):
            monitor.ask(POSITION)  # a first use reads catalogs, which can write hint bits
            start = int(monitor.ask_value(POSITION))
            with new_backends_awaited(subject):
                yield readings
            end = int(monitor.ask_value(POSITION))
            size = wal_bytes_between(start, end, *map(int, sizes))
            if (types := records_between(monitor, start, end) if size else {}) is None:
                wanted = {"wal_records"} & {*self._metrics}
                self.explain_gap(subject, step, wanted, "pg_waldump could not read the WAL")
            else:
                if timed := types.pop(ON_A_TIMER, None):
                    number, total = timed
                    size -= number and number * math.ceil(total / number / _ALIGNMENT) * _ALIGNMENT
                readings.append(Reading("wal_records", sum(n for n, _ in types.values())))
            readings.append(Reading("wal_bytes", size))


def records_between(monitor: Psql, start: int, end: int) -> dict[str, tuple[int, int]] | None:
    """As `count_wal_records`, on a running server. None if they cannot be read."""
    if int(monitor.ask_value("SELECT pg_current_wal_lsn() - '0/0'")) < end:
        # Only a commit writes out what an open transaction has left in the WAL buffers.
        monitor.command(
            "SET synchronous_commit = local;\nSELECT pg_logical_emit_message(true, 'pgweigh', '');"
        )
    server = monitor.server
    try:
        return count_wal_records(server.build, server.datadir, start, end, server.deadline)
    except OutOfTime:
        raise
    except RunFailed:
        return None


@contextlib.contextmanager
def _wal_kept(monitor: Psql) -> Iterator[None]:
    """Keep a checkpoint from recycling the step's WAL, where the settings allow a slot."""
    with contextlib.suppress(StatementFailed):
        monitor.ask("SELECT pg_create_physical_replication_slot('pgweigh', true, true)")
    yield
    with contextlib.suppress(StatementFailed):
        monitor.ask("SELECT pg_drop_replication_slot('pgweigh')")
