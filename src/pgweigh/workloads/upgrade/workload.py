"""The old cluster, and one upgrade of a copy of it for each build and round."""

from __future__ import annotations

import dataclasses
import functools
import resource
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pgweigh import process
from pgweigh.builds import Build
from pgweigh.cluster import tree_bytes
from pgweigh.cluster.datadir import CHECKSUMS_BY_DEFAULT_SINCE
from pgweigh.errors import RunFailed
from pgweigh.model import Note, Point
from pgweigh.study import Study, UpgradeWorkload, settings_for, workload_at
from pgweigh.workloads.base import Occasion, Session, Step, Work
from pgweigh.workloads.control_file import checkpoint_location
from pgweigh.workloads.long_steps import LongWorkload, settle, timed_snapshot
from pgweigh.workloads.reserved_options import refuse_reserved
from pgweigh.workloads.stage import Side, Stage
from pgweigh.workloads.upgrade.program import PgUpgrade, Request

_RESERVED = (
    "-b --old-bindir -B --new-bindir -d --old-datadir -D --new-datadir -p --old-port "
    "-P --new-port -s --socketdir -U --username -c --check"
)
_EMPTY_UPGRADE_SECONDS = 3
_RESTORING_START = 2
"""pg_upgrade starts the new server once to prepare it, and again to restore the schemas."""


@dataclass(frozen=True, kw_only=True)
class UpgradeStage(Stage):
    old: Build


class Upgrade(LongWorkload):
    labels = ("restore", "total")

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        assert isinstance(stage, UpgradeStage)
        assert isinstance(stage.spec, UpgradeWorkload)
        named = stage.spec.old.model_copy(update={"name": stage.old.name})
        self._old = dataclasses.replace(stage.old, spec=named)  # with the point's variables
        self.args = stage.spec.args
        self._sources: dict[str, tuple[Side, Path]] = {}

    @classmethod
    def inspect(cls, study: Study, point: Point) -> list[str]:
        spec = workload_at(study, point)
        assert isinstance(spec, UpgradeWorkload)
        refuse_reserved("pg_upgrade", spec.args, _RESERVED.split(), "joO")
        return [*super().inspect(study, point), f"pg_upgrade from {spec.old.name}"]

    def set_up(self) -> None:
        stage = self.stage
        settings = settings_for(stage.study, stage.point, self._old.spec)
        known = _setting_names(self._old) | self._old.spec.settings.keys()
        settings = {k: v for k, v in settings.items() if k in known or "." in k}
        for side in stage.sides:
            old = Side(_initialised_like(self._old, side.build), settings)
            path, seconds = timed_snapshot(functools.partial(stage.set_up, old))
            self._sources[side.name] = (old, path)
        # The old cluster's copy, the new cluster, and the dump.
        like = f"the set-up plus {_EMPTY_UPGRADE_SECONDS} s"
        self.forecast(3 * tree_bytes(path), seconds + _EMPTY_UPGRADE_SECONDS, like)

    def open(self, side: Side, occasion: Occasion) -> UpgradeSession:
        return UpgradeSession(self, side, occasion, *self._sources[side.name])


def _setting_names(build: Build) -> set[str]:
    described = process.run([build.program("postgres"), "--describe-config"], env=build.env)
    return {line.partition("\t")[0].lower() for line in described.text.splitlines()}


def _initialised_like(old: Build, new: Build) -> Build:
    """pg_upgrade wants the same checksums, locale and encoding on both sides."""
    unknown = () if old.major >= CHECKSUMS_BY_DEFAULT_SINCE else ("--no-data-checksums",)
    initdb = tuple(word for word in new.spec.initdb if word not in unknown)
    return dataclasses.replace(old, spec=old.spec.model_copy(update={"initdb": initdb}))


