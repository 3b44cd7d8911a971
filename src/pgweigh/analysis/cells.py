"""Sorts one point's samples into cells, and judges two builds in a cell."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pgweigh import stats
from pgweigh.model import BuildInfo, Manifest, Metric, Purpose, Round, Sample

LAYOUT_EFFECT = 0.10
"""Link order alone can explain a change in time up to about this."""

_GROSS_CHANGE = 1.5 * LAYOUT_EFFECT
_DEFAULT_THRESHOLDS = {"time": 0.02, "count": 0.001}


class RoundSamples(NamedTuple):
    """What one round gave for one cell, by build."""

    round: Round
    samples: dict[str, Sample]


SamplesByCell = dict[tuple[str, str], list[RoundSamples]]
"""By step and metric, in the order of the rounds."""


class Pairing(NamedTuple):
    """One build beside the baseline in one cell."""

    step: str
    metric: Metric
    build: BuildInfo
    names: tuple[str, str]
    pairs: list[RoundSamples]

    @property
    def key(self) -> tuple[str, str, str]:
        return self.step, self.metric.name, self.build.name

    @property
    def values(self) -> tuple[list[float], list[float]]:
        return values_of(self.pairs, self.names[0]), values_of(self.pairs, self.names[1])

    @property
    def spread(self) -> float:
        return max(map(stats.spread, self.values))


def within_layout_effect(comparison: stats.Comparison) -> bool:
    return comparison.ratio is not None and abs(comparison.ratio - 1) < LAYOUT_EFFECT


def is_gross(pairs: Sequence[RoundSamples], names: tuple[str, str]) -> bool:
    """Whether these rounds show a change that neither link order nor their noise explains."""
    if not pairs:
        return False
    change = stats.compare(*(values_of(pairs, name) for name in names)).change
    return abs(change.mean) > max(math.log1p(_GROSS_CHANGE), change.half_width)


def readings_by_cell(rounds: Iterable[Round]) -> SamplesByCell:
    cells: SamplesByCell = defaultdict(list)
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
            cells[cell].append(RoundSamples(round_, samples))
    return dict(cells)


def count_comparisons(manifest: Manifest, counted: SamplesByCell) -> int:
    """Among how many comparisons one point's false verdicts are shared.

    Chance plays no part in an exact count, so it takes no share.
    """
    inexact = sum(
        metric_of(manifest, name).kind == "time" or _varies(readings)
        for (_, name), readings in counted.items()
    )
    return max(1, inexact) * max(1, len(manifest.builds) - 1)


def _varies(readings: Sequence[RoundSamples]) -> bool:
    first: dict[str, float] = {}
    samples = (sample for reading in readings for sample in reading.samples.values())
    return any(first.setdefault(s.build, s.value) != s.value for s in samples)


def manner(sample: Sample) -> tuple[object, ...]:
    """Samples that differ in this cannot be pooled."""
    return sample.schedule, sample.clock, sample.lower_bound


def paired(readings: Sequence[RoundSamples], baseline: str, build: str) -> list[RoundSamples]:
    """Those with both builds, measured in the same manner as the latest of them."""
    both = [
        (reading, (manner(before), manner(after)))
        for reading in readings
        if (before := reading.samples.get(baseline))
        and (after := reading.samples.get(build))
        # A bound is always elapsed time, whatever clock the builds that finish are on.
        and (before.clock == after.clock or before.lower_bound or after.lower_bound)
    ]
    return [reading for reading, how in both if how == both[-1][1]]


def has_bound(pairs: Sequence[RoundSamples], names: tuple[str, str]) -> bool:
    return any(pairs[-1].samples[name].lower_bound for name in names)


def of_purpose(readings: Sequence[RoundSamples], purpose: Purpose) -> list[RoundSamples]:
    return [reading for reading in readings if reading.round.spec.purpose == purpose]


def deciding(
    pairs: Sequence[RoundSamples], names: tuple[str, str]
) -> tuple[list[RoundSamples], bool]:
    """The paired rounds that give the verdict, and whether they are layout rounds."""
    layouts = of_purpose(pairs, "layout")
    others = [pair for pair in pairs if pair.round.spec.purpose != "layout"]
    if not layouts or (others and len(layouts) < 2):
        return others, False
    # A few link orders that were run for another cell's sake must not blur a gross change.
    if len(layouts) < min(len(others), stats.MIN_ROUNDS) and is_gross(others, names):
        return others, False
    return layouts, True


def values_of(readings: Sequence[RoundSamples], build: str) -> list[float]:
    return [reading.samples[build].value for reading in readings]


def metric_of(manifest: Manifest, name: str) -> Metric:
    return next((m for m in manifest.metrics if m.name == name), None) or Metric(name, "")


def threshold_of(manifest: Manifest, metric: Metric) -> float:
    if manifest.threshold is not None:
        return manifest.threshold
    return _DEFAULT_THRESHOLDS[metric.kind] if metric.threshold is None else metric.threshold


def is_sequential(manifest: Manifest) -> bool:
    """The values had a say in the number of rounds."""
    return manifest.fixed_rounds is None or manifest.extended
