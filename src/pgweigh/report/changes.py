"""A row's change in words, for sentences. Tables have their figures from `figures`."""

from __future__ import annotations

import math

from pgweigh.analysis import Result
from pgweigh.report import figures
from pgweigh.report.table import metric_title

_PHRASES = {
    "time": ("is {} slower", "is {} faster"),
    "tps": ("has {} higher tps", "has {} lower tps"),
    "memory": ("takes {} more memory", "takes {} less memory"),
    "kept_bytes": ("keeps {} more memory", "keeps {} less memory"),
    "wal_bytes": ("writes {} more WAL", "writes {} less WAL"),
    "instructions": ("takes {} more instructions", "takes {} fewer instructions"),
    "locks": ("takes {} more locks", "takes {} fewer locks"),
    "lwlocks": ("takes {} more lightweight locks", "takes {} fewer lightweight locks"),
}


def predicate(result: Result) -> str:
    """Such as `is 79% slower`."""
    before, after = result.baseline_value or 0, result.value or 0
    is_bound = result.lower_bound or result.baseline_lower_bound
    if result.ratio and min(before, after) > 0:
        size = "at least " * is_bound + _size(result.ratio, round_down=is_bound)
    else:
        size = amount(abs(after - before), result.unit)
    if phrases := _PHRASES.get(result.metric):
        return phrases[after < before].format(size)
    return f"is {size} {'lower' if after < before else 'higher'} in {metric_name(result)}"


def possible_range(result: Result) -> str:
    """Of a time's interval, such as `between 2% faster and 31% slower`."""
    assert result.interval
    low, high = (f"{_size(end)} {'slower' if end > 1 else 'faster'}" for end in result.interval)
    return f"between {low} and {high}"


def metric_name(result: Result) -> str:
    """For the middle of a sentence."""
    title = metric_title(result)
    return title if title[1:2].isupper() else title[:1].lower() + title[1:]


def amount(value: float, unit: str = "") -> str:
    if figures.has_own_suffix(unit):
        return figures.quantity(value, unit)
    for word, size in (("billion", 1e9), ("million", 1e6)):
        if value >= size:
            return f"{value / size:,.{1 + (value < 10 * size)}f} {word}"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _size(ratio: float, *, round_down: bool = False) -> str:
    is_near = 0.5 <= ratio <= 2
    number = abs(ratio - 1) * 100 if is_near else max(ratio, 1 / ratio)
    decimals = 1 - math.floor(math.log10(number)) if 0 < number < 10 else 0
    if round_down:
        number = math.floor(number * 10**decimals + 1e-9) / 10**decimals
    return f"{number:,.{decimals}f}" + ("%" if is_near else " times")
