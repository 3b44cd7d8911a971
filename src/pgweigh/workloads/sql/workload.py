"""The `sql` kind: rows, rehearsal and snapshots of a psql script."""

from __future__ import annotations

import re
from pathlib import Path

from pgweigh.cluster import Player, Psql
from pgweigh.errors import BadInput
from pgweigh.model import Note, Point, QueryPlan
from pgweigh.script import Row, find_rows, load_script, roles
from pgweigh.study import SqlWorkload, Study, protected_settings, workload_at
from pgweigh.workloads.base import Occasion, Rehearsal, Step, Workload
from pgweigh.workloads.sql import state
from pgweigh.workloads.sql.differences import Comparer, types_to_mask
from pgweigh.workloads.sql.failures import describe, failure_notes
from pgweigh.workloads.sql.hidden_settings import refuse_hidden_settings
from pgweigh.workloads.sql.rehearsal import Findings, NotRepeatable, Rehearser
from pgweigh.workloads.sql.session import SqlSession, StartingPlace
from pgweigh.workloads.stage import Side, Stage

_SLOW_SETUP_SECONDS = 0.3
_ALTER_SYSTEM = re.compile(r"\balter\s+system\b", re.IGNORECASE)
_CLOCK = re.compile(r"clock_timestamp|timeofday|statement_timeout", re.IGNORECASE)


