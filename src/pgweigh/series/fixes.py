"""Finds the commit that undid a regression, from ratios between pairs of later commits; pure.

Commits are positions in the list of those that were built.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pgweigh.model import Suspect

Span = tuple[int, int]
_LEFT = {True: 0.25, False: 0.1}
"""What a fix may leave of a regression's logarithm, by whether that is of a noisy time."""


@dataclass(frozen=True)
class Regression:
    key: str
    position: int
    suspect: Suspect
    metric: str
    ratio: float

    def is_undone_by(self, ratio: float, threshold: float) -> bool:
        limit = max(1 + threshold, self.ratio ** _LEFT[self.metric == "time"])
        return ratio * self.ratio <= limit and ratio < self.ratio**-0.5


def count_ratio(old: float, new: float) -> float:
    """A leak starts from no bytes at all."""
    return max(new, 1) / max(old, 1)


def grown_count(suspect: Suspect) -> tuple[str, float] | None:
    """The metric that grew most, of those without noise, and its ratio."""
    counts = ((count_ratio(*pair), name) for name, pair in suspect.counts.items() if name != "cpu")
    ratio, metric = max(counts, default=(1, ""))
    return (metric, ratio) if ratio > 1 else None


def fix_of(regression: Regression, ratios: Mapping[Span, float], threshold: float) -> Span | None:
    undoing = _undoing(regression, ratios, threshold)
    return min(((first, last) for first, last in undoing if last == first + 1), default=None)


def next_span(
    regression: Regression,
    ratios: Mapping[Span, float],
    threshold: float,
    last: int,
    likely: Collection[int],
) -> Span | None:
    """All new commits at once. If they undo it, the `likely` ones alone, and then by halves."""
    if fix_of(regression, ratios, threshold):
        return None
    undoing, low = _undoing(regression, ratios, threshold), regression.position
    for first, end in sorted(ratios.keys() - undoing):
        low = max(low, end) if first <= low else low
    if not (ends := [end for first, end in undoing if first <= low < end]):
        return (low, last) if low < last else None
    high = min(ends)
    singles = ((n - 1, n) for n in sorted(likely) if low < n <= high and (n - 1, n) not in ratios)
    return next(singles, (low, (low + high + 1) // 2 if high > low + 2 else low + 1))


def _undoing(regression: Regression, ratios: Mapping[Span, float], threshold: float) -> set[Span]:
    return {span for span, ratio in ratios.items() if regression.is_undone_by(ratio, threshold)}
