"""How much a program got done. If it runs for a fixed time, only that tells the builds apart."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Collection
from typing import NamedTuple

from pgweigh.cluster import Psql
from pgweigh.probes.new_backends import new_backends_awaited
from pgweigh.probes.uncounted_queries import wait_for_collector
from pgweigh.workloads.base import Session

_SUMMARIES = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        # pgbench gives "done/asked" if it was asked for a number.
        r"^number of transactions actually processed: (\d+)(/\d+)?\n(?:.*\n)*?tps = (\d+\.\d+)",
        r"^\s+transactions:\s+(\d+)()\s+\((\d+\.\d+) per sec\.\)",  # sysbench
    )
]
_ASIDE = "template1"
_TRANSACTIONS = f"""
    SELECT sum(xact_commit + xact_rollback) FROM pg_catalog.pg_stat_database
    WHERE datname <> '{_ASIDE}'"""
_AUTOVACUUMED = (
    "SELECT sum(autovacuum_count + autoanalyze_count) FROM pg_catalog.pg_stat_all_tables"
)
_STRAY = 10
_STRAY_PER_SECOND = 0.25
_STRAY_PER_TABLE = 5
_STRAY_SHARE = 0.01


class Done(NamedTuple):
    transactions: int
    seconds: float
    open_ended: bool = False
    """The program says that it was not asked for a number of them."""
    doubt: float = 0.0
    """How many of them may be the server's own."""


def printed_work(output: str) -> Done | None:
    """From the summaries of pgbench and sysbench, whose seconds leave out their start."""
    found = [
        Done(int(count), int(count) / float(rate), pattern is _SUMMARIES[0] and not asked)
        for pattern in _SUMMARIES
        for count, asked, rate in pattern.findall(output)
        if float(rate)
    ]
    return total(found) if found else None


def total(parts: Collection[Done]) -> Done:
    transactions, seconds, open_ended, doubt = map(sum, zip(*parts, strict=True))
    return Done(transactions, seconds, bool(open_ended), doubt)


def is_unequal(builds: Collection[Done]) -> bool:
    counts = [done.transactions for done in builds]
    doubt = max((done.doubt for done in builds), default=0)
    differ = max(counts, default=0) - min(counts, default=0) > doubt
    return differ or any(done.open_ended for done in builds)


class Tally:
    """A session's work, as the program prints it or else as the server counts it."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._server_can_tell = not any(group.is_busy for group in session.context.spec.background)
        self._turns: list[tuple[int, Done | None]] = []
        """The executions in each, and their work."""
        self._seconds: list[float] = []
        self._printed: list[Done] = []
        self._before = 0
        self._backends = contextlib.ExitStack()

    def begin_turn(self) -> None:
        self._before = self._server_total()
        # A backend reports its transactions as it ends.
        self._backends.enter_context(new_backends_awaited(self._session))

    def add(self, seconds: float) -> None:
        """After an execution."""
        self._seconds.append(seconds)
        self._printed += filter(None, [printed_work(self._session.printed())])

    def end_turn(self) -> None:
        self._backends.close()
        if not self._seconds:
            return
        done = total(self._printed) if self._printed else None
        if not done and (counted := self._server_total() - self._before) > 0:
            seconds = sum(self._seconds)
            stray = _STRAY + _STRAY_PER_SECOND * seconds + _STRAY_SHARE * counted
            done = Done(counted, seconds, doubt=stray)
        self._turns.append((len(self._seconds), done))
        self._seconds, self._printed = [], []

    def after(self, warmup: int) -> Done | None:
        """The work of all but the first `warmup` executions."""
        ends = itertools.accumulate(executions for executions, _ in self._turns)
        turns = zip(ends, self._turns, strict=True)
        counted = [done for end, (_, done) in turns if done and end > warmup]
        return total(counted) if counted else None

    def of_last_turn(self) -> Done | None:
        if not (done := self._turns[-1][1]) or not done.doubt:
            return done
        tables = int(self._session.monitor().ask_value(_AUTOVACUUMED))
        return done._replace(doubt=done.doubt + _STRAY_PER_TABLE * tables)

    def _server_total(self) -> int:
        """Asked for in another database, so that the asking is not counted."""
        if not self._server_can_tell:
            return 0
        with Psql(self._session.context.client, self._session.server, database=_ASIDE) as psql:
            wait_for_collector(psql)
            return int(psql.ask_value(_TRANSACTIONS))
