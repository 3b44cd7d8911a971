"""A study's own metrics: the answer to a query, or a number in what the step printed."""

from __future__ import annotations

import contextlib
import math
import re
import statistics
from collections.abc import Iterator

from pgweigh.probes.base import Probe, Reading, Subject, Unreadable
from pgweigh.probes.new_backends import new_backends_awaited
from pgweigh.probes.uncounted_queries import report_statistics, uncounted, wait_for_collector

_REPORTED_STATISTICS = re.compile(r"\bpg_stat(io)?_(?!(get_)?xact_|statements|activity)", re.I)


class QueryProbe(Probe):
    def __init__(self, metric: str, query: str, *, delta: bool) -> None:
        super().__init__()
        self._metric = metric
        self._query = query
        self._delta = delta

    @contextlib.contextmanager
    def watch(self, subject: Subject, step: str) -> Iterator[list[Reading]]:
        readings: list[Reading] = []
        before = self._ask(subject, step) if self._delta else 0.0
        with new_backends_awaited(subject):
            yield readings
        if before is not None and (after := self._ask(subject, step)) is not None:
            readings.append(
                Reading(self._metric, after - before, "total" if self._delta else "last")
            )

    def _ask(self, subject: Subject, step: str) -> float | None:
        try:
            if not (subject.server.pid and subject.server.is_ready()):
                raise Unreadable("the server takes no connections at that point")
            psql = subject.psql or subject.monitor()
            if delayed := _REPORTED_STATISTICS.search(self._query):
                report_statistics(psql)
            with uncounted(psql):
                if delayed:
                    wait_for_collector(psql)
                rows = psql.ask(self._query)
            if len(rows) != 1 or len(rows[0]) != 1:
                raise Unreadable("its query must return one row of one column")
            return _number(rows[0][0] or "NULL")
        except Unreadable as error:
            self.explain_gap(subject, step, [self._metric], str(error))
            return None


class OutputProbe(Probe):
    """Each execution prints its own number, so a turn gives the mean of all matches."""

    def __init__(self, metric: str, pattern: str) -> None:
        super().__init__()
        self._metric = metric
        self._pattern = re.compile(pattern, re.MULTILINE)

    @contextlib.contextmanager
    def watch(self, subject: Subject, step: str) -> Iterator[list[Reading]]:
        readings: list[Reading] = []
        yield readings
        try:
            numbers = [_number(found[1]) for found in self._pattern.finditer(subject.printed())]
            if not numbers:
                raise Unreadable("nothing in its output matches the pattern")
            readings.append(Reading(self._metric, statistics.fmean(numbers), "mean"))
        except Unreadable as error:
            self.explain_gap(subject, step, [self._metric], str(error))


def _number(text: str | None) -> float:
    with contextlib.suppress(ValueError):
        if math.isfinite(number := float(text or "")):
            return number
    raise Unreadable(f'"{(text or "")[:40]}" is not a number')
