"""Means and their 95% intervals, from one value per round."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

_Numbers = TypeVar("_Numbers", float, NDArray[np.float64])
Interval = tuple[float, float]
ALPHA = 0.05
MIN_ROUNDS = 5
_WIDEST = 100
"""An interval that reaches beyond so many times its estimate says nothing, and is left out."""


@dataclass(frozen=True)
class Estimate:
    mean: float
    rounds: int
    error: float
    """The standard error; infinite for one round."""
    skew: float

    @property
    def adjusted_skew(self) -> float:
        """With the usual factor for small samples; 0 where rounds are too few to show any."""
        n = self.rounds
        return self.skew * math.sqrt(n * (n - 1)) / (n - 2) if n >= MIN_ROUNDS else 0.0

    @property
    def half_width(self) -> float:
        """Of the 95% interval."""
        if self.rounds < 2:
            return math.inf
        t = critical_t(self.rounds, ALPHA)
        return self.error * widened(t, abs(self.adjusted_skew), self.rounds)


@dataclass(frozen=True)
class Level:
    """One build's typical value."""

    value: float
    interval: Interval | None
    spread: float
    """The range of the rounds as a fraction of their size; 0 if they are all equal."""


@dataclass(frozen=True)
class Comparison:
    baseline: Level
    build: Level
    change: Estimate
    ratio: float | None
    interval: Interval | None


@cache
def critical_t(rounds: int, alpha: float) -> float:
    """The |t| that the mean of so many rounds exceeds with probability alpha."""
    return -float(stdtrit(rounds - 1, alpha / 2))


def widened(t: _Numbers, skew: _Numbers, rounds: int | NDArray[np.int64]) -> _Numbers:
    """So many standard errors, and the first two Cornish-Fisher terms for that skew."""
    first = skew * (2 * t * t + 1) / (6 * rounds**0.5)
    return cast(_Numbers, t + first + 5 * skew * skew * t * (4 * t * t - 1) / (72 * rounds))


def estimate(values: Sequence[float]) -> Estimate:
    n = len(values)
    if min(values) == max(values):
        return Estimate(values[0], n, 0.0 if n > 1 else math.inf, 0.0)
    mean = fmean(values)
    deviations = [value - mean for value in values]
    spread = math.hypot(*deviations)
    skew = math.sqrt(n) * sum((deviation / spread) ** 3 for deviation in deviations)
    return Estimate(mean, n, spread / math.sqrt(n * (n - 1)), skew)


def spread(values: Sequence[float]) -> float:
    """The range as a fraction of the values' size."""
    low, high = min(values), max(values)
    return 0.0 if low == high else (high - low) / max(abs(low), abs(high))


def level(values: Sequence[float], geometric: bool = True) -> Level:
    """The geometric mean; the arithmetic one if some value is not positive."""
    if not (span := spread(values)):
        return Level(values[0], (values[0], values[0]) if len(values) > 1 else None, 0.0)
    if geometric and min(values) > 0:
        logs = estimate([math.log(value) for value in values])
        return Level(math.exp(logs.mean), _around(math.exp(logs.mean), logs.half_width), span)
    plain = estimate(values)
    return Level(plain.mean, (plain.mean - plain.half_width, plain.mean + plain.half_width), span)


def round_changes(baseline: Sequence[float], build: Sequence[float]) -> list[float]:
    """Log ratios; or, if some value is not positive, relative differences."""
    pairs = zip(baseline, build, strict=True)
    if min(*baseline, *build) > 0:
        return [math.log(b) - math.log(a) for a, b in pairs]
    before, after = level(baseline, False), level(build, False)
    scale = abs(before.value) or abs(after.value) or max(map(abs, [*baseline, *build])) or 1
    return [(b - a) / scale for a, b in pairs]


def compare(
    baseline: Sequence[float], build: Sequence[float], *, half_width: float | None = None
) -> Comparison:
    """Compares values that are paired by round. The ratio is that of the two levels.

    `half_width` is for one who knows more of the noise than these values show.
    """
    lowest = min(*baseline, *build)
    before, after = level(baseline, lowest > 0), level(build, lowest > 0)
    change = estimate(round_changes(baseline, build))
    half_width = change.half_width if half_width is None else half_width
    if before.value == 0 or not math.isfinite(ratio := after.value / before.value):
        return Comparison(before, after, change, None, None)
    if change.rounds == 1:
        interval = None
    elif change.error == 0:
        interval = (ratio, ratio)
    elif lowest > 0:
        interval = _around(ratio, half_width)
    elif half_width > _WIDEST * max(1, abs(ratio)):
        interval = None
    else:
        low = ratio - half_width
        interval = (max(low, 0.0) if lowest == 0 else low, ratio + half_width)
    return Comparison(before, after, change, ratio, interval)


def unpaired_interval(
    before: float, before_interval: Interval | None, after: float, after_interval: Interval | None
) -> Interval | None:
    """Of `after / before`, for independent positive levels: their log margins add in squares."""
    margins = []
    for value, interval in ((before, before_interval), (after, after_interval)):
        if interval is None or interval[0] <= 0:
            return None
        margins.append(math.log(max(value / interval[0], interval[1] / value)))
    return _around(after / before, math.hypot(*margins))


def _around(value: float, log_margin: float) -> Interval | None:
    if log_margin > math.log(_WIDEST):
        return None
    return value * math.exp(-log_margin), value * math.exp(log_margin)
