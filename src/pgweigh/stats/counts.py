"""Tests on counts of sampled events."""

from __future__ import annotations

from scipy.special import bdtr


def count_changed(
    before: int, after: int, unchanged_ratios: tuple[float, float], alpha: float
) -> bool:
    """Whether two Poisson counts rule out every ratio `after / before` in the given range.

    Given their sum the counts are binomial, so the test is exact however small they are.
    """
    low, high = unchanged_ratios
    total = before + after
    if after < before * low:
        return bool(bdtr(after, total, low / (1 + low)) < alpha / 2)
    if after > before * high:
        return bool(bdtr(before, total, 1 / (1 + high)) < alpha / 2)
    return False
