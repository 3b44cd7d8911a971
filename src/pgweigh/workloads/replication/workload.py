"""The two clusters of each build: a primary that holds the load, and a follower that lacks it."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Literal

from pgweigh.cluster import Psql, tree_bytes
from pgweigh.cluster.follower import SLOT
from pgweigh.errors import BadInput
from pgweigh.model import Note, Point
from pgweigh.study import Study, describe_size, fields
from pgweigh.workloads.base import Rehearsal, RoundContext
from pgweigh.workloads.context import Side
from pgweigh.workloads.loads import Load, LoadSpec, WrittenLoad
from pgweigh.workloads.long_steps import LongWorkload
from pgweigh.workloads.replication.session import (
    MARKER,
    PUBLICATION,
    Backlog,
    LogicalSession,
    PhysicalSession,
)

_SLOTS = {
    "physical": f"SELECT pg_catalog.pg_create_physical_replication_slot('{SLOT}', true)",
    "logical": f"SELECT pg_catalog.pg_create_logical_replication_slot('{SLOT}', 'pgoutput')",
}


class ReplicationSpec(LoadSpec):
    gives = ("time", "cpu", "wal_bytes")

    mode: Literal["physical", "logical"] = "physical"
    subscription: fields.Settings = {}
    """Options of CREATE SUBSCRIPTION."""

    @property
    def has_follower(self) -> bool:
        return True

    def check_keys(self) -> None:
        super().check_keys()
        if self.subscription and self.mode != "logical":
            raise BadInput('"subscription" needs mode = "logical"')


class Replication(LongWorkload[ReplicationSpec]):
    Spec = ReplicationSpec
    labels = ("catch-up",)
    serial = False

    @classmethod
    def inspect(cls, spec: ReplicationSpec, study: Study, point: Point) -> list[str]:
        spec.inspect_load(point)
        return [*super().inspect(spec, study, point), f"{spec.mode} replication"]

    def set_up(self) -> None:
        self._load = Load(self.context, self.spec)
        # One at a time: the loads would compete for the disk, and for its free space.
        self._backlogs = {s.name: self._backlog(self._with_level(s)) for s in self.context.sides}
        self.round_bytes = 2 * max(tree_bytes(each.primary) for each in self._backlogs.values())

    def _with_level(self, side: Side) -> Side:
        needed = "logical" if self.spec.mode == "logical" else "replica"
        level = side.settings.get("wal_level", needed).lower()
        if level not in (needed, "logical"):
            message = f'{self.spec.mode} replication needs wal_level = {needed}, not "{level}"'
            raise BadInput(message, hint="Leave that setting out.")
        return dataclasses.replace(side, settings={**side.settings, "wal_level": level})

    def _backlog(self, side: Side) -> Backlog:
        context, logical = self.context, self.spec.mode == "logical"
        base = self._load.set_up(side)
        self.require_room(4 * tree_bytes(base), "a primary, a follower and their copies")

        def publish(path: Path) -> None:
            with context.deriving(base, path, side) as server, Psql(context.client, server) as psql:
                psql.command(f"CREATE TABLE {MARKER} ();")
                psql.command(f"CREATE PUBLICATION {PUBLICATION} FOR ALL TABLES;")

        follower = (
            context.snapshots.get(self, (side.name, "follower"), publish) if logical else base
        )

        def write(path: Path) -> tuple[Path, WrittenLoad]:
            with (
                context.deriving(follower, path, side) as server,
                Psql(context.client, server) as psql,
            ):
                psql.ask(_SLOTS[self.spec.mode])
                written = self._load.write(psql, "on the primary")
                if logical:
                    psql.command(f"INSERT INTO {MARKER} DEFAULT VALUES;")
                return path, written

        return Backlog(*context.snapshots.derived(self, side.name, write), follower)

    def rehearse(self) -> Rehearsal:
        notes = (
            Note(
                f"{name} had {describe_size(each.wal_bytes)} of WAL to catch up on.",
                None,
                "time",
                name,
            )
            for name, each in self._backlogs.items()
        )
        return dataclasses.replace(super().rehearse(), notes=tuple(notes))

    def open(self, side: Side, round_: RoundContext) -> PhysicalSession | LogicalSession:
        arguments = (self.context, self._with_level(side), round_, self._backlogs[side.name])
        if self.spec.mode == "logical":
            return LogicalSession(*arguments, self.spec.subscription)
        return PhysicalSession(*arguments)
