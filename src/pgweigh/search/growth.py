"""What counts of one case at several sizes say of how it grows."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping

from pgweigh.model import Growth, Leak
from pgweigh.search.contrast import ENOUGH_WORK, FAINT, Pair, Yardstick
from pgweigh.search.mutation import Step

Ladder = Mapping[int, Pair]
"""By size, in ascending order."""
_CLEAR = math.log(3)
HEAVY_WORK = 100_000_000
"""With more, a case costs as much as many others, and must promise more."""
_NEARLY_WHOLE = 0.3
_STEEPEST = 3.4
_VISIBLE_BYTES = 4 << 20
"""Less does not show in the size of a process."""
_SMALLEST_CHUNK = 8
_REPETITIONS = {"rows": "row", "rescans": "rescan"}
_REPETITIONS |= dict.fromkeys(("executions", "calls", "iterations"), "call")


def urge_to_grow(step: Step, pair: Pair, size: int, before: Pair, yardstick: Yardstick) -> float:
    """Whether a step should be tried larger still; `before` had it at `size`, or not at all.

    It is 1 or more if the difference rose with the size, and less if there is only a hint.
    """
    lean, earlier = yardstick.lean(*pair), yardstick.lean(*before)
    work, added = max(map(yardstick.work, pair)), step.size - size
    is_memory = yardstick.leading(*pair) == "memory"
    is_large = pair.hoard > 2 * _VISIBLE_BYTES if is_memory else work > ENOUGH_WORK
    if pair.ran_away or added <= 0 or (is_large and abs(yardstick.score(*pair)) > _CLEAR):
        return 0
    if pair.hoard - max(0, before.hoard) >= _SMALLEST_CHUNK * added / 2:
        return 2 + 3 * min(1, max(0, lean))
    rise, least = lean - earlier, FAINT + abs(earlier) / (6 if work < HEAVY_WORK else 1.5)
    if rise > least:
        return (2 if size else 1) + 3 * min(1, lean) if lean > 0 else 0.5 + bool(size)
    if -rise > least and lean < 0:
        return 0.4 + min(0.55, -lean)
    if yardstick.tells_apart(pair) and not is_large and work > 2 * yardstick.work(before.new):
        return 1 + min(1, lean) if lean > 0 else 0.4  # there is still too little to time
    if size:
        return 1.5 if pair.heat > 2.5 * before.heat * work / max(1, before.new.work) else 0
    turns = (pair.heat - before.heat) / step.size
    return 0 if step.is_last or turns < 0.5 else 0.1 + min(0.8, 3 * pair.share + turns / 50)


def sizes_up_to(size: int) -> list[int]:
    """Each of the largest is half the next, and each of the rest a quarter."""
    return sorted({1, *(size >> n for n in (*range(4), *range(4, size.bit_length(), 2)))} - {0})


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
    if metric == "memory":  # whose peak hides what grows, until that is the larger
        values = {n: (old.held, new.held) for n, (old, new) in ladder.items()}
    doubling = (max(values) >> halvings for halvings in reversed(range(4)))
    old, new = _exponents({size: values[size] for size in doubling if size in values})
    # A step, such as to another plan, gives powers that mean nothing.
    if max(old, new) > _STEEPEST or (new - old) * last < 0:
        return None
    if not beyond or (len(beyond) == len(ladder) and abs(new - old) < 0.5):
        return None
    return Growth(dimension, old, new, beyond[-1], ahead[-1] if trades else None)


def _exponents(values: dict[int, tuple[int, int]]) -> tuple[float, float]:
    """The difference shows a higher power long before the whole does."""
    sides = [_exponent({n: pair[side] for n, pair in values.items()}) for side in (0, 1)]
    slower = int(values[max(values)][1] > values[max(values)][0])
    excess = _exponent({n: pair[slower] - pair[1 - slower] for n, pair in values.items()})
    sides[slower] = max(sides[slower], excess)
    old, new = (round(e) if abs(e - round(e)) <= _NEARLY_WHOLE else e for e in sides)
    return old, new


def _exponent(values: dict[int, int]) -> float:
    """Of sizes that double. Differences take out the constant part, and then the linear part."""
    counts = list(values.values())[-4:]
    rises = [after - before for before, after in itertools.pairwise(counts)]
    if len(rises) < 2 or min(rises[-2:]) <= 0 or rises[-1] < 0.02 * counts[-1]:
        return 0.0
    exponent = math.log2(rises[-1] / rises[-2])
    bends = [after - 2 * before for before, after in itertools.pairwise(rises)]
    if exponent > 1 + _NEARLY_WHOLE / 2 and len(bends) > 1 and min(bends) > 0:
        exponent = max(1, math.log2(bends[1] / bends[0]))
    if exponent > _STEEPEST and counts[-2] > 0:  # a step, where the code takes another way
        exponent = math.log2(counts[-1] / counts[-2])
    return round(max(0.0, exponent), 1)


def leak(ladder: Ladder, dimension: str) -> Leak | None:
    """Memory that grows with the size on the later build, and hardly did on the baseline."""
    per = next((per for word, per in _REPETITIONS.items() if word in dimension), None)
    if len(ladder) < 3 or not per:
        return None
    last = list(ladder.items())[-3:]
    rates = [(b.hoard - a.hoard) / (m - n) for (n, a), (m, b) in itertools.pairwise(last)]
    (small, low), _, (large, high) = last
    before = (high.old.held - low.old.held) / (large - small)
    if rates[1] < _SMALLEST_CHUNK or before > rates[1] / 2 or not 0.8 < rates[0] / rates[1] < 1.25:
        return None
    return Leak(round(rates[1]), per, high.new.context)


def smallest_clear(ladder: Ladder, yardstick: Yardstick) -> int:
    """The least size that shows the change about as well as the largest, or threefold."""
    scores = {size: abs(yardstick.score(*pair)) for size, pair in ladder.items()}
    wanted = min(_CLEAR, 0.9 * scores[max(scores)])
    enough = ENOUGH_WORK / (10 if yardstick.by_cpu else 1)
    bytes_ = _VISIBLE_BYTES * (yardstick.leading(*ladder[max(ladder)]) == "memory")
    clear = (
        size
        for size, pair in ladder.items()
        if scores[size] >= wanted and max(map(yardstick.work, pair)) >= enough
        if abs(pair.new.memory - pair.old.memory) >= bytes_
    )
    return next(clear, max(ladder))
