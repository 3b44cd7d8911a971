"""Sorts one point's samples into cells, and judges two builds in a cell."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pgweigh import stats
from pgweigh.model import Manifest, Metric, Round, Sample

LAYOUT_EFFECT = 0.05
"""Link order alone can explain a change in time up to about this."""

_DEFAULT_THRESHOLDS = {"time": 0.02, "count": 0.001}


class Reading(NamedTuple):
    """What one round gave for one cell, by build."""

    round: Round
    samples: dict[str, Sample]


@dataclass(frozen=True)
class Judgement:
    comparison: stats.Comparison
    finding: stats.Finding
    settled: bool
    threshold: float
    spread: float
    """The larger of the two builds' relative ranges."""

    @property
    def changed(self) -> bool:
        return self.finding in ("higher", "lower")


def within_layout_effect(comparison: stats.Comparison) -> bool:
    return comparison.ratio is not None and abs(comparison.ratio - 1) < LAYOUT_EFFECT


def readings_by_cell(rounds: Iterable[Round]) -> dict[tuple[str, str], list[Reading]]:
    """By step and metric, in the order of the rounds."""
    cells: dict[tuple[str, str], list[Reading]] = defaultdict(list)
    for round_ in rounds:
        purpose = round_.spec.purpose
        if purpose == "profile":
            continue
        found: dict[tuple[str, str], dict[str, Sample]] = defaultdict(dict)
        for sample in round_.samples:
            slowed = purpose == "instructions" and sample.metric != "instructions"
            if math.isfinite(sample.value) and not slowed:
                found[sample.step, sample.metric][sample.build] = sample
        for cell, samples in found.items():
            cells[cell].append(Reading(round_, samples))
    return dict(cells)


def paired(readings: Sequence[Reading], baseline: str, build: str) -> list[Reading]:
    """Those with both builds. If the clock changed on the way, only the latest clock's."""
    both = [r for r in readings if baseline in r.samples and build in r.samples]
    clock = both[-1].samples[build].clock if both else None
    return [r for r in both if r.samples[baseline].clock == r.samples[build].clock == clock]


def values_of(readings: Sequence[Reading], build: str) -> list[float]:
    return [reading.samples[build].value for reading in readings]


def metric_of(manifest: Manifest, name: str) -> Metric:
    return next((m for m in manifest.metrics if m.name == name), None) or Metric(name, "")


def threshold_of(manifest: Manifest, metric: Metric) -> float:
    if manifest.threshold is not None:
        return manifest.threshold
    return _DEFAULT_THRESHOLDS[metric.kind] if metric.threshold is None else metric.threshold


def judge_pair(
    manifest: Manifest,
    metric: Metric,
    pairs: Sequence[Reading],
    builds: tuple[str, str],
    comparisons: int,
) -> Judgement:
    comparison = stats.compare(values_of(pairs, builds[0]), values_of(pairs, builds[1]))
    threshold = threshold_of(manifest, metric)
    spread = max(comparison.baseline.spread, comparison.build.spread)
    steady = metric.kind == "count" and spread <= threshold / 10
    finding = stats.judge(comparison.change, threshold, comparisons, steady)
    settled = stats.settled(comparison.change, threshold, comparisons, finding)
    return Judgement(comparison, finding, settled, threshold, spread)
