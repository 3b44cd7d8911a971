"""Run a script on one build alone, to learn how each possible row behaves."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Collection, Container, Iterator, Mapping
from dataclasses import dataclass, field, replace

from pgweigh.cluster import StatementFailure
from pgweigh.compare import Answer
from pgweigh.probes.behaviour import Behaviour, WriteMarks, write_marks
from pgweigh.script import Script, candidate_indexes, find_rows, is_dump
from pgweigh.script.intent import only_plans
from pgweigh.workloads import readiness
from pgweigh.workloads.base import Step
from pgweigh.workloads.patience import NeverEnds, Patience
from pgweigh.workloads.sql import answers, plans, repeating, state
from pgweigh.workloads.sql.repeating import CountingSession, Counts, NotRepeatable, Repeater
from pgweigh.workloads.sql.session import Trace

_TRIAL_SECONDS = 0.1
_ALL_TRIALS_SECONDS = 0.5
_Marks = tuple[WriteMarks, list[list[str]]]


@dataclass(frozen=True)
class StepTrial:
    behaviour: Behaviour
    failed: bool
    read_only: bool
    """It changed no data, and may be run again."""
    plan: str = ""
    answer: Answer | None = None
    unread: bool = False
    """There was no time to read its answer."""
    differs_again: bool = False
    """It writes no rows, but a second execution does other work."""
    warnings: tuple[str, ...] = ()
    caches_plans: bool = False
    """It runs a prepared statement, or code that plans queries of its own."""
    inherits_plans: bool = False
    """It calls a function and plans nothing, perhaps thanks to the session's earlier calls."""
    custom_plans: bool = False
    """Its repeats do its work only while generic plans are ruled out."""
    reads_nothing: bool = False
    """All its tables are empty, and were not meant to be."""


@dataclass
class ScriptTrial:
    by_span: dict[range, StepTrial] = field(default_factory=dict)
    executed: set[int] = field(default_factory=set)
    seconds: dict[int, float] = field(default_factory=dict)
    """Of the statements that were not tried as steps."""
    failures: list[StatementFailure] = field(default_factory=list)
    restart_safe_at: dict[int, float] = field(default_factory=dict)
    """The seconds of set-up before each statement at which a restart would lose nothing."""
    stopped_by: StatementFailure | None = None
    """The failure at which psql exited, as it does under ON_ERROR_STOP."""
    unfinished: dict[range, StepTrial] = field(default_factory=dict)
    """Steps that seemed never to end, with their plans and how long they had run."""
    traces: dict[range, Trace] = field(default_factory=dict)
    """By file of a query set. One that is missing may have changed the data."""

    def of(self, span: range) -> StepTrial | None:
        return self.by_span.get(span) or self.unfinished.get(span)


def candidate_spans(script: Script) -> list[range]:
    spans = {span for row in find_rows(script) for span in row.spans}
    covered = {index for span in spans for index in span}
    spans |= {range(index, index + 1) for index in candidate_indexes(script) - covered}
    return sorted(spans, key=lambda span: span.start)


