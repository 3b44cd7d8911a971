"""Moderated variances, as in limma: rows tell of each other's noise."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import digamma, fdtrc, polygamma

from pgweigh.stats.changes import Changes, for_each

_MOST_BORROWED = 8
"""Degrees of freedom. More would gain little, and rest on all noise being normal."""
_OUTLYING = 0.25
"""A row borrows ever less as the chance that any has so large a variance falls below this."""
_MOST_RAISED = 9
"""Times its own variance, so that a steady row stays steady among noisy ones."""
_DF = np.geomspace(1000, 0.1, 200)
_TRIGAMMA = polygamma(1, _DF / 2)


def moderated(tables: Sequence[Changes]) -> list[Changes]:
    """Each row's variance, drawn toward that of all. Different tables share no rounds."""
    variance = np.concatenate([table.variance for table in tables], -1)
    if variance.shape[-1] < 3:
        return list(tables)
    df = np.concatenate([table.df for table in tables], -1)
    shared = np.concatenate([table.shared for table in tables], -1)
    varies = variance > 0
    rows = np.maximum(varies.sum(-1, keepdims=True), 2)
    bias = for_each(df, lambda each: digamma(each / 2) - np.log(each / 2))
    logs = np.log(np.where(varies, variance, 1)) - bias
    centre = logs.sum(-1, keepdims=True, where=varies) / rows
    scatter = ((logs - centre) ** 2).sum(-1, keepdims=True, where=varies) / (rows - 1)
    by_chance = for_each(df, lambda each: polygamma(1, each / 2))
    by_chance = by_chance.sum(-1, keepdims=True, where=varies) / rows
    # How alike the rows are is itself an estimate, so it is taken a standard error too low.
    unlike = np.maximum(scatter - by_chance, 0) + by_chance * np.sqrt(2 / (rows - 1))
    prior_df = np.interp(unlike, _TRIGAMMA, _DF)
    typical = np.exp(centre + digamma(prior_df / 2) - np.log(prior_df / 2))
    # Noise that the rows share has been seen only once a round, however many rows there are.
    correlation = np.clip(shared.sum(-1, keepdims=True) / (rows * (rows - 1)), 0, 1)
    offered = np.minimum(prior_df, np.minimum(_MOST_BORROWED, (rows - 1) / 2))
    offered = offered * (1 - correlation) ** 2

    def borrow(table: Changes) -> Changes:
        own, own_df = table.variance, table.df
        usual = np.minimum(rows * fdtrc(own_df, prior_df, own / typical) / _OUTLYING, 1)
        borrowed = np.where(own > 0, np.floor(offered * usual + 0.25), 0).astype(np.int64)
        mixed = (own_df * own + borrowed * typical) / (own_df + borrowed)
        return replace(table, variance=np.minimum(mixed, _MOST_RAISED * own), borrowed=borrowed)

    return [borrow(table) for table in tables]
