"""Write the WAL that is to be replayed, and crash."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from pgweigh.cluster import Psql
from pgweigh.errors import BadInput
from pgweigh.probes.wal import count_wal_records, wal_bytes_between
from pgweigh.study import describe_size
from pgweigh.workloads.context import PointContext, Side
from pgweigh.workloads.control_file import checkpoint_location, read_control_file
from pgweigh.workloads.loads import Load, Verification

_NO_CHECKPOINTS = {"max_wal_size": "1000GB", "checkpoint_timeout": "1d"}
# A synchronous commit writes out all WAL before it, whatever the load's own settings were.
_FLUSH = "SET synchronous_commit = local;\nSELECT pg_logical_emit_message(true, 'pgweigh', '');"
_TYPES_SHOWN = 4


@dataclass(frozen=True)
class Crash:
    """A crashed cluster, and what its recovery must do."""

    datadir: Path
    writer: str
    start: int
    end: int
    """The load's WAL lies between these positions."""
    wal_bytes: int
    records: dict[str, int]
    """By type."""
    verification: Verification | None

    def describe(self) -> str:
        total = sum(self.records.values())
        common = sorted(self.records.items(), key=lambda item: -item[1])[:_TYPES_SHOWN]
        mix = ", ".join(f"{name} {n / total:.0%}" for name, n in common if n >= total / 100)
        return f"{describe_size(self.wal_bytes)} of WAL in {total:,} records ({mix})"


def load_and_crash(
    context: PointContext,
    side: Side,
    source: Path,
    target: Path,
    load: Load,
) -> Crash:
    """`source` was stopped cleanly, so it ends with a checkpoint."""
    build = side.build
    checkpoint = checkpoint_location(build, source)
    writer = Side(build, {**side.settings, **_NO_CHECKPOINTS})
    with context.deriving(source, target, writer) as server, Psql(context.client, server) as psql:
        written = load.write(psql, "before the crash")
        psql.command(_FLUSH)
        server.crash()
    if checkpoint_location(build, target) != checkpoint:
        raise BadInput(
            f'a checkpoint during the load would cut the replay short on build "{side.name}"',
            detail="CHECKPOINT asks for one, and so do DROP DATABASE, some kinds of "
            "CREATE DATABASE, and a backup.",
            hint='Move such statements to "setup".',
        )
    start, end = written.start, written.end
    control = read_control_file(build, target)
    sizes = (int(control[name]) for name in ("WAL block size", "Bytes per WAL segment"))
    types = count_wal_records(build, target, start, end, context.deadline)
    records = {name: count for name, (count, _) in types.items()}
    wal_bytes = wal_bytes_between(start, end, *sizes)
    return Crash(target, side.name, start, end, wal_bytes, records, written.verification)