class Rehearser:
    """`own` are the counts of an earlier pass, in which no repeat had moved the plan cache on."""

    def __init__(
        self,
        session: CountingSession,
        patience: Patience,
        custom_settings: Collection[str],
        only_once: Collection[range],
        own: Mapping[range, Counts] | None,
    ) -> None:
        self.plan = ""
        """Of the step that is being tried."""
        self.own: dict[range, Counts] = {}
        self.postponed: set[range] = set()
        """The steps that need another pass, since trying them would change later steps' plans."""
        self.disturbed: list[range] = []
        """The steps that run once, and whose plans the repeats of others have changed."""
        self._patience = patience
        self._session = session
        self._custom_settings = custom_settings
        self._only_once = only_once
        self._earlier = own
        self._player = session.player
        self._script = session.player.script
        self._spans = candidate_spans(self._script)
        rows = find_rows(self._script)
        self._rows = {span for row in rows for span in row.spans}
        self._first_queries = {row.spans[0].start for row in rows}
        self._trial_seconds = min(_TRIAL_SECONDS, _ALL_TRIALS_SECONDS / max(1, len(self._rows)))
        self._stored_at = {
            index for index, each in enumerate(self._script.statements) if each.stores_setting
        }
        # A script that makes its own tables may leave them empty on purpose, to time planning.
        self._expects_data = self._script.parts or any(map(is_dump, session.context.spec.setups))

    def rehearse(
        self, unfinished: dict[range, StepTrial], files: Container[range] | None
    ) -> ScriptTrial:
        player, findings = self._player, ScriptTrial(unfinished=unfinished)
        if self._script.parts:
            for span in self._spans:
                if span not in unfinished and (files is None or span in files):
                    self._rehearse_file(span, findings)
        else:
            self._rehearse_script(findings)
        player.executed.update(index for span in unfinished for index in span)
        findings.executed, findings.failures = player.executed, player.failures
        findings.seconds, findings.traces = player.seconds, self._session.traces
        return findings

    def _rehearse_script(self, findings: ScriptTrial) -> None:
        player, first_queries = self._player, self._first_queries
        elapsed = 0.0
        for span in self._spans:
            if span.start < player.position or span in findings.unfinished:
                continue  # before the snapshot, or given up on
            step, started = Step("", span), time.monotonic()
            self._session.prepare(step)
            elapsed += time.monotonic() - started
            if not player.active:
                continue
            if span.start in first_queries and not findings.restart_safe_at:
                if not state.lost_by_restart(player, self._session.monitor()):
                    findings.restart_safe_at[span.start] = elapsed
                first_queries = set()
            findings.by_span[span] = finding = self._try(step)
            elapsed += finding.behaviour.seconds
        self._session.advance(len(self._script.statements))
        last = self._script.statements[player.position - 1]
        if player.psql.ended and player.failures and last.command != "quit":
            findings.stopped_by = player.failures[-1]

    def _rehearse_file(self, span: range, findings: ScriptTrial) -> None:
        session, step, file = self._session, Step("", span), self._script.part_at(span.start)
        finding = StepTrial(Behaviour(0.0, 0.0), failed=True, read_only=False)
        self.plan = ""
        try:
            with self._patience.trying((span, "before")):
                session.prepare(step)
            with session.contained():
                if self._player.active:
                    finding = self._try(step)
                    with self._patience.trying((span, "after")):
                        session.advance(file.stop)
        except NeverEnds as error:
            if error.step == span:
                behaviour = Behaviour(error.seconds, 0.0)
                findings.unfinished[span] = StepTrial(behaviour, False, False, self.plan)
                return
            session.abandon_file(f"it had not finished after {error.seconds:.1f} s")
        self._player.executed.update(span)
        if finding.failed and not any(failure.index in file for failure in self._player.failures):
            return  # it was not reached
        findings.by_span[span] = finding
        around = [self._script.statements[index] for index in file if index not in span]
        if finding.read_only and not any(statement.does_work for statement in around):
            session.traces[file] = Trace.SESSION if around or finding.caches_plans else Trace.NONE

    def _try(self, step: Step) -> StepTrial:
        session, span = self._session, step.span
        if span in self._rows:
            session.background.attend_rehearsal(session.server)
        session.before_turn(step)
        psql, statements = self._player.psql, self._script.statements[span.start : span.stop]
        repeater = Repeater(session, step)
        # To the plan cache, EXPLAIN is one more execution of whatever it binds or evaluates.
        later = repeater.prepared or (repeater.planning_runs_code and self._postpones(span))
        plan = self.plan = "" if later else plans.explain(psql, statements)
        compared = len(session.context.sides) > 1
        compared &= not any(statement.command == "EXPLAIN" for statement in statements)
        types = answers.column_types(psql, statements) if compared else []
        warnings = tuple(self._warnings(span, plan)) if span in self._rows else ()
        tables = readiness.tables_read(plan)
        needs_data = self._expects_data and not all(map(only_plans, statements))
        empty = bool(needs_data) and readiness.all_empty(psql, tables)
        only_queries = all(s.is_query and s.terminator != "gset" for s in statements)
        before = self._marks() if only_queries and span not in self._only_once else None
        repeater.begin_count()
        before = before and (write_marks(session), before[1])  # reading counts may prune catalogs
        with self._patience.trying(span) if span in self._rows else contextlib.nullcontext():
            first = repeater.run()
        trial = StepTrial(first.behaviour, first.failed, False, plan, warnings=warnings)
        if first.failed:
            return trial
        if compared:
            answer = answers.read(psql, types)
            trial = replace(trial, answer=answer, unread=answer is None)
        counts = self.own[span] = repeater.end_count()
        own = (self._earlier or {}).get(span, counts)
        trial = replace(trial, caches_plans=repeater.uses_plan_cache(own), reads_nothing=empty)
        trial = replace(trial, inherits_plans=bool(own.scans) and not trial.caches_plans)
        try:
            with self._patience.trying((span, "again")):
                trial = self._try_repeats(repeater, trial, own, before)
        except NeverEnds:
            raise NotRepeatable(span) from None
        # A step that has read rows may have emptied its tables itself.
        left_alone = trial.read_only or not any(rows for _, rows in counts.scans.values())
        if needs_data and left_alone and counts.scans and (empty or not tables):
            trial = replace(trial, reads_nothing=readiness.all_empty(psql, tables, counts.scans))
        if trial.caches_plans and not (trial.read_only or trial.custom_plans):
            self.disturbed += [span] * (counts.plans != own.plans or not counts.reads_like(own))
        if repeater.prepared and not self._postpones(span):
            session.hold_custom_plans(
                trial.custom_plans or repeater.was_planned(own, trial.read_only)
            )
            trial = replace(trial, plan=plans.explain(psql, statements))
        session.hold_custom_plans(False)
        return trial

    def _postpones(self, span: range) -> bool:
        if self._earlier is None and not self._script.parts and span != self._spans[-1]:
            self.postponed.add(span)
        return span in self.postponed

    def _warnings(self, span: range, plan: str) -> Iterator[str]:
        statements = self._script.statements[span.start : span.stop]
        queries = plan or "\n".join(each.body for each in statements if each.is_query)
        yield from readiness.unanalyzed(self._player.psql, readiness.tables_read(queries))
        if self._stored_at & self._player.executed:
            yield from readiness.settings_not_in_effect(self._session.monitor())
            if not self._session.context.spec.cold:
                yield from state.awaiting_new_session(self._player)

    def _marks(self) -> _Marks:
        written = write_marks(self._session)
        psql, has_xid = self._player.psql, bool(written.own_xid)
        return written, state.marks(psql, self._custom_settings, has_xid=has_xid)

    def _is_unmoved(self, before: _Marks, after: _Marks) -> bool:
        start, end = before[0].wal, after[0].wal
        if before != (replace(after[0], wal=start), after[1]):
            return False
        return start == end or repeating.wrote_unasked(self._session.monitor(), start, end)

    def _try_repeats(
        self, repeater: Repeater, first: StepTrial, own: Counts, before: _Marks | None
    ) -> StepTrial:
        spec, span, seconds = (
            self._session.context.spec,
            repeater.step.span,
            first.behaviour.seconds,
        )
        after = self._marks() if before else None
        if not (before and after) or _wrote(before[0], after[0]) or before[1] != after[1]:
            if spec.reset and not spec.cold and span not in self._only_once:
                held = first.caches_plans and not self._postpones(span)
                return replace(
                    first, custom_plans=held and repeater.keeps_custom_plans(own, seconds)
                )
            return replace(first, differs_again=bool(before and after and before[0] == after[0]))
        long = seconds > repeating.LONG_SECONDS and before == after and not first.caches_plans
        if long or spec.cold:
            return replace(first, read_only=self._is_unmoved(before, after))
        if first.caches_plans and self._postpones(span):
            return first
        held = repeater.keeps_custom_plans(own, seconds)
        same = held or repeater.stays_the_same(own, repeater.counted_repeat(), seconds)
        if not self._is_unmoved(after, self._marks()):
            return first
        wal = before[0].wal, after[0].wal
        if not same or (
            before != after and repeating.wrote_more_than_hints(self._session.monitor(), *wal)
        ):
            return replace(first, differs_again=True)
        executions, again = 1, repeater.latest
        while again.seconds * executions <= self._trial_seconds / 2:
            executions = max(2 * executions, round(self._trial_seconds / again.seconds))
            again = repeater.repeat(executions)
        self._player.reseed(span.start)
        return replace(first, behaviour=again, read_only=True, custom_plans=held)


def _wrote(before: WriteMarks, after: WriteMarks) -> bool:
    """WAL without a transaction ID may be hint bits or pruning, which only a first read pays."""
    return (before if after.own_xid else replace(before, wal=after.wal)) != after
