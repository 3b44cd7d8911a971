"""What an estimate supports, and when more rounds would add nothing."""

from __future__ import annotations

import math
from typing import Literal

from pgweigh.stats.intervals import MIN_ROUNDS, Estimate, critical_t

Finding = Literal["higher", "lower", "same", "unclear"]

_FALSE_ALARMS = 0.05
_PRICE_OF_LOOKING = 4
_MANY_ROUNDS = 12
_PATIENT_ROUNDS = 10
_BEYOND_DOUBT = 25


def judge(change: Estimate, threshold: float, comparisons: int, steady: bool = False) -> Finding:
    """`steady` is for counts that hardly vary: chance cannot have made their difference."""
    size, limit = abs(change.mean), math.log1p(threshold)
    if size + change.half_width < limit or size == change.half_width == 0:
        return "same"
    if size <= max(limit, change.half_width):
        return "unclear"
    alpha = _FALSE_ALARMS / (_PRICE_OF_LOOKING * max(1, comparisons))
    # In few rounds the skew is mostly chance, and correcting for it would hide real changes.
    t = _cautious_t(change) if change.rounds > _MANY_ROUNDS else _t(change)
    if t > critical_t(change.rounds, alpha) or (steady and size - change.half_width > limit):
        return "higher" if change.mean > 0 else "lower"
    return "unclear"


def settled(change: Estimate, threshold: float, comparisons: int, finding: Finding) -> bool:
    """Stricter than `judge`, because stopping at the first lucky look would make luck a verdict."""
    if change.rounds < 2:
        return False
    size, limit = abs(change.mean), math.log1p(threshold)
    # A few rounds often lie closer together than their noise would suggest.
    width = change.half_width * (1 + 9 / (max(change.rounds, MIN_ROUNDS) - 1))
    if size + width < limit or width <= limit / 4:
        return True
    if finding in ("same", "unclear"):
        return False
    enough = limit if change.rounds >= _PATIENT_ROUNDS else limit / 2
    precise = change.half_width <= max(enough, size / 8)
    alpha = _FALSE_ALARMS / (_PRICE_OF_LOOKING * max(1, comparisons) ** 3)
    alpha *= min(1, change.rounds / _MANY_ROUNDS) ** 3
    sure = _t(change) > _BEYOND_DOUBT or _cautious_t(change) > critical_t(change.rounds, alpha)
    return precise and sure


def time_to_look(rounds: int, builds: int) -> bool:
    """Only when every build has had every place in the order equally often."""
    return rounds >= MIN_ROUNDS and rounds % builds == 0


def _t(change: Estimate) -> float:
    return abs(change.mean) / change.error if change.error else math.inf


def _cautious_t(change: Estimate) -> float:
    """Student's t, or the same after Hall's correction for skew if that is smaller.

    Noise with a long tail on one side often yields a run of close values on the other side of the
    truth, which Student's test alone takes for a change.
    """
    t = _t(change)
    if math.isinf(t):
        return t
    bend = math.copysign(1, change.mean) * change.skew / (3 * math.sqrt(change.rounds))
    return min(t, t + bend * t * t + bend * bend * t * t * t / 3 + bend / 2)