class Sql(Workload):
    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        assert isinstance(stage.spec, SqlWorkload)
        self._spec = stage.spec
        self._script = stage.load(stage.spec.script)
        self._scripts = [self._script, *(stage.load(p) for p in [stage.spec.setup] if p)]
        self._reads_clock = any(
            _CLOCK.search(s.text) for script in self._scripts for s in script.statements
        )
        self._places: dict[str, StartingPlace] = {}
        self._steps: tuple[Step, ...] = ()

    @classmethod
    def inspect(cls, study: Study, point: Point) -> list[str]:
        spec = workload_at(study, point)
        assert isinstance(spec, SqlWorkload)
        variables = dict(point.params)
        script = load_script(spec.script, variables)
        setup = load_script(spec.setup, variables) if spec.setup else None
        refuse_hidden_settings(script, find_rows(script), setup, protected_settings(study, point))
        lines = [
            f"{statement.line:>5}  {' '.join(statement.text.split())[:38]:<38}  {role}"
            for statement, role in roles(script)
        ]
        return [*lines, *(f"note: {note}" for note in script.notes)]

    def set_up(self) -> None:
        self._places = self.stage.on_all_sides(lambda side: StartingPlace(self.stage.set_up(side)))
        if self._script.snapshot_at is not None:
            self._snapshot_before(self._script.snapshot_at)

    def _snapshot_before(self, position: int) -> None:
        stage, script = self.stage, self._script

        def take(side: Side) -> StartingPlace:
            earlier = self._places[side.name]
            places = []

            def make(path: Path) -> None:
                with (
                    stage.deriving(earlier.snapshot, path, side) as server,
                    stage.psql(server, script) as psql,
                    Psql(stage.client, server) as monitor,
                ):
                    player = Player(psql, script, stage.study.options.seed)
                    player.advance(position)
                    if lost := state.lost_by_restart(player, monitor):
                        raise BadInput(
                            f"the snapshot needs a restart, which would lose {lost}",
                            detail="\n".join(map(describe, player.failures[:3])),
                            hint="Move `-- pgweigh: snapshot` to before it.",
                            where=script.statements[
                                min(position, len(script.statements) - 1)
                            ].where,
                        )
                    places.append(StartingPlace(path, player.bookmark(), state.capture(player)))

            stage.snapshots.get(self, side.name, make)
            return places[0]

        self._places = stage.on_all_sides(take)

    def rehearse(self) -> Rehearsal:
        findings = {side.name: self._rehearse_alone(side) for side in self.stage.sides}
        executed = set[int]().union(*(found.executed for found in findings.values()))
        seconds: dict[int, float] = {}
        for found in findings.values():
            for span, each in found.by_span.items():
                seconds[span.start] = max(seconds.get(span.start, 0), each.behaviour.seconds)
            if found.stopped_by:  # the rows are still those that the author meant
                executed.update(range(found.stopped_by.index, len(self._script.statements)))
        rows = find_rows(self._script, executed, seconds)
        snapshot_at = self._automatic_snapshot(rows, findings)
        restarted = bool(snapshot_at or self._script.snapshot_at or self._spec.setup)
        steps = sorted(
            (self._step(row, span, findings, restarted) for row in rows for span in row.spans),
            key=lambda step: step.start,
        )
        notes = [Note(text) for text in self._script.notes]
        failed = []
        for name, found in findings.items():
            notes += failure_notes(found.failures, steps, name)
            for step in steps:
                finding = found.by_span.get(step.span)
                if finding is None and found.stopped_by:
                    failed.append(f"{name}: psql stopped at {describe(found.stopped_by)}")
                elif finding is None:
                    text = f"The script does not reach this step on {name}."
                    notes.append(Note(text, step=step.label, build=name, level="voids"))
                elif finding.failed:
                    causes = [f for f in found.failures if f.index < step.stop and not f.harmless]
                    failed += [f"{name}: {describe(cause)}" for cause in causes[:1] + causes[-1:]]
        notes += Comparer(
            self.stage.sides, self._scripts, findings, self._rehearse_alone, self._open_alone
        ).notes(steps)
        plans = {
            (step.label, name): QueryPlan(step.label, name, finding.plan)
            for name, found in findings.items()
            for step in reversed(steps)
            if (finding := found.by_span.get(step.span)) and finding.plan
        }
        return Rehearsal(
            tuple(steps),
            tuple(dict.fromkeys(notes)),
            tuple(plans.values()),
            facts={"snapshot_at": snapshot_at},
            failed_steps=tuple(dict.fromkeys(failed)),
        )

    def _open_alone(self, side: Side) -> SqlSession:
        return self.open(side, Occasion(self.stage.deadline))

    def _rehearse_alone(self, side: Side) -> Findings:
        only_once: set[range] = set()
        while True:
            try:
                with self._open_alone(side) as session:
                    return Rehearser(session, only_once, types_to_mask(self._scripts)).rehearse()
            except NotRepeatable as error:
                only_once.add(error.span)

    def _automatic_snapshot(
        self, rows: tuple[Row, ...], findings: dict[str, Findings]
    ) -> int | None:
        """Where a restart saves time and changes nothing that is measured, if anywhere."""
        spans = [span for row in rows for span in row.spans]
        first = min(span.start for span in spans)
        if self._script.snapshot_at is not None or self._spec.warmup is not None:
            return None
        if any(_ALTER_SYSTEM.search(s.text) for s in self._script.statements[:first]):
            return None  # a restart would put it into effect
        if any(row.repeat or self._spec.repeat for row in rows):
            return None  # the user has counted the executions, and a warm-up would add one
        for found in findings.values():
            read_only = all(s in found.by_span and found.by_span[s].read_only for s in spans)
            if not read_only or first not in found.restart_safe_at:
                return None
        saved = min(found.restart_safe_at[first] for found in findings.values())
        warm_up = max(
            sum(found.by_span[span].behaviour.seconds for span in spans if _is_long(found, span))
            for found in findings.values()
        )
        return first if saved > _SLOW_SETUP_SECONDS + warm_up else None

    def _step(self, row: Row, span: range, findings: dict[str, Findings], restarted: bool) -> Step:
        spec = self._spec
        found = {name: f.by_span[span] for name, f in findings.items() if span in f.by_span}
        sound = {name: finding for name, finding in found.items() if not finding.failed}
        repeatable = all(finding.read_only for finding in sound.values()) or bool(spec.reset)
        repeat = row.repeat or (None if spec.repeat is None else int(spec.repeat))
        return Step(
            row.label,
            span.start,
            span.stop,
            {name: finding.behaviour for name, finding in sound.items()},
            repeatable=repeatable and bool(sound) and not spec.cold,
            repeat=repeat,
            warmup=None if spec.warmup is None else int(spec.warmup),
            singly=bool(spec.reset or spec.cold),
            after_restart=restarted,
            pausable=not self._reads_clock
            and all(s.kind != "meta" for s in self._script.statements[span.start : span.stop]),
        )

    def adopt(self, rehearsal: Rehearsal) -> None:
        self._steps = rehearsal.steps
        if position := rehearsal.facts["snapshot_at"]:
            self._snapshot_before(position)

    def open(self, side: Side, occasion: Occasion) -> SqlSession:
        place = self._places[side.name]
        return SqlSession(self.stage, side, occasion, self._script, place, self._steps)


def _is_long(found: Findings, span: range) -> bool:
    """Short steps are warmed up with or without a snapshot."""
    return found.by_span[span].behaviour.seconds > 0.5
