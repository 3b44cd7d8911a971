"""Intervals, verdicts and the stopping rule; pure. docs/statistics.md gives the method."""

from pgweigh.stats.counts import count_changed
from pgweigh.stats.intervals import (
    ALPHA,
    MIN_ROUNDS,
    Comparison,
    Estimate,
    Level,
    compare,
    estimate,
    level,
    spread,
    unpaired_interval,
)
from pgweigh.stats.pooling import pooled_half_width
from pgweigh.stats.rule import (
    Finding,
    critical_value,
    judge,
    looked_repeatedly,
    rounds_for_a_verdict,
    settled,
    time_to_look,
)

__all__ = [
    "ALPHA",
    "MIN_ROUNDS",
    "Comparison",
    "Estimate",
    "Finding",
    "Level",
    "compare",
    "count_changed",
    "critical_value",
    "estimate",
    "judge",
    "level",
    "looked_repeatedly",
    "pooled_half_width",
    "rounds_for_a_verdict",
    "settled",
    "spread",
    "time_to_look",
    "unpaired_interval",
]
