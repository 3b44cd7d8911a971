"""Whether the repeats of a query have the plans and the data of the script's own execution.

Counts decide: the plans that the server made, the rows that it read and those that it returned.
"""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pgweigh.cluster import Psql, StatementFailed
from pgweigh.compare import Answer, Difference, difference, digest
from pgweigh.probes.base import Unreadable
from pgweigh.probes.behaviour import Behaviour, observe
from pgweigh.probes.counters import scans_by_relation
from pgweigh.probes.wal import ON_A_TIMER, records_between
from pgweigh.script import Statement
from pgweigh.script.classify import outer_words
from pgweigh.script.tokens import code_words, unquote
from pgweigh.workloads.base import Step
from pgweigh.workloads.sql import plans
from pgweigh.workloads.sql.session import SqlSession

LONG_SECONDS = 1.0
"""A step this long is repeated in the rehearsal only as far as it must be."""
_CUSTOM_PLANS = 5
"""The plan cache considers a generic plan after so many."""
_TOLERANCE = 0.05
_SMALL_OUTPUT = 1 << 20
_OF_A_FIRST_READ = re.compile(r"XLOG/|Standby/|Heap2/(?:PRUNE|CLEAN|VISIBLE|FREEZE)")
_LOG_EACH_PLANNING = """
    SET default_transaction_read_only = off;
    SET synchronous_commit = off;
    ALTER ROLE ALL SET log_planner_stats = on;
    ALTER ROLE ALL SET log_error_verbosity = terse;
    ALTER ROLE ALL SET log_min_messages = warning;
    ALTER ROLE ALL SET log_min_error_statement = panic;
"""
_MODE = "SELECT pg_catalog.current_setting('plan_cache_mode', true)"
_CURSORS = "SELECT 1 FROM pg_catalog.pg_cursors WHERE name <> ''"
_FUNCTIONS = """
    SELECT DISTINCT pg_catalog.lower(proname), provolatile
      FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_language l ON l.oid = prolang
     WHERE p.oid >= 16384 AND lanname NOT IN ('c', 'internal')
"""


class NotRepeatable(Exception):
    """A repeat failed, which may have spoilt the rest of the rehearsal."""

    def __init__(self, span: range) -> None:
        self.span = span


class CountingSession(SqlSession):
    """Its backends log a line for each plan that they make, in functions too."""

    @functools.cached_property
    def counts_plans(self) -> bool:
        other = "log_statement_stats"  # the server refuses to log both
        return other not in self.side.settings and not self._script.mentions(other)

    def before_connecting(self) -> None:
        if self.counts_plans:
            self.monitor().command(_LOG_EACH_PLANNING)

    def plans_since(self, offset: int) -> int:
        own = f"[{self.backend_pid}]".encode() * ("log_line_prefix" not in self.side.settings)
        with self.server.log.open("rb") as log:
            log.seek(offset)
            return sum(line.endswith(b"PLANNER STATISTICS\n") and own in line for line in log)


@dataclass(frozen=True)
class Counts:
    """Of one execution."""

    plans: int
    scans: Mapping[str, tuple[int, int]]
    """By relation, the scans and their rows. Empty where they were not counted."""
    output_bytes: int
    answer: Answer | None
    """If the output is small."""

    def reads_like(self, other: Counts) -> bool:
        pairs = [
            pair
            for oid in {*self.scans, *other.scans}
            for pair in zip(self.scans.get(oid, (0, 0)), other.scans.get(oid, (0, 0)), strict=True)
        ]
        return sum(abs(a - b) for a, b in pairs) <= _TOLERANCE * sum(map(max, pairs))


@dataclass(frozen=True)
class Execution:
    behaviour: Behaviour
    failed: bool


def executes_prepared(statement: Statement) -> bool:
    words = outer_words(statement.explained_body, statement.standard_strings)
    return statement.command == "EXECUTE" or (statement.is_explainable and "EXECUTE" in words)


def _volatilities(psql: Psql, statements: Sequence[Statement]) -> set[str]:
    """Of the user's functions that they name, or else their plans do, which show through views."""
    functions = psql.ask(_FUNCTIONS)

    def named_in(text: str) -> set[str]:
        words = set(map(unquote, code_words(text)))
        return {volatility for name, volatility in functions if name in words}

    if not functions:
        return set()
    own = set[str]().union(*(named_in(statement.body) for statement in statements))
    return own or named_in(plans.explain(psql, statements, verbose=True))


def wrote_unasked(monitor: Psql, start: int, end: int) -> bool:
    """Whether the WAL between two positions is only what the server writes on a timer."""
    records = records_between(monitor, start, end) or {}
    return {name for name, (count, _) in records.items() if count} == {ON_A_TIMER}


def wrote_more_than_hints(monitor: Psql, start: int, end: int) -> bool:
    records = records_between(monitor, start, end) or {}
    return any(count and not _OF_A_FIRST_READ.match(name) for name, (count, _) in records.items())


