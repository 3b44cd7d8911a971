"""The crashed clusters of one point, and the verdict on their data."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path

from pgweigh.cluster import Server, tree_bytes
from pgweigh.errors import BadInput
from pgweigh.model import CheckResult, Point, Round
from pgweigh.script import load_script
from pgweigh.study import RecoveryWorkload, Study, points, workload_at
from pgweigh.workloads.base import Occasion
from pgweigh.workloads.long_steps import LongWorkload
from pgweigh.workloads.pgbench import PgbenchProgram, check_options
from pgweigh.workloads.recovery.compatibility import cannot_read, require_readable
from pgweigh.workloads.recovery.crash import Crash, load_and_crash
from pgweigh.workloads.recovery.session import WRONG_DATA, RecoverySession
from pgweigh.workloads.stage import Side, Stage


class Recovery(LongWorkload):
    labels = ("redo", "checkpoint")

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        assert isinstance(stage.spec, RecoveryWorkload)
        self._spec = stage.spec
        load = stage.spec.load
        self._load = stage.load(load) if isinstance(load, Path) else PgbenchProgram(stage, load)
        self._crashes: dict[str, Crash] = {}

    @classmethod
    def inspect(cls, study: Study, point: Point) -> list[str]:
        spec = workload_at(study, point)
        assert isinstance(spec, RecoveryWorkload)
        if isinstance(spec.load, Path):
            load_script(spec.load, dict(point.params))
        else:
            check_options(spec.load)
        majors = {
            build.name: build.source.text.partition(".")[0]
            for build in study.builds
            if build.source.kind == "release"
        }
        for name, major in majors.items():
            if major != majors.get(spec.wal_from, major):
                raise cannot_read(name, spec.wal_from, "They differ in: major version.")
        return [*super().inspect(study, point), f"WAL from: {spec.wal_from}"]

    def set_up(self) -> None:
        stage = self.stage
        writer = next((side for side in stage.sides if side.name == self._spec.wal_from), None)
        if writer:
            for side in stage.sides:
                require_readable(side.build, writer.build, stage.snapshots)
            names = (side.name for side in stage.sides)
            self._crashes = dict.fromkeys(names, self._crash(writer))
        elif self._spec.wal_from != "each":  # --each-patch renames builds
            raise BadInput(
                f'there is no build named "{self._spec.wal_from}"',
                hint=f'Set "wal_from" to one of: {", ".join(side.name for side in stage.sides)}.',
            )
        else:
            # One at a time: the loads would compete for the disk, and for its free space.
            self._crashes = {side.name: self._crash(side) for side in stage.sides}
        crash = max(self._crashes.values(), key=lambda crash: crash.wal_bytes)
        # Redo may extend the tables by as much as the WAL holds.
        self.forecast(tree_bytes(crash.datadir) + crash.wal_bytes, crash.load_seconds, "the load")

    def _crash(self, side: Side) -> Crash:
        stage, load = self.stage, self._load
        source = load.set_up(side) if isinstance(load, PgbenchProgram) else stage.set_up(side)
        self.require_room(2 * tree_bytes(source), "a crashed cluster and its copy")
        made = []

        def make(path: Path) -> None:
            made.append(load_and_crash(stage, side, source, path, self._write, self._spec.verify))

        stage.snapshots.get(self, side.name, make)
        return made[0]

    def _write(self, server: Server) -> None:
        if isinstance(load := self._load, PgbenchProgram):
            load.run_transactions(server, int(load.options.transactions or 1))
        else:
            self.stage.play(server, load, "the load")

    def open(self, side: Side, occasion: Occasion) -> RecoverySession:
        report = functools.partial(self.revise_forecast, side.name, occasion)
        return RecoverySession(self.stage, side, occasion, self._crashes[side.name], report)

    def checks(self, rounds: Sequence[Round]) -> list[CheckResult]:
        """From all of the point's rounds, so that a resumed run cannot forget a failure."""
        if not (self._spec.verify and rounds):
            return []
        name = self._check_name()
        results = []
        for side in self.stage.sides:
            wrong = [
                note.text
                for round_ in rounds
                for note in round_.notes
                if note.build == side.name and note.text.startswith(WRONG_DATA)
            ]
            detail = f"the same answer after {len(rounds) - len(wrong)} of {len(rounds)} recoveries"
            results.append(CheckResult(name, side.name, not wrong, ". ".join([detail, *wrong[:1]])))
        return results

    def _check_name(self) -> str:
        """As short as will tell it from those of the other points."""
        study, point = self.stage.study, self.stage.point
        verified = [
            each.workload
            for each in points(study)
            if getattr(study.workloads[each.workload], "verify", None)
        ]
        if len(verified) == 1:
            return "verify"
        return f"verify {point.workload if verified.count(point.workload) == 1 else point}"
