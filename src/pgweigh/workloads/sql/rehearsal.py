"""Run a script once on one build alone, to learn how each possible row behaves."""

from __future__ import annotations

import contextlib
import functools
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from pgweigh.cluster import StatementFailure
from pgweigh.compare import Answer, digest
from pgweigh.probes.behaviour import Behaviour, WriteMarks, observe, write_marks
from pgweigh.script import Script, candidate_indexes, find_rows
from pgweigh.workloads import readiness
from pgweigh.workloads.base import Step
from pgweigh.workloads.patience import Patience
from pgweigh.workloads.sql import plans, repeating, state
from pgweigh.workloads.sql.answers import column_types
from pgweigh.workloads.sql.session import SqlSession

_TRIAL_SECONDS = 0.1
_ALL_TRIALS_SECONDS = 0.5
_LONG_SECONDS = 1.0
"""A step this long is tried again only to learn whether it does the same again."""
_UNLOGGED = re.compile(r"\b(temp|temporary|unlogged|pg_temp)\b", re.IGNORECASE)


@dataclass(frozen=True)
class StepTrial:
    behaviour: Behaviour
    failed: bool
    read_only: bool
    """It changed no data, and may be run again."""
    plan: str = ""
    answer: Answer | None = None
    differs_again: bool = False
    """It writes no rows, but a second execution does other work."""
    warnings: tuple[str, ...] = ()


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

    def of(self, span: range) -> StepTrial | None:
        return self.by_span.get(span) or self.unfinished.get(span)


class NotRepeatable(Exception):
    """A second execution failed, which may have spoilt the rest of the rehearsal."""

    def __init__(self, span: range) -> None:
        self.span = span


def candidate_spans(script: Script) -> list[range]:
    spans = {span for row in find_rows(script) for span in row.spans}
    covered = {index for span in spans for index in span}
    spans |= {range(index, index + 1) for index in candidate_indexes(script) - covered}
    return sorted(spans, key=lambda span: span.start)


class Rehearser:
    def __init__(self, session: SqlSession, patience: Patience):
        self.plan = ""
        """Of the step that is being tried."""
        self._patience = patience
        self._session = session
        self._player = session.player
        self._script = session.player.script
        rows = find_rows(self._script)
        self._rows = {span for row in rows for span in row.spans}
        self._first_queries = {row.spans[0].start for row in rows}
        self._trial_seconds = min(_TRIAL_SECONDS, _ALL_TRIALS_SECONDS / max(1, len(self._rows)))
        self._stored_at = {
            index for index, each in enumerate(self._script.statements) if each.stores_setting
        }
        self._has_unlogged = any(_UNLOGGED.search(s.text) for s in self._script.statements)

    def rehearse(self, only_once: set[range], unfinished: dict[range, StepTrial]) -> ScriptTrial:
        player, findings = self._player, ScriptTrial(unfinished=unfinished)
        first_queries = self._first_queries
        elapsed = 0.0
        for span in candidate_spans(self._script):
            if span.start < player.position or span in unfinished:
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
            findings.by_span[span] = finding = self._try(step, span not in only_once)
            elapsed += finding.behaviour.seconds
        self._session.advance(len(self._script.statements))
        player.executed.update(index for span in unfinished for index in span)
        findings.executed, findings.failures = player.executed, player.failures
        findings.seconds = player.seconds
        last = self._script.statements[player.position - 1]
        if player.psql.ended and player.failures and last.command != "quit":
            findings.stopped_by = player.failures[-1]
        return findings

    def _try(self, step: Step, again: bool) -> StepTrial:
        if step.span in self._rows:
            self._session.background.attend_rehearsal(self._session.server)
        self._session.before_turn(step)
        psql, span = self._player.psql, step.span
        statements = self._script.statements[span.start : span.stop]
        compared = len(self._session.context.sides) > 1
        plan = self.plan = plans.explain(psql, statements)
        types = column_types(psql, statements) if compared else []
        warnings = tuple(self._warnings(span, plan)) if span in self._rows else ()
        only_queries = all(s.is_query and s.terminator != "gset" for s in statements)
        before = write_marks(self._session) if again and only_queries else None
        with self._patience.trying(span) if span in self._rows else contextlib.nullcontext():
            behaviour, failed = self._observe(step, 1)
        answer = None
        if compared and not failed and not any(s.command == "EXPLAIN" for s in statements):
            with psql.output.open("rb") as output:
                answer = digest(output, types)
        first = StepTrial(
            behaviour, failed, read_only=False, plan=plan, answer=answer, warnings=warnings
        )
        return self._try_again(step, first, before) if before and not failed else first

    def _warnings(self, span: range, plan: str) -> Iterator[str]:
        statements = self._script.statements[span.start : span.stop]
        queries = plan or "\n".join(each.body for each in statements if each.is_query)
        yield from readiness.unanalyzed(self._player.psql, readiness.tables_read(queries))
        if self._stored_at & self._player.executed:
            yield from readiness.settings_not_in_effect(self._session.monitor())
            if not self._session.context.spec.cold:
                yield from state.awaiting_new_session(self._player)

    def _try_again(self, step: Step, first: StepTrial, before: WriteMarks) -> StepTrial:
        after = write_marks(self._session)
        # Once a transaction has its ID, a write to a table without WAL leaves no mark.
        if replace(before, wal=after.wal) != after or (after.own_xid and self._has_unlogged):
            return first
        statements = self._script.statements[step.span.start : step.span.stop]
        has_effects = functools.partial(repeating.may_leave_effects, self._player.psql, statements)
        long = first.behaviour.seconds > _LONG_SECONDS and before == after
        if (long and not has_effects()) or self._session.context.spec.cold:
            return replace(first, read_only=before == after)
        # WAL without a transaction ID may be hint bits or pruning, which only a first read pays.
        # Inside a transaction that has an ID, any WAL may be a real write.
        if before != after and after.own_xid:
            return first
        executions, seconds = 1, self._trial_seconds
        while True:
            again, failed = self._observe(step, executions)
            if failed:
                raise NotRepeatable(step.span)
            if executions == 1:
                monitor = self._session.monitor()
                if write_marks(self._session) != after:
                    return first
                if (repeating.collapsed(first.behaviour, again) and has_effects()) or (
                    before != after
                    and repeating.wrote_more_than_hints(monitor, before.wal, after.wal)
                ):
                    return replace(first, differs_again=True)
            if again.seconds * executions > seconds / 2:
                self._session.finish(replace(step, repeatable=True))
                return replace(first, behaviour=again, read_only=True)
            executions = max(2 * executions, round(seconds / again.seconds))

    def _observe(self, step: Step, executions: int) -> tuple[Behaviour, bool]:
        session, works = self._session, []

        def run() -> float:
            works.append(session.run(step, executions))
            return session.group.clock.seconds(works[0].spans)

        behaviour = observe(session, run, executions, executions * len(step.span))
        return behaviour, not works[0].executions
