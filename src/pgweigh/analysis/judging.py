"""Judges cells together, since they tell of each other's noise and share the false verdicts."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from pgweigh import stats
from pgweigh.analysis import cells
from pgweigh.analysis.cells import Pairing, RoundSamples
from pgweigh.model import Manifest

Finding = Literal["higher", "lower", "same", "unclear"]


class PointCells(NamedTuple):
    cells: Sequence[Pairing]
    comparisons: int
    """As `cells.count_comparisons` gives it."""


class Judgement(NamedTuple):
    finding: Finding
    settled: bool
    mean: float
    half_width: float
    set_aside: list[RoundSamples]
    table: _Table
    row: int

    @property
    def changed(self) -> bool:
        return self.finding in ("higher", "lower")

    @property
    def comparisons(self) -> int:
        return self.table.rule.comparisons

    @property
    def looked_repeatedly(self) -> bool:
        return bool(self.table.rule.looked_repeatedly(self.table.changes)[self.row])

    @property
    def rounds_for_a_verdict(self) -> float:
        return float(self.table.rounds_for_a_verdict[self.row])


Judgements = dict[tuple[str, str, str], Judgement]
"""By `Pairing.key`."""


def judge_point(manifest: Manifest, point: PointCells) -> Judgements:
    """While it is measured. It takes no more than its share, so the run's end upholds it."""
    return _conclude([list(_tables(manifest, point, len(manifest.points)))])[0]


def judge_run(manifest: Manifest, points: Sequence[PointCells]) -> list[Judgements]:
    """A point that was planned and has no values takes no share of the false verdicts."""
    measured = sum(bool(point.cells) for point in points)
    planned = max(measured, len(manifest.points))
    tables = [list(_tables(manifest, point, planned)) for point in points]
    alike: dict[Hashable, list[_Table]] = defaultdict(list)
    for point, own in zip(points, tables, strict=True):
        for table in own:
            table.rule = replace(table.rule, comparisons=point.comparisons * measured)
            if table.is_timed:
                alike[table.manner].append(table)
    for group in (group for group in alike.values() if len(group) > 1):
        for table, wider in zip(group, stats.moderated([t.alone for t in group]), strict=True):
            table.borrow_where_unsettled(wider)
    return _conclude(tables)


class _Manner(NamedTuple):
    """Cells that agree in this have noise of one kind."""

    metric: str
    build: str
    purpose: str
    schedule: str
    positive: bool


class _Table:
    """The cells of one point that were measured in one manner."""

    def __init__(self, manner: _Manner, rows: Sequence[Pairing], rule: stats.Rule) -> None:
        self.manner, self.rows, self.rule = manner, rows, rule
        self.is_timed = manner.positive and rows[0].metric.kind == "time"
        self.bar = 1.0
        """The evidence that one more verdict would take."""
        ids = dict.fromkeys(id(pair.round) for row in rows for pair in row.pairs)
        self._columns = {key: column for column, key in enumerate(ids)}
        rounds = np.full((len(rows), len(ids)), np.nan)
        for values, row in zip(rounds, rows, strict=True):
            places = [self._columns[id(pair.round)] for pair in row.pairs]
            values[places] = stats.round_changes(*row.values)
        self._aside = stats.slow_rounds(rounds) if self.is_timed else np.zeros(rounds.shape, bool)
        self.alone = stats.summarise(rounds, self._aside)
        self.changes = stats.moderated([self.alone])[0] if self.is_timed else self.alone
        self._settled = rule.settled(self.changes)

    def borrow_where_unsettled(self, wider: stats.Changes) -> None:
        """What has stopped for good must not fall into doubt through another point."""
        self.changes = replace(
            self.changes,
            variance=np.where(self._settled, self.changes.variance, wider.variance),
            borrowed=np.where(self._settled, self.changes.borrowed, wider.borrowed),
        )

    @cached_property
    def beyond_chance(self) -> stats.Flags:
        """Counts that hardly vary, and clearly differ."""
        threshold = self.rule.threshold
        steady = [row.metric.kind == "count" and row.spread <= threshold / 10 for row in self.rows]
        clear = abs(self.changes.mean) - self.changes.half_width > math.log1p(threshold)
        return np.asarray(clear & steady)

    @cached_property
    def evidence(self) -> stats.Floats:
        return np.where(self.beyond_chance, 0, self.rule.evidence(self.changes))

    @cached_property
    def rounds_for_a_verdict(self) -> stats.Floats:
        return self.rule.rounds_for_a_verdict(self.changes, self.bar)

    def judgements(self, discoveries: int) -> Iterator[tuple[tuple[str, str, str], Judgement]]:
        self.bar = 1 / (discoveries + 1)
        changed = self.beyond_chance | (self.evidence >= 1 / max(1, discoveries))
        same, half_widths = self.rule.is_same(self.changes), self.rule.half_width(self.changes)
        for at, row in enumerate(self.rows):
            mean, half_width = float(self.changes.mean[at]), float(half_widths[at])
            finding: Finding = "same" if same[at] else "unclear"
            if changed[at]:
                finding = "higher" if mean > 0 else "lower"
            pairs = row.pairs if self.changes.set_aside[at] else ()
            aside = [pair for pair in pairs if self._aside[at, self._columns[id(pair.round)]]]
            settled = bool(self._settled[at])
            yield row.key, Judgement(finding, settled, mean, half_width, aside, self, at)


def _tables(manifest: Manifest, point: PointCells, points: int) -> Iterator[_Table]:
    groups: dict[_Manner, list[Pairing]] = defaultdict(list)
    for cell in point.cells:
        last, build = cell.pairs[-1], cell.build.name
        how = last.round.spec.purpose, last.samples[build].schedule
        groups[_Manner(cell.metric.name, build, *how, min(map(min, cell.values)) > 0)].append(cell)
    comparisons, sequential = point.comparisons * max(1, points), cells.is_sequential(manifest)
    for manner, rows in groups.items():
        threshold = cells.threshold_of(manifest, rows[0].metric)
        yield _Table(manner, rows, stats.Rule(threshold, comparisons, sequential))


def _conclude(points: Sequence[Sequence[_Table]]) -> list[Judgements]:
    evidence = [table.evidence for tables in points for table in tables]
    found = int(stats.discoveries(np.concatenate(evidence))) if evidence else 0
    return [dict(pair for table in tables for pair in table.judgements(found)) for tables in points]
