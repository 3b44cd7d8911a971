"""What an estimate supports, and when more rounds would add nothing."""

from __future__ import annotations

import math
from typing import Literal

from pgweigh.stats.intervals import Estimate, critical_t

Finding = Literal["higher", "lower", "same", "unclear"]

MIN_ROUNDS = 5
_PATIENT_ROUNDS = 10
_FALSE_ALARMS = 0.05
_PRICE_OF_LOOKING = 4


def judge(change: Estimate, threshold: float, comparisons: int, steady: bool = False) -> Finding:
    """`steady` is for counts that hardly vary: chance cannot have made their difference."""
    size, limit = abs(change.mean), math.log1p(threshold)
    if size + change.half_width < limit or size == change.half_width == 0:
        return "same"
    if change.rounds < 2 or size <= limit:
        return "unclear"
    alpha = _FALSE_ALARMS / (_PRICE_OF_LOOKING * max(1, comparisons))
    if (steady and size - change.half_width > limit) or _significant(change, alpha):
        return "higher" if change.mean > 0 else "lower"
    return "unclear"


def settled(change: Estimate, threshold: float, finding: Finding) -> bool:
    limit = math.log1p(threshold)
    if finding == "same" or change.half_width <= limit / 4:
        return True
    if finding == "unclear":
        return False
    enough = limit if change.rounds >= _PATIENT_ROUNDS else limit / 2
    return change.half_width <= max(enough, abs(change.mean) / 8)


def time_to_look(rounds: int, builds: int) -> bool:
    """Only when every build has had every place in the order equally often."""
    return rounds >= MIN_ROUNDS and rounds % builds == 0


def _significant(change: Estimate, alpha: float) -> bool:
    """Student's test, and the same after Hall's correction for skew; both must agree.

    Noise with a long tail on one side often yields a run of close values on the other side of the
    truth, which Student's test alone takes for a change.
    """
    if change.error == 0:
        return True
    t = abs(change.mean) / change.error
    bend = math.copysign(1, change.mean) * change.skew / (3 * math.sqrt(change.rounds))
    corrected = t + bend * t * t + bend * bend * t * t * t / 3 + bend / 2
    return min(t, corrected) > critical_t(change.rounds, alpha)