class UpgradeSession(Session):
    """One pg_upgrade gives both steps their times: it is paused around its restore phase."""

    def __init__(
        self, workload: Upgrade, side: Side, occasion: Occasion, old: Side, source: Path
    ) -> None:
        super().__init__(workload.stage, side, occasion)
        self._workload = workload
        self._old = old
        self._source = source
        self._clusters = ExitStack()

    def begin(self) -> None:
        self.stack.push(self._clusters)
        self._copy_clusters()

    def _copy_clusters(self) -> None:
        self._clusters.close()
        stage, deadline = self.stage, self.occasion.deadline
        initial = stage.snapshots.initial(self.side.build)
        self._old_server = self._clusters.enter_context(
            stage.copy_of(self._source, self._old, deadline)
        )
        self.server = self._clusters.enter_context(
            stage.copy_of(initial, self.side, deadline, self.occasion.launcher)
        )
        for server in (self._old_server, self.server):
            settle(server.datadir, cold=stage.spec.cold)
        self._upgrade: PgUpgrade | None = None
        self._starts = 0
        self._wal_bytes: list[int] = []
        """For each time that the new server was up."""

    def _running(self) -> PgUpgrade:
        if self._upgrade is None:
            self._cpu_before = _cpu_of_ended_programs()
            self._upgrade = self._clusters.enter_context(
                PgUpgrade(self._old_server, self.server, self._workload.args)
            )
        return self._upgrade

    def _carry_out(self, request: Request) -> None:
        is_new = request.server is self.server
        if is_new and request.starts:
            self._starts += 1
            self._wal_start = self._wal_position()
        self._running().carry_out(request)
        if is_new and not request.starts:
            self._wal_bytes.append(self._wal_position() - self._wal_start)
            self.forget_monitor()

    def _wal_position(self) -> int:
        if self.occasion.purpose != "resources":
            return 0
        return checkpoint_location(self.side.build, self.server.datadir)

    def _next_request(self) -> Request:
        if request := self._running().next_request():
            return request
        raise self._no_restore_phase()

    def _no_restore_phase(self) -> RunFailed:
        upgrade = self._running()
        upgrade.run_to_end()  # if it is failing, that is the better error
        return RunFailed(
            f'pg_upgrade of build "{self.side.name}" did not restore the schemas when expected',
            detail="Releases do that between the second start of the new server and its stop.",
            hint='Time this pg_upgrade with a workload of kind "command".',
        )

    def prepare(self, step: Step) -> None:
        if step.label == "restore":
            while True:
                self._carry_out(self._next_request())
                if self._starts == _RESTORING_START:
                    break
                self._running().answer()
        elif self.occasion.purpose in ("instructions", "profile"):
            self._copy_clusters()  # these probes must see the whole of a step themselves

    def run(self, step: Step, executions: int) -> Work:
        resumed = self._upgrade is not None
        upgrade = self._running()
        if resumed:
            upgrade.answer()
        if step.label == "restore":
            before = upgrade.seconds
            self._stop = self._next_request()
            return Work(1, upgrade.seconds - before)
        while request := upgrade.next_request():
            self._carry_out(request)
            upgrade.answer()
        self._cpu = _cpu_of_ended_programs() - self._cpu_before
        self._workload.revise_forecast(self.side.name, self.occasion, upgrade.seconds)
        if self.occasion.purpose == "counts":
            self.server.start()  # for the study's own queries
        return Work(1, upgrade.seconds)

    def finish(self, step: Step) -> dict[str, float]:
        if step.label == "total":
            return {"cpu": self._cpu, "wal_bytes": sum(self._wal_bytes)}
        self._carry_out(self._stop)
        upgrade = self._running()
        _, heading, outcome = upgrade.printed().partition("Restoring database schemas")
        if not heading or "ok" not in outcome.split():
            upgrade.answer()
            raise self._no_restore_phase()
        return {"wal_bytes": self._wal_bytes[-1]}

    def check_alive(self) -> None:
        """The servers are down between the steps, and pg_upgrade has reported any crash."""

    def notes(self) -> list[Note]:
        notes = [Note(f"Upgraded from PostgreSQL {self._old.build.info.version}.")]
        if "cpu" in self.stage.metrics:
            text = "This includes pg_upgrade, its programs and the old server."
            notes.append(Note(text, step="total", metric="cpu"))
        return notes


def _cpu_of_ended_programs() -> float:
    """With all their descendants. Under the solo schedule they all belong to one build."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
