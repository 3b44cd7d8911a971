"""Intervals, verdicts and the stopping rule; pure. docs/statistics.md gives the method."""

from pgweigh.stats.counts import count_changed
from pgweigh.stats.intervals import (
    MIN_ROUNDS,
    Comparison,
    Estimate,
    Level,
    compare,
    estimate,
    level,
)
from pgweigh.stats.rule import Finding, judge, settled, time_to_look

__all__ = [
    "MIN_ROUNDS",
    "Comparison",
    "Estimate",
    "Finding",
    "Level",
    "compare",
    "count_changed",
    "estimate",
    "judge",
    "level",
    "settled",
    "time_to_look",
]
