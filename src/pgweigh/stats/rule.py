"""What an estimate supports, and when more rounds would add nothing.

Repeated looks are paid for by the confidence sequence of T. L. Lai (1976) for a normal mean of
unknown variance, which holds at all rounds at once, however many there are.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Literal

from scipy.special import stdtr

from pgweigh.stats.intervals import ALPHA, MIN_ROUNDS, Estimate, critical_t

Finding = Literal["higher", "lower", "same", "unclear"]

_MOST_ROUNDS = 100_000
_FINEST = 1 / 4
"""Of the threshold: what is this precise and still unclear lies at the threshold itself."""
_LARGE_CHANGE_PRECISION = 1 / 6
"""Of the change: what is known this well needs no guard against skew."""
_SLOW_SHARE = 1 / 3
"""Of the rounds: a small change waits until so common a kind of round would have shown up."""


def judge(
    change: Estimate, threshold: float, comparisons: int, sequential: bool, steady: bool = False
) -> Finding:
    """`sequential` says that the values had a say in the number of rounds.

    `steady` is for counts that hardly vary: chance cannot have made their difference.
    """
    size, limit = abs(change.mean), math.log1p(threshold)
    if size + change.half_width < limit or size == change.half_width == 0:
        return "same"
    if size <= max(limit, change.half_width):
        return "unclear"
    t = critical_value(change.rounds, ALPHA / comparisons, sequential)
    # Only a long tail that points toward zero can hide that nothing changed.
    tail = max(0.0, -math.copysign(1, change.mean) * change.adjusted_skew)
    if size > change.margin(t, tail) or (steady and size - change.half_width > limit):
        return "higher" if change.mean > 0 else "lower"
    return "unclear"


def rounds_for_a_verdict(change: Estimate, threshold: float, comparisons: int) -> int | None:
    """In all, if the estimate and the noise stay as they are. None if no number will do."""
    rounds = change.rounds
    while (rounds := max(MIN_ROUNDS, math.ceil(rounds * 1.2))) < _MOST_ROUNDS:
        error = change.error * math.sqrt(change.rounds / rounds)
        later = Estimate(change.mean, rounds, error, change.skew)
        if judge(later, threshold, comparisons, sequential=True) != "unclear":
            return rounds
    return None


def settled(change: Estimate, threshold: float, comparisons: int, finding: Finding) -> bool:
    """Whether the finding is safe and its size known well enough."""
    if change.rounds < MIN_ROUNDS:
        return False
    size, limit = abs(change.mean), math.log1p(threshold)
    radius = change.margin(_sequence_t(change.rounds, ALPHA), abs(change.adjusted_skew))
    if size + radius < limit or radius <= limit * _FINEST:
        return True
    if finding in ("same", "unclear"):
        return False
    if radius <= size * _LARGE_CHANGE_PRECISION:
        return True
    # The sequence assumes normal noise. A long tail on one side often yields a run of close
    # values on the other side of the truth, which looks just like a small change.
    alpha = ALPHA / comparisons
    return (
        change.half_width <= limit
        and (1 - _SLOW_SHARE) ** change.rounds <= alpha
        and _halls_t(change) > _sequence_t(change.rounds, alpha)
    )


def time_to_look(rounds: int, builds: int) -> bool:
    """When each build has had each place equally often, unless that takes half as long again."""
    missing = -rounds % builds
    return rounds >= MIN_ROUNDS and (missing == 0 or missing > rounds / 2)


def looked_repeatedly(rounds: int, sequential: bool) -> bool:
    """What ends before the first look was ended by the clock, and is judged only once."""
    return sequential and rounds >= MIN_ROUNDS


def critical_value(rounds: int, alpha: float, sequential: bool) -> float:
    """The |t| that chance exceeds with probability alpha: in one look, or in any of them."""
    if looked_repeatedly(rounds, sequential):
        return _sequence_t(rounds, alpha)
    return critical_t(rounds, alpha)


@cache
def _sequence_t(rounds: int, alpha: float) -> float:
    """The radius of Lai's sequence, in standard errors."""
    first = MIN_ROUNDS
    growth = first * math.log1p(_first_t(alpha) ** 2 / (first - 1)) + math.log(rounds / first)
    return math.sqrt((rounds - 1) * math.expm1(growth / rounds))


@cache
def _first_t(alpha: float) -> float:
    """The radius a at the first look: 2 (1 - F(a) + a f(a)) = alpha, for Student's F and f."""
    df = MIN_ROUNDS - 1
    peak = math.gamma((df + 1) / 2) / math.gamma(df / 2) / math.sqrt(df * math.pi)
    low, high = 0.0, 1e6
    while high - low > 1e-9 * high:
        a = (low + high) / 2
        density = peak * (1 + a * a / df) ** (-(df + 1) / 2)
        low, high = (a, high) if 2 * (stdtr(df, -a) + a * density) > alpha else (low, a)
    return high


def _halls_t(change: Estimate) -> float:
    """|t| after Hall's transformation, which takes out the effect of skew."""
    t = abs(change.mean) / change.error
    bend = math.copysign(1, change.mean) * change.adjusted_skew / (3 * math.sqrt(change.rounds))
    return t + bend * t * t + bend * bend * t * t * t / 3 + bend / 2
