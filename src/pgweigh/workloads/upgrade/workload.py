"""The old cluster, and one upgrade of a copy of it for each build and round."""

from __future__ import annotations

import dataclasses
import time
from pathlib import Path

from pydantic import Field

from pgweigh.builds import Build
from pgweigh.cluster import tree_bytes
from pgweigh.cluster.clock import Span
from pgweigh.cluster.datadir import checksums_by_default
from pgweigh.errors import RunFailed
from pgweigh.model import Note, Point
from pgweigh.study import BaseWorkload, BuildSpec, Study, fields, settings_for
from pgweigh.study.build_model import WrittenSpec
from pgweigh.workloads.base import RoundContext, Session, Step, Work
from pgweigh.workloads.context import Side
from pgweigh.workloads.control_file import checkpoint_location
from pgweigh.workloads.long_steps import LongWorkload
from pgweigh.workloads.reserved_options import has_option, refuse_reserved
from pgweigh.workloads.upgrade.program import PgUpgrade, Request

_RESERVED = (
    "-b --old-bindir -B --new-bindir -d --old-datadir -D --new-datadir -p --old-port "
    "-P --new-port -s --socketdir -U --username -c --check"
)
_TAKE_VALUES = "joO"
_RESTORING_START = 2
"""pg_upgrade starts the new server once to prepare it, and again to restore the schemas."""


class UpgradeSpec(BaseWorkload):
    gives = ("time", "cpu", "instructions", "wal_bytes")
    starts_its_server = once_a_round = True
    runs_own_programs = True

    old: WrittenSpec = Field(alias="from")
    args: fields.Arguments = ()

    def old_build(self) -> BuildSpec:
        return self.old


class Upgrade(LongWorkload[UpgradeSpec]):
    Spec = UpgradeSpec
    labels = ("", "restore", "total")

    @classmethod
    def inspect(cls, spec: UpgradeSpec, study: Study, point: Point) -> list[str]:
        refuse_reserved("pg_upgrade", spec.args, _RESERVED.split(), _TAKE_VALUES)
        return [*super().inspect(spec, study, point), f"pg_upgrade from {spec.old.name}"]

    def set_up(self) -> None:
        context = self.context
        assert context.old
        named = self.spec.old.model_copy(update={"name": context.old.name})
        build = dataclasses.replace(context.old, spec=named)  # with the point's variables
        known = {*build.setting_names(), *named.settings}
        settings = settings_for(context.study, context.point, named)
        settings = {k: v for k, v in settings.items() if k in known or "." in k}
        self._sources: dict[str, tuple[Side, Path]] = {}
        for side in context.sides:
            old = Side(_initialised_like(build, side.build), settings)
            self._sources[side.name] = (old, path := context.set_up(old))
        self.round_bytes = 3 * tree_bytes(path)  # the old cluster's copy, the new one, the dump
        self.serial = not has_option(self.spec.args, ("-j", "--jobs"), _TAKE_VALUES)

    def open(self, side: Side, round_: RoundContext) -> UpgradeSession:
        return UpgradeSession(self, side, round_, *self._sources[side.name])


def _initialised_like(old: Build, new: Build) -> Build:
    """pg_upgrade wants the same checksums, locale and encoding on both sides."""
    unknown = () if checksums_by_default(old) else ("--no-data-checksums",)
    initdb = tuple(word for word in new.spec.initdb if word not in unknown)
    return dataclasses.replace(old, spec=old.spec.model_copy(update={"initdb": initdb}))


class UpgradeSession(Session):
    """One pg_upgrade runs through the steps: up to its restore phase, that phase, and the rest."""

    def __init__(
        self, workload: Upgrade, side: Side, round_: RoundContext, old: Side, source: Path
    ) -> None:
        super().__init__(workload.context, side, round_)
        self._args = workload.spec.args
        self._old = old
        self._source = source
        self.notes.append(Note(f"Upgraded from PostgreSQL {old.build.info.version}."))
        if "cpu" in self.context.metrics:
            text = "This includes pg_upgrade, its programs and the old server."
            self.notes.append(Note(text, step="total", metric="cpu"))

    def begin(self) -> None:
        self._old_server = self.copy_of(self._source, self._old)
        self.server = self.copy_of(self.context.snapshots.initial(self.side.build))
        self.server.use_database(self._old_server.database)
        self._upgrade: PgUpgrade | None = None
        self._stop: Request | None = None
        self._spans: list[Span] = []
        self._wal_positions: list[int] = []
        """At each start and stop of the new server."""

    def prepare(self, step: Step) -> None:
        if step.label == "total" and self.round.purpose in ("instructions", "profile"):
            self.stack.close()
            self.begin()  # these probes must see the whole of a step themselves

    def run(self, step: Step, executions: int) -> Work:
        started = time.monotonic()
        if not (upgrade := self._upgrade):
            upgrade = PgUpgrade(self._old_server, self.server, self.group, self._args)
            self._upgrade = self.stack.enter_context(upgrade)
        elif step.label == "restore":
            upgrade.answer()
        else:
            self._end_restore_phase(upgrade)
            upgrade.answer()
        while request := upgrade.next_request():
            if step.label == "restore":
                self._stop = request
                break
            self._carry_out(upgrade, request)
            if not step.label and len(self._wal_positions) == 2 * _RESTORING_START - 1:
                break
            upgrade.answer()
        self._spans.append((started, time.monotonic()))
        if step.label != "total":
            if not request:
                raise self._no_restore_phase()
            return Work(1, self._spans[-1:])
        if self.round.purpose == "counts":
            self.server.start()  # for the study's own queries
        return Work(1, self._spans)

    def _carry_out(self, upgrade: PgUpgrade, request: Request) -> None:
        if request.starts:
            self._note_wal_position(request)
        upgrade.carry_out(request)
        if not request.starts:
            self._note_wal_position(request)

    def _note_wal_position(self, request: Request) -> None:
        if request.server is self.server:
            wanted = self.round.purpose == "resources"
            position = checkpoint_location(self.side.build, self.server.datadir) if wanted else 0
            self._wal_positions.append(position)

    def _end_restore_phase(self, upgrade: PgUpgrade) -> None:
        if self._stop:
            self._carry_out(upgrade, self._stop)
            self._stop = None

    def finish(self, step: Step) -> dict[str, float]:
        assert self._upgrade
        positions = self._wal_positions
        if step.label == "total":
            cpu = self.cpu_seconds() + self.group.client_cpu_seconds()
            return {"cpu": cpu, "wal_bytes": sum(positions[1::2]) - sum(positions[::2])}
        _, heading, outcome = self._upgrade.printed().partition("Restoring database schemas")
        if step.label and not (heading and "ok" in outcome.split()):
            self.run(Step("total"), 1)  # if it is failing, that is the better error
            raise self._no_restore_phase()
        if step.label and self.round.purpose == "resources":
            self._end_restore_phase(self._upgrade)
            return {"wal_bytes": positions[-1] - positions[-2]}
        return {}

    def _no_restore_phase(self) -> RunFailed:
        return RunFailed(
            f'cannot tell when pg_upgrade of build "{self.side.name}" restores the schemas',
            detail="pgweigh expects that while the new server runs for the second time.",
            hint='Time this pg_upgrade with a workload of kind "command".',
        )
