"""What counts of one case at several sizes say of how it grows."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping

from pgweigh.model import Growth, Leak
from pgweigh.search.contrast import Pair, Yardstick

Ladder = Mapping[int, Pair]
"""By size, in ascending order."""
_CLEAR = math.log(3)
_ENOUGH_WORK = 20_000_000
"""In instructions, or in nanoseconds a tenth of that: the round trip then hides no change."""
_RUNGS = 7
_SMALLEST_CHUNK = 8


def sizes_up_to(size: int) -> list[int]:
    """Each half the next, and then 1."""
    return sorted({1, *(size >> halvings for halvings in range(_RUNGS))} - {0})


def size_between(size: int) -> int:
    """One that tells a table which doubles from memory that grows with every row."""
    return max(1, size * 3 // 4)


def growth(ladder: Ladder, dimension: str, yardstick: Yardstick, metric: str) -> Growth | None:
    """None unless the change depends on this size."""
    if len(ladder) < 3:
        return None
    values = {n: (getattr(old, metric), getattr(new, metric)) for n, (old, new) in ladder.items()}
    logs = {n: math.log(max(new, 1) / max(old, 1)) for n, (old, new) in values.items()}
    *_, last = logs.values()
    limit = math.log1p(yardstick.threshold)
    if abs(last - logs[min(logs)]) < max(limit, abs(last) / 3):
        return None
    signed = [(size, log * math.copysign(1, last)) for size, log in reversed(logs.items())]
    beyond = [size for size, _ in itertools.takewhile(lambda each: each[1] > limit, signed)]
    ahead = [size for size, _ in itertools.takewhile(lambda each: each[1] > 0, signed)]
    trades = any(log < -limit for _, log in signed)
    old, new = (_exponent({n: pair[side] for n, pair in values.items()}) for side in (0, 1))
    if not beyond or (len(beyond) == len(ladder) and abs(new - old) < 0.5):
        return None
    return Growth(dimension, old, new, beyond[-1], ahead[-1] if trades else None)


def _exponent(values: dict[int, int]) -> float:
    """From the last two increases, so that a constant part does not count."""
    (_, a), (middle, b), (large, c) = list(values.items())[-3:]
    if b <= a or c - b < 0.02 * c:
        return 0.0
    return round(max(0.0, math.log((c - b) / (b - a)) / math.log(large / middle)), 1)


def leak(ladder: Ladder, dimension: str) -> Leak | None:
    """Memory that grows with the size on the later build, and did not on the baseline."""
    if len(ladder) < 3:
        return None
    (small, low), (middle, mid), (large, high) = list(ladder.items())[-3:]
    rates = [
        (b.new.memory - a.new.memory) / (end - start)
        for (start, a), (end, b) in (((small, low), (middle, mid)), ((middle, mid), (large, high)))
    ]
    before = (high.old.memory - mid.old.memory) / (large - middle)
    if rates[1] < _SMALLEST_CHUNK or before > rates[1] / 10 or not 0.8 < rates[0] / rates[1] < 1.25:
        return None
    per = "row" if "rows" in dimension else "call" if "executions" in dimension else "rescan"
    is_repetition = per != "rescan" or dimension == "rescans"
    return Leak(round(rates[1] - before), per, high.new.context) if is_repetition else None


def smallest_clear(ladder: Ladder, yardstick: Yardstick) -> int:
    """The least size that shows the change about as well as the largest, or threefold."""
    scores = {size: abs(yardstick.score(*pair)) for size, pair in ladder.items()}
    wanted = min(_CLEAR, 0.9 * scores[max(scores)])
    enough = _ENOUGH_WORK / (10 if yardstick.by_cpu else 1)
    clear = (
        size
        for size, pair in ladder.items()
        if scores[size] >= wanted and max(map(yardstick.work, pair)) >= enough
    )
    return next(clear, max(ladder))
