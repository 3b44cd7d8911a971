"""The changes of a table's rows, from each row's change in each round.

Rounds come as an array of rows by rounds, with NaN where a row has no value. Axes before those
two hold separate runs, which is how the simulation puts thousands through this very code.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from pgweigh.stats.intervals import ALPHA, MIN_ROUNDS, widened

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Changes:
    """Each field has one value for each row."""

    mean: Floats
    variance: Floats
    """Of one round."""
    skew: Floats
    rounds: Counts
    """Those behind the figures above."""
    set_aside: Counts
    pull: Floats
    """How far the rounds that were set aside would move the mean."""
    shared: Floats
    """The sum of the row's correlations with the others."""
    borrowed: Counts
    """The degrees of freedom that other rows have added to the variance."""

    @property
    def df(self) -> Counts:
        return np.maximum(self.rounds - 1, 1) + self.borrowed

    @property
    def error(self) -> Floats:
        return np.where(self.rounds > 1, np.sqrt(self.variance / self.rounds), np.inf)

    @property
    def half_width(self) -> Floats:
        """Of the 95% interval."""
        return self.error * widened(student(self.df, ALPHA), abs(self.skew), self.rounds)


def student(df: Counts, level: float) -> Floats:
    """The |t| that chance exceeds so often in one look."""
    return for_each(df, lambda each: np.asarray(-stdtrit(each, level / 2), np.float64))


def for_each(df: Counts, quantile: Callable[[Counts], Floats]) -> Floats:
    """Quantiles are dear, and most rows have the same degrees of freedom."""
    distinct = np.unique(df)
    return quantile(distinct)[np.searchsorted(distinct, df)]


def summarise(rounds: Floats, set_aside: Flags) -> Changes:
    present = ~np.isnan(rounds)
    kept = present & ~set_aside
    n = kept.sum(-1)
    # From one of the row's own values, so that a row that never varies has no variance at all.
    origin = np.take_along_axis(rounds, kept.argmax(-1)[..., None], -1)
    values = np.where(present, rounds - origin, 0.0)
    mean = (values * kept).sum(-1) / n
    deviations = (values - mean[..., None]) * kept
    squares = (deviations * deviations).sum(-1)
    units = deviations / np.sqrt(np.where(squares > 0, squares, 1))[..., None]
    skew = (units * units * units).sum(-1) * n * np.sqrt(n - 1) / np.maximum(n - 2, 1)
    return Changes(
        mean=origin[..., 0] + mean,
        variance=squares / np.maximum(n - 1, 1),
        skew=np.where(n >= MIN_ROUNDS, skew, 0.0),
        rounds=n,
        set_aside=present.sum(-1) - n,
        pull=values.sum(-1) / present.sum(-1) - mean,
        shared=(units * (units.sum(-2, keepdims=True) - units)).sum(-1),
        borrowed=np.zeros_like(n),
    )
