"""Intervals, verdicts and the stopping rule; pure. docs/statistics.md gives the method."""

from pgweigh.stats.borrowing import moderated
from pgweigh.stats.changes import Changes, Flags, Floats, summarise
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
    round_changes,
    spread,
    unpaired_interval,
)
from pgweigh.stats.pooling import pooled_half_width
from pgweigh.stats.rule import Rule, discoveries, needed_t, time_to_look
from pgweigh.stats.slow_servers import slow_rounds

__all__ = [
    "ALPHA",
    "MIN_ROUNDS",
    "Changes",
    "Comparison",
    "Estimate",
    "Flags",
    "Floats",
    "Level",
    "Rule",
    "compare",
    "count_changed",
    "discoveries",
    "estimate",
    "level",
    "moderated",
    "needed_t",
    "pooled_half_width",
    "round_changes",
    "slow_rounds",
    "spread",
    "summarise",
    "time_to_look",
    "unpaired_interval",
]
