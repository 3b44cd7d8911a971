"""A weighted mean over rows that were measured in the same rounds."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from pgweigh.stats.intervals import ALPHA, critical_t


def pooled_half_width(rows: Sequence[Mapping[Hashable, float]], weights: Sequence[float]) -> float:
    """Of the 95% interval of the weighted mean of the rows' means. Each row has values by round.

    Rows share a round's servers, so their errors are summed within each round first. Rounds are
    independent, and a row that has settled is missing from the later ones.
    """
    if min(map(len, rows)) < 2:
        return math.inf
    by_round: dict[Hashable, float] = defaultdict(float)
    for row, weight in zip(rows, weights, strict=True):
        mean, n = statistics.fmean(row.values()), len(row)
        for round_, value in row.items():
            by_round[round_] += weight * (value - mean) / math.sqrt(n * (n - 1))
    rounds = statistics.median_low(map(len, rows))
    return critical_t(rounds, ALPHA) * math.hypot(*by_round.values()) / sum(weights)
