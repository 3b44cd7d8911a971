"""Finds the rounds in which one side's server was slow for its whole life."""

from __future__ import annotations

import math

import numpy as np

from pgweigh.stats.changes import Flags, Floats
from pgweigh.stats.intervals import MIN_ROUNDS

_LEAST, _MOST = math.log(1.04), math.log(1.2)
"""What a slow server does to a round. Less does little harm, and more has another cause."""
ROUNDS_FOR_ONE_SLOW = 12
"""One round may be set aside, and one more for each so many."""
_FAR = 7
"""Standard deviations of the other rounds. With fewer, ordinary skewed noise loses its tail."""


def slow_rounds(rounds: Floats) -> Flags:
    """For each row and round, whether to set it aside.

    A slow server moves all rows, so a round is judged by its median row. Only a few can go, and
    only if all the rest agree: a build that is often slow keeps its slow rounds.
    """
    present = ~np.isnan(rounds)
    if rounds.shape[-1] < MIN_ROUNDS:
        return np.zeros_like(present)
    shifts = _median((rounds - _median(rounds)[..., None]).swapaxes(-1, -2))
    aside = present & _outliers(shifts)[..., None, :]
    enough = (present & ~aside).sum(-1, keepdims=True) >= MIN_ROUNDS - 1
    return np.asarray(aside & enough)


def _outliers(values: Floats) -> Flags:
    """As in Rosner's test: the most of the farthest values that all lie far from the rest."""
    n = (~np.isnan(values)).sum(-1, keepdims=True)
    distance = abs(values - _median(values)[..., None])
    rank = (-distance).argsort(-1).argsort(-1)
    found = np.zeros(values.shape, bool)
    for count in range(1, 2 + values.shape[-1] // ROUNDS_FOR_ONE_SLOW):
        far = rank < count
        if not (distance[rank == count - 1] > _LEAST / 2).any():
            break
        rest, size = ~far & ~np.isnan(values), np.maximum(n - count, 2)
        gap = abs(values - values.sum(-1, keepdims=True, where=rest) / size)
        variance = (gap * gap).sum(-1, keepdims=True, where=rest) / (size - 1)
        usual = _FAR * np.sqrt(variance * (1 + 1 / size))
        slow = (gap > np.maximum(usual, _LEAST)) & (gap < _MOST)
        allowed = (n >= MIN_ROUNDS) & (count <= 1 + n // ROUNDS_FOR_ONE_SLOW)
        found = np.where(allowed & slow.all(-1, keepdims=True, where=far), far, found)
    return found


def _median(values: Floats) -> Floats:
    """Along the last axis. NumPy's `nanmedian` is far slower, and warns where all are NaN."""
    n = (~np.isnan(values)).sum(-1, keepdims=True)
    middle = np.concatenate([(n - 1) // 2, n // 2], -1)
    return np.asarray(np.take_along_axis(np.sort(values), middle, -1).mean(-1))
