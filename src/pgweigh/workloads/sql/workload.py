"""The `sql` kind: rows, rehearsal and snapshots of a psql script."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Container, Hashable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from pgweigh import hardware
from pgweigh.cluster import Player, Psql, Server
from pgweigh.errors import BadInput
from pgweigh.model import Note, Point, QueryPlan
from pgweigh.probes.behaviour import Behaviour
from pgweigh.script import Row, Script, Statement, find_rows, join_queries, load_script, roles
from pgweigh.script.classify import outer_words
from pgweigh.script.prose import SQL_START
from pgweigh.study import Study, fields, protected_settings
from pgweigh.study.model import WorkloadWithStandby
from pgweigh.study.query_files import SQL_SUFFIXES
from pgweigh.workloads.base import Rehearsal, RoundContext, Step, Workload, inspect_setup
from pgweigh.workloads.context import PointContext, Side
from pgweigh.workloads.patience import NeverEnds, Patience
from pgweigh.workloads.sql import remarks, state
from pgweigh.workloads.sql.differences import Comparer
from pgweigh.workloads.sql.failures import describe, failure_notes, spoils
from pgweigh.workloads.sql.hidden_settings import refuse_hidden_settings
from pgweigh.workloads.sql.rehearsal import Rehearser, ScriptTrial, StepTrial
from pgweigh.workloads.sql.repeating import CountingSession, Counts, NotRepeatable
from pgweigh.workloads.sql.screening import screened
from pgweigh.workloads.sql.session import SqlSession, StartingPlace, Trace

_SLOW_SETUP_SECONDS = 0.3
_LONGEST_SQL = 20_000
_Session = TypeVar("_Session", bound=SqlSession)


class SqlSpec(WorkloadWithStandby):
    prints = in_one_backend = True

    script: fields.Scripts
    """Several files are a query set."""
    files: fields.Count = 500
    """A query set with more is planned first, and no more than this are timed."""
    repeat: fields.Count | None = None

    def own_setup(self) -> Path | None:
        return self.script if isinstance(self.script, Path) else None

    def load(self, read: Callable[[Path], Script]) -> Script:
        if isinstance(self.script, Path):
            return _if_sql(read(self.script))
        # A folder often holds its schema too.
        others = {path.resolve() for path in (*self.setups, self.reset) if path}
        if not (queries := [path for path in self.script if path.resolve() not in others]):
            raise BadInput("the query set holds only its set-up", where=str(self.script[0]))
        return join_queries([_if_sql(read(path)) for path in queries])


class Sql(Workload[SqlSpec]):
    Spec = SqlSpec

    def __init__(self, context: PointContext, script: Script | None = None) -> None:
        """`script` takes the place of the spec's."""
        super().__init__(context)
        self._script = script or self.spec.load(context.load)
        self._is_given = script is not None
        self._screening: list[Note] = []
        self._scripts = [self._script, *context.setup_scripts()]
        self._places: dict[str, StartingPlace] = {}
        self._steps: tuple[Step, ...] = ()
        self._stateless = False
        self._traces: dict[range, Trace] = {}
        self._failed: dict[str, set[range]] = {}
        self._quickest: dict[Hashable, float] = {}
        self._unfinished: dict[str, dict[range, StepTrial]] = {s.name: {} for s in context.sides}

    @classmethod
    def inspect(cls, spec: SqlSpec, study: Study, point: Point) -> list[str]:
        script = spec.load(lambda path: load_script(path, dict(point.params)))
        setups = inspect_setup(spec, point)
        refuse_hidden_settings(script, find_rows(script), setups, protected_settings(study, point))
        lines = [
            f"{statement.line:>5}  {' '.join(statement.text.split())[:38]:<38}  {role}"
            for statement, role in roles(script)
            if role.startswith("step") or not script.parts
        ]
        return [*lines, *(f"note: {note}" for note in script.notes)]

    def set_up(self) -> None:
        self._places = self.context.on_all_sides(
            lambda side: StartingPlace(self.context.set_up(side))
        )
        if self._script.snapshot_at is not None:
            self._snapshot_before(self._script.snapshot_at)
        if not self._is_given and self._script.parts and len(self._script.steps) > self.spec.files:
            self.context.say(f"Planning {len(self._script.steps):,} files")
            snapshots = {name: place.snapshot for name, place in self._places.items()}
            self._script, self._screening = screened(
                self.context, self._script, snapshots, self.spec.files
            )
            self._scripts[0] = self._script

    def _snapshot_before(self, position: int) -> None:
        self._places = self.context.on_all_sides(
            lambda side: self._snapshot(side, self._places[side.name], position)
        )

    def _snapshot(self, side: Side, earlier: StartingPlace, position: int) -> StartingPlace:
        context, script = self.context, self._script

        def make(path: Path) -> StartingPlace:
            with (
                context.deriving(earlier.snapshot, path, side) as server,
                context.psql(server, script) as psql,
                Psql(context.client, server) as monitor,
            ):
                player = Player(psql, script, context.study.options.seed)
                player.advance(position)
                if lost := state.lost_by_restart(player, monitor):
                    raise BadInput(
                        f"the snapshot needs a restart, which would lose {lost}",
                        detail="\n".join(map(describe, player.failures[:3])),
                        hint="Move what opens it from the set-up into the files that need it."
                        if script.parts
                        else "Put `-- pgweigh: snapshot` before the statement that opens it.",
                        where=script.statements[: position + (not script.parts)][-1].where,
                    )
                return StartingPlace(path, player.bookmark(), state.capture(player))

        return context.snapshots.derived(self, side.name, make)

    def rehearse(self) -> Rehearsal:
        apart = self.spec.cold or len(self.context.sides) > hardware.usable_cpus()
        findings = self.context.on_all_sides(self._rehearse_alone, apart=apart)
        executed = set[int]().union(*(found.executed for found in findings.values()))
        seconds = remarks.statement_seconds(findings)
        if not self._script.steps:  # a DROP that nowhere found anything did no work
            executed -= set.intersection(
                *({f.index for f in found.failures if f.harmless} for found in findings.values())
            )
        for found in findings.values():
            if found.stopped_by:  # the rows are still those that the author meant
                executed.update(range(found.stopped_by.index, len(self._script.statements)))
        rows = find_rows(self._script, executed, seconds)
        snapshot_at = self._automatic_snapshot(rows, findings)
        pausable = not any(s.mentions("clock_timestamp", "timeofday") for s in self._scripts)
        steps = sorted(
            (self._step(row, span, findings, pausable) for row in rows for span in row.spans),
            key=lambda step: step.span.start,
        )
        notes = [*map(Note, self._script.notes), *self._screening]
        notes += remarks.passed_over(self._script, steps, seconds)
        notes += remarks.on_steps(steps, findings)
        failed = []
        for name, found in findings.items():
            notes += failure_notes(self._script, found.failures, steps, name)
            for step in steps:
                finding = found.by_span.get(step.span)
                if step.span in found.unfinished:
                    notes += self._notes_on_endless(step, steps, name)
                elif finding is None and found.stopped_by:
                    failed.append(f"{name}: psql stopped at {describe(found.stopped_by)}")
                elif finding is None:
                    text = f"The script does not reach this step on {name}."
                    notes.append(Note(text, step=step.label, build=name, level="voids"))
                elif finding.failed:
                    before = range(self._script.part_at(step.span.start).start, step.span.start)
                    causes = [
                        f
                        for f in found.failures
                        if spoils(f, step.span) or (f.index in before and not f.harmless)
                    ]
                    failed += [f"{name}: {describe(cause)}" for cause in causes[:1] + causes[-1:]]
        self._traces = {
            file: max(found.traces.get(file, Trace.DATA) for found in findings.values())
            for file in self._script.parts
        }
        notes += Comparer(
            self.context.sides,
            self._scripts,
            findings,
            self._rehearse_afresh,
            lambda side: self.open(side, RoundContext(self.context.deadline)),
            from_snapshot=bool(snapshot_at or self._script.snapshot_at or self.spec.setup),
        ).notes(steps)
        plans = {
            (step.label, name): QueryPlan(step.label, name, finding.plan)
            for name, found in findings.items()
            for step in reversed(steps)
            if (finding := found.of(step.span)) and finding.plan
        }
        self._steps = tuple(steps)
        self._stateless = all(s.optional for s in steps) and not self._leaves_traces(findings)
        for name, found in findings.items() if self._script.parts else ():
            self._failed[name] = {span for span, each in found.by_span.items() if each.failed}
        if snapshot_at:
            self._snapshot_before(snapshot_at)
        notes, failed = list(dict.fromkeys(notes)), list(dict.fromkeys(failed))
        return Rehearsal(
            *(self._steps, tuple(notes), tuple(plans.values()), tuple(failed)),
            query_set=bool(self._script.parts),
            titles={row.label: row.title[:_LONGEST_SQL] for row in rows if row.title != row.label},
            sql={row.label: self._text(row.spans[0]) for row in rows},
        )

    def _leaves_traces(self, findings: dict[str, ScriptTrial]) -> bool:
        """Whether a step that only reads may still matter to a later one."""
        return (
            any(each.caches_plans for f in findings.values() for each in f.by_span.values())
            or any(each.terminator not in ("", ";") for each in self._script.statements)
            or self._script.mentions("pg_prewarm")
        )

    def _text(self, span: range) -> str:
        text = "\n".join(each.text for each in self._script.statements[span.start : span.stop])
        return text if len(text) <= _LONGEST_SQL else f"{text[:_LONGEST_SQL]} ..."

    def _notes_on_endless(self, step: Step, steps: list[Step], build: str) -> list[Note]:
        if step.optional or self._script.parts:
            return []
        text = f"An earlier step never ended on {build}, so the data may be missing."
        later = (each for each in steps if each.span.start > step.span.start)
        return [Note(text, each.label, build=build, level="voids") for each in later]

    def _rehearse_alone(self, side: Side, files: Container[range] | None = None) -> ScriptTrial:
        """`files` are the steps of a query set that are wanted, if not all."""
        only_once: set[range] = set()
        postponed: set[range] = set()
        own: dict[range, Counts] | None = None
        unfinished = self._unfinished[side.name]
        custom_settings = state.custom_settings(self._scripts)
        while True:
            patience = Patience(self.context.deadline, self._quickest, bool(self._script.parts))
            with self._open(CountingSession, side, RoundContext(patience)) as session:
                rehearser = Rehearser(session, patience, custom_settings, only_once, own)
                try:
                    findings = rehearser.rehearse(unfinished, files)
                except NotRepeatable as error:
                    only_once.add(error.span)
                    continue
                except NeverEnds as error:
                    assert isinstance(error.step, range)
                    behaviour = Behaviour(error.seconds, 0.0)
                    unfinished[error.step] = StepTrial(behaviour, False, False, rehearser.plan)
                    continue
            last = max((span.start for span in rehearser.disturbed), default=0)
            culprits = {span for span in postponed - only_once if span.start < last}
            if rehearser.postponed:
                own, postponed = rehearser.own, rehearser.postponed
            elif culprits:
                only_once |= culprits
            else:
                return findings

    def _rehearse_afresh(self, spans: Container[range], other_seed: bool) -> ScriptTrial:
        """The baseline, with its set-up too, which may read the clock or draw random numbers."""
        twin, study, side = copy.copy(self), self.context.study, self.context.sides[0]
        options = study.options.model_copy(update={"seed": study.options.seed + other_seed})
        twin.context = replace(self.context, study=study.model_copy(update={"options": options}))
        twin._unfinished = {side.name: dict(self._unfinished[side.name])}
        key = ("again", other_seed) if self._scripts[1:] else None  # dumps give the same data
        place = StartingPlace(twin.context.set_up(side, key=key))
        if (position := self._script.snapshot_at) is not None:
            place = twin._snapshot(side, place, position)
        twin._places = {side.name: place}
        return twin._rehearse_alone(side, spans)

    def _automatic_snapshot(
        self, rows: tuple[Row, ...], findings: dict[str, ScriptTrial]
    ) -> int | None:
        """Where a restart saves time and changes nothing that is measured, if anywhere."""
        spans = [span for row in rows for span in row.spans]
        first = min(span.start for span in spans)
        if (
            self._script.snapshot_at is not None
            or self._script.parts
            or self.spec.warmup is not None
        ):
            return None
        earlier = self._script.statements[:first]
        if any(each.stores_setting or _alters_system(each) for each in earlier):
            return None  # a restart would put it into effect
        if any(row.repeat or self.spec.repeat for row in rows):
            return None  # the user has counted the executions, and a warm-up would add one
        for found in findings.values():
            tried = [span for span in spans if span not in found.unfinished]
            read_only = all(s in found.by_span and found.by_span[s].read_only for s in tried)
            if not read_only or first not in found.restart_safe_at:
                return None
            if any(found.by_span[span].inherits_plans for span in tried):
                return None
        saved = min(found.restart_safe_at[first] for found in findings.values())
        return first if saved > _SLOW_SETUP_SECONDS else None

    def _step(
        self, row: Row, span: range, findings: dict[str, ScriptTrial], pausable: bool
    ) -> Step:
        spec = self.spec
        found = {name: f.by_span[span] for name, f in findings.items() if span in f.by_span}
        sound = {name: finding for name, finding in found.items() if not finding.failed}
        read_only = bool(sound) and all(finding.read_only for finding in sound.values())
        statements = self._script.statements[span.start : span.stop]
        return Step(
            row.label,
            span,
            {name: finding.behaviour for name, finding in sound.items()},
            {
                name: found.unfinished[span].behaviour.seconds
                for name, found in findings.items()
                if span in found.unfinished
            },
            repeatable=(read_only or bool(spec.reset and sound)) and not spec.cold,
            optional=(read_only and not spec.reset and spec.warmup != 0)
            or bool(self._script.parts),
            pinned=False if spec.standby else None,
            repeat=row.repeat or spec.repeat,
            warmup=None if spec.warmup is None else int(spec.warmup),
            singly=bool(spec.reset or spec.cold),
            pausable=pausable and all(statement.kind != "meta" for statement in statements),
            custom_plans=frozenset(name for name, each in sound.items() if each.custom_plans),
        )

    def open(self, side: Side, round_: RoundContext) -> SqlSession:
        return self._open(SqlSession, side, round_)

    def _open(self, kind: type[_Session], side: Side, round_: RoundContext) -> _Session:
        passed_over = {*self._unfinished[side.name], *self._failed.get(side.name, ())}
        if self._stateless and not self._script.parts:
            # Otherwise a step that a round leaves out still runs once, like any other statement.
            passed_over.update(step.span for step in self._steps)
        place, traces = self._places[side.name], self._traces if kind is SqlSession else {}
        return kind(
            self.context, side, round_, self._script, place, self._steps, passed_over, traces
        )

    @contextlib.contextmanager
    def run_once(self, side: Side) -> Iterator[Server]:
        context, script = self.context, self._script
        with context.copy_of(context.set_up(side), side) as server:
            server.start()
            with context.psql(server, script) as psql:
                Player(psql, script, context.study.options.seed).advance(len(script.statements))
            yield server


def _if_sql(script: Script) -> Script:
    """In a file that is named as SQL, a mistyped statement is left to the server."""
    if script.path.suffix.lower() in SQL_SUFFIXES or any(
        SQL_START.match(statement.text) for statement in script.statements
    ):
        return script
    raise BadInput(
        "this file is neither SQL, a PostgreSQL log nor a CSV of pg_stat_statements",
        hint="A log must be in English. A CSV needs the columns query and calls.",
        where=str(script.path),
    )


def _alters_system(statement: Statement) -> bool:
    return statement.command == "ALTER" and "SYSTEM" in outer_words(statement.body)
