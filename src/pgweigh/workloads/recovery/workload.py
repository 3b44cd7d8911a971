"""The crashed clusters of one point, and the verdict on their data."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from pgweigh.cluster import tree_bytes
from pgweigh.errors import BadInput
from pgweigh.model import Note, Point
from pgweigh.study import Study, fields
from pgweigh.study.document import Place
from pgweigh.study.values import nearest
from pgweigh.workloads.base import Rehearsal, RoundContext
from pgweigh.workloads.context import Side
from pgweigh.workloads.loads import Load, LoadSpec
from pgweigh.workloads.long_steps import LongWorkload
from pgweigh.workloads.recovery.compatibility import cannot_read, require_readable
from pgweigh.workloads.recovery.crash import Crash, load_and_crash
from pgweigh.workloads.recovery.session import RecoverySession


class RecoverySpec(LoadSpec):
    gives = ("time", "cpu", "instructions", "wal_bytes", "wal_records", "memory")
    starts_its_server = True

    wal_from: fields.Text = "each"

    def check_builds(self, names: Sequence[str], place: Place) -> None:
        if self.wal_from not in (choices := ["each", *names]):
            raise (place / "wal_from").error(
                f'there is no build named "{self.wal_from}"',
                hint=f"{nearest(self.wal_from, choices)} With -b, write NAME=SPEC.",
            )


class Recovery(LongWorkload[RecoverySpec]):
    Spec = RecoverySpec
    labels = ("redo", "checkpoint")
    flushing = ("checkpoint",)

    @classmethod
    def inspect(cls, spec: RecoverySpec, study: Study, point: Point) -> list[str]:
        spec.inspect_load(point)
        majors = {
            build.name: build.source.text.partition(".")[0]
            for build in study.builds
            if build.source.kind == "release"
        }
        for name, major in majors.items():
            if major != majors.get(spec.wal_from, major):
                raise cannot_read(name, spec.wal_from, "They differ in: major version.")
        return [*super().inspect(spec, study, point), f"WAL from: {spec.wal_from}"]

    def set_up(self) -> None:
        context = self.context
        self._load = Load(context, self.spec)
        writer = next((side for side in context.sides if side.name == self.spec.wal_from), None)
        if writer:
            for side in context.sides:
                require_readable(side.build, writer.build, context.snapshots)
            names = (side.name for side in context.sides)
            self._crashes = dict.fromkeys(names, self._crash(writer))
        elif self.spec.wal_from != "each":  # --each-patch renames builds
            raise BadInput(
                f'there is no build named "{self.spec.wal_from}"',
                hint=f'Set "wal_from" to one of: {", ".join(side.name for side in context.sides)}.',
            )
        else:
            # One at a time: the loads would compete for the disk, and for its free space.
            self._crashes = {side.name: self._crash(side) for side in context.sides}
        crash = max(self._crashes.values(), key=lambda crash: crash.wal_bytes)
        # Redo may extend the tables by as much as the WAL holds.
        self.round_bytes = tree_bytes(crash.datadir) + crash.wal_bytes

    def rehearse(self) -> Rehearsal:
        notes = dict.fromkeys(
            Note(f"All builds replayed the same {c.describe()}, written by {c.writer}.", "redo")
            if c.writer == self.spec.wal_from
            else Note(f"{name} replayed {c.describe()}.", "redo", build=name)
            for name, c in self._crashes.items()
        )
        return dataclasses.replace(super().rehearse(), notes=tuple(notes))

    def _crash(self, side: Side) -> Crash:
        context, source = self.context, self._load.set_up(side)
        self.require_room(2 * tree_bytes(source), "a crashed cluster and its copy")
        return context.snapshots.derived(
            self, side.name, lambda path: load_and_crash(context, side, source, path, self._load)
        )

    def open(self, side: Side, round_: RoundContext) -> RecoverySession:
        return RecoverySession(self.context, side, round_, self._crashes[side.name])
