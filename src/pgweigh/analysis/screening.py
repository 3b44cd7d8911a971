"""What a review makes of a few cheap looks at a step. They give suspects, and never a verdict."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

from pgweigh.analysis.values import Result

MOST_LOOKS = 4
_GROSS = math.log(1.25)
_LEAST_DIFFERENCE = {"wal_bytes": 1 << 10, "memory": 512 << 10}
"""Below this, a timer's WAL record or malloc's mood can be the cause."""


def seems_changed(ratio: float, threshold: float) -> bool:
    return abs(math.log(ratio)) > math.log1p(threshold)


def wants_another_look(logs: Sequence[float], threshold: float, at_least: int) -> bool:
    """`logs` are the logarithms of a build's ratios so far."""
    if len(logs) < at_least:
        return True
    if len(logs) >= MOST_LOOKS or (len(logs) > 1 and (min(logs) > _GROSS or max(logs) < -_GROSS)):
        return False
    return seems_changed(math.exp(statistics.median(logs)), threshold)


def suspicion(result: Result) -> float:
    """The logarithm of the ratio that most looks showed at least, or 0 if it is no suspect."""
    pairs = [(look.baseline_value or 0.0, look.value or 0.0) for look in result.observations]
    floor = _LEAST_DIFFERENCE.get(result.metric, 0)
    if not pairs or any(abs(new - old) < floor for old, new in pairs):
        return 0.0
    least = floor or 1e-9
    logs = [math.log(max(new, least) / max(old, least)) for old, new in pairs]
    typical = statistics.median(logs)
    sizes = sorted(log * math.copysign(1, typical) for log in logs)
    assured = sizes[len(sizes) // MOST_LOOKS]
    beyond = seems_changed(math.exp(assured), result.threshold) and sizes[0] > -assured / 2
    return math.copysign(assured, typical) if beyond and assured > 0 else 0.0