class Repeater:
    """Runs one step, which the session has reached."""

    def __init__(self, session: CountingSession, step: Step) -> None:
        self._session, self.step = session, step
        self._psql = session.player.psql
        script = session.player.script
        statements = script.statements[step.span.start : step.span.stop]
        self.prepared = any(map(executes_prepared, statements))
        self._own_plans = sum(s.is_explainable and not executes_prepared(s) for s in statements)
        self._prints_times = any(s.command == "EXPLAIN" for s in statements)
        self.planning_runs_code = self._was_generic = self._has_cursors = False
        # Reading the counts is slow, and without code nothing can change what a query scans.
        self._counts_scans = self.prepared or any(s.command in ("DO", "CALL") for s in statements)
        if any(statement.is_explainable or statement.is_query for statement in statements):
            with contextlib.suppress(StatementFailed):
                self._has_cursors = bool(self._psql.ask(_CURSORS))
                called = set() if self._counts_scans else _volatilities(self._psql, statements)
                self._counts_scans |= bool(called)
                self.planning_runs_code = bool(called - {"v"})

    def run(self, executions: int = 1) -> Execution:
        session, works = self._session, []

        def run() -> float:
            works.append(session.run(self.step, executions))
            return session.group.clock.seconds(works[0].spans)

        self.latest = observe(session, run, executions, executions * len(self.step.span))
        return Execution(self.latest, not works[0].executions)

    def repeat(self, executions: int = 1) -> Behaviour:
        self._session.before_turn(self.step)
        if (execution := self.run(executions)).failed:
            raise NotRepeatable(self.step.span)
        return execution.behaviour

    def begin_count(self) -> None:
        self._scans_before = self._scans()
        self._log_offset = self._session.server.log.stat().st_size

    def end_count(self) -> Counts:
        """Directly after an execution. It clears psql's output."""
        return self._with_scans(self._read_output())

    def _read_output(self) -> Counts:
        planned = self._session.plans_since(self._log_offset)
        size = 0 if self._prints_times else self._psql.output.stat().st_size
        answer = None
        if size < _SMALL_OUTPUT:
            answer = digest(self._psql.output.read_bytes().splitlines() if size else [])
        return Counts(planned, {}, size, answer)

    def _with_scans(self, counts: Counts) -> Counts:
        scans = {}
        for oid, now in self._scans().items():
            if now != (then := self._scans_before.get(oid, (0, 0))):
                scans[oid] = now[0] - then[0], now[1] - then[1]
        return replace(counts, scans=scans)

    def _scans(self) -> dict[str, tuple[int, int]]:
        with contextlib.suppress(Unreadable):
            return scans_by_relation(self._psql) if self._counts_scans else {}
        return {}

    def uses_plan_cache(self, counts: Counts) -> bool:
        """Whether it may, since something was planned beside its own statements."""
        return self.prepared or counts.plans > self._own_plans

    def was_planned(self, own: Counts, repeatable: bool) -> bool:
        """Whether a statement that is not repeated had a custom plan, which it may now lose."""
        planned = not repeatable and own.plans > self._own_plans
        return planned and self._psql.ask_value(_MODE) == "auto"

    def counted_repeat(self) -> Counts:
        self._session.before_turn(self.step)
        self.begin_count()
        if self.run().failed:
            raise NotRepeatable(self.step.span)
        return self.end_count()

    def keeps_custom_plans(self, own: Counts, seconds: float) -> bool:
        """Whether it does the same again with generic plans ruled out. If so, they stay out."""
        if own.plans <= self._own_plans or self._psql.ask_value(_MODE) != "auto":
            return False
        self._session.hold_custom_plans(True)
        limit = self._psql.ask_value("SHOW statement_timeout")
        player, known = self._session.player, len(self._session.player.failures)
        self._session.before_turn(self.step)
        self.begin_count()
        with self._psql.aside():
            # A loop that had a generic plan now plans each pass, which could take very long.
            self._psql.command(f"SET statement_timeout = {round(3000 * seconds) + 1000};")
            player.repeat(self.step.span, 1)
            if self._psql.ended:
                raise NotRepeatable(self.step.span)
            again = self._read_output()
            self._psql.command(f"SET statement_timeout = '{limit}';")
        failed, player.failures[known:] = player.failures[known:], []
        again = self._with_scans(again)
        self._was_generic = not failed and not own.reads_like(again)
        kept = not failed and again.plans <= own.plans and self._alike(own, again)
        self._session.hold_custom_plans(kept)
        if kept and seconds < LONG_SECONDS:
            self.repeat()
        return kept

    def stays_the_same(self, own: Counts, second: Counts, seconds: float) -> bool:
        if not self._alike(own, second):
            return False
        if second.plans <= self._own_plans and self._session.counts_plans:
            # A prepared statement that had a custom plan has lost the work of making it.
            return self._was_generic or not (self.prepared and own.plans > second.plans)
        if seconds > LONG_SECONDS:
            return self._psql.ask_value(_MODE).startswith("force")
        self.repeat(_CUSTOM_PLANS - 1)
        last = self.counted_repeat()
        return last.plans == second.plans and self._alike(own, last)

    def _alike(self, own: Counts, again: Counts) -> bool:
        if not own.reads_like(again):
            return False
        if not (own.answer and again.answer):
            return abs(own.output_bytes - again.output_bytes) <= _TOLERANCE * own.output_bytes
        if not self._has_cursors and (self.prepared or not self.uses_plan_cache(own)):
            # With the session's state unchanged, only the clock or chance can change its values.
            return own.answer.rows == again.answer.rows
        return difference(own.answer, again.answer, lambda: None, ordered=False) is Difference.NONE
