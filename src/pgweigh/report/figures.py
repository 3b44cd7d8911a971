"""How values, changes and verdicts are written for people."""

from __future__ import annotations

import math
from decimal import Context

from pgweigh.analysis import Result
from pgweigh.model import Value

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
BYTES = {"TB": 2**40, "GB": 2**30, "MB": 2**20, "kB": 2**10}
_MULTIPLES = {"T": 1e12, "G": 1e9, "M": 1e6}
_WIDE = "wide"
"""In place of a margin of ten times the value or more, whose digits would mean nothing."""


def has_own_suffix(unit: str) -> bool:
    """Whether `quantity` writes the unit. Other units go into the table's heading."""
    return unit in SECONDS or unit == "bytes"


def quantity(value: float | None, unit: str, exact: bool = False) -> str:
    if value is None:
        return "-"
    if unit in SECONDS and value:
        seconds = value * SECONDS[unit]
        name = next((n for n, size in SECONDS.items() if abs(seconds) >= size * 0.9995), "ns")
        return f"{_digits(seconds / SECONDS[name])} {name}"
    whole = value == round(value) and abs(value) < (1e10 if exact else 1000)
    if unit == "bytes":
        for name, size in BYTES.items():
            if abs(value) >= max(size, 10_000) and not (whole and abs(value) < 1e7):
                return f"{_digits(value / size)} {name}"
        return f"{value:.0f} B" if whole else f"{_digits(value)} B"
    if whole:
        return f"{value:.0f}"
    for name, multiple in _MULTIPLES.items():
        if multiple <= abs(value) < multiple * 1000:
            return f"{_digits(value / multiple, 4)}{name}"
    return _digits(value)


def values(result: Result, exact: bool | None = None) -> tuple[str, str]:
    """The baseline's value and the build's; `>6.50 s` where one never finished."""
    exact = result.exact if exact is None else exact
    # A mean over executions may have a fraction, and then neither side is written in full.
    exact = exact and not any((side.value or 0) % 1 for side in result.sides)
    before, after = (
        "-"
        if side.build in result.failed_on
        else ">" * side.lower_bound + quantity(side.value, result.unit, exact)
        for side in result.sides
    )
    return before, after


def change(result: Result) -> tuple[str, str]:
    """The change and its margin, such as `-33.7%` and `+-0.6`. Past twofold it is a factor."""
    before, after, ratio = result.baseline_value, result.value, result.ratio
    if before is None or after is None or not result.rounds or result.failed_on:
        return "", ""
    if result.lower_bound or result.baseline_lower_bound:
        return "" if ratio is None else _bounded_change(ratio, result.lower_bound), ""
    exact = "exact" if result.exact else ""
    if result.baseline == result.build:
        if exact or not result.value_interval or not after:
            return "", exact
        return "", _percent_margin(_reach(after, result.value_interval) / abs(after), 1, "%")
    if before == after == 0:
        return "0%", exact
    if ratio is None or before < 0 or after < 0:
        sign = "+" if after > before else ""
        return sign + quantity(after - before, result.unit, result.exact), exact
    interval = result.interval
    if 0.5 <= ratio <= 2 or ratio == 0:
        decimals = 2 if result.threshold < 0.005 and abs(ratio - 1) < 0.01 else 1
        text = f"{(ratio - 1) * 100:+.{decimals}f}%"
        if exact and not text.strip("+-0.%"):
            first_digit = Context(prec=1).create_decimal((ratio - 1) * 100)
            text = "0%" if ratio == 1 else f"{first_digit:+f}%"
        margin = _ratio_margin(ratio, interval, decimals)
    else:
        text, margin = _factor(ratio, interval)
    return text, exact or (margin if result.rounds > 1 and result.observations else "")


def verdict_word(result: Result) -> str:
    if result.failed_on:
        return "failed"
    if result.baseline == result.build or result.value is None:
        return ""
    if result.changed and result.better == "none":
        return "changed"
    if result.changed and result.kind == "time":
        return "faster" if result.verdict == "better" else "slower"
    return result.verdict


def relative(ratio: float, interval: tuple[float, float]) -> str:
    """Such as `14% +-2 lower`."""
    direction = "higher" if ratio > 1 else "lower"
    if 0.5 <= ratio <= 2:
        size = f"{abs(ratio - 1) * 100:.0f}%"
        margin = _ratio_margin(ratio, interval, 0)
    else:
        size, margin = _factor(ratio, interval)
    if interval[0] == interval[1]:
        margin = "+-0"
    if margin == _WIDE:
        return "unclear"
    return f"{size} {margin}" if size == "0%" else f"{size} {margin} {direction}"


def overall(ratio: float, interval: tuple[float, float] | None) -> str:
    """Such as `-3.1% +-0.4`, or `2.6x +-0.1 lower`."""
    if 0.5 <= ratio <= 2:
        text, direction = f"{(ratio - 1) * 100:+.1f}%", ""
        margin = _ratio_margin(ratio, interval, 1)
    else:
        (text, margin), direction = _factor(ratio, interval), "higher" if ratio > 1 else "lower"
    if interval and interval[0] == interval[1]:
        margin = "exact"
    words = [text, direction, "(no interval)"] if margin == _WIDE else [text, margin, direction]
    return " ".join(filter(None, words))


def setting(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _digits(value: float, significant: int = 3) -> str:
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e10:
        return f"{value:.{significant - 1}e}"
    magnitude = int(f"{value:.{significant - 1}e}".partition("e")[2])
    return f"{value:.{max(0, significant - 1 - magnitude)}f}"


def _reach(center: float, interval: tuple[float, float]) -> float:
    """An interval of ratios is lopsided; its longer side is shown."""
    return max(center - interval[0], interval[1] - center)


def _factor(ratio: float, interval: tuple[float, float] | None) -> tuple[str, str]:
    """The larger value over the smaller, and the margin of that."""
    low, high = interval or (0.0, math.inf)
    if ratio < 1:
        ratio, low, high = 1 / ratio, 1 / high, 1 / low if low else math.inf
    decimals = 1 if ratio < 100 else 0
    text = f"{ratio:.{decimals}f}x" if ratio < 1e6 else f"{ratio:.1e}x"
    reach = _reach(ratio, (low, high))
    if not reach < min(10 * ratio, 1e4):
        return text, _percent_margin(reach / ratio, 1, "%")
    return text, _margin(ratio, (low, high), 1, decimals)


def _ratio_margin(ratio: float, interval: tuple[float, float] | None, decimals: int) -> str:
    if not interval or not _reach(ratio, interval) < 10:
        return _WIDE
    return _margin(ratio, interval, 100, decimals)


def _margin(ratio: float, interval: tuple[float, float], scale: int, decimals: int) -> str:
    """The interval's ends, where its longer side alone would seem to allow no change at all."""
    (low, high), reach = interval, _reach(ratio, interval)
    if low <= 1 <= high or reach < abs(ratio - 1):
        return f"+-{_rounded_up(reach * scale, decimals)}"
    if scale == 1:
        return f"({math.floor(low * 10) / 10:g} to {math.ceil(high * 10) / 10:g})"
    return f"({math.floor((low - 1) * scale):+d} to {math.ceil((high - 1) * scale):+d})"


def _bounded_change(ratio: float, at_least: bool) -> str:
    """Rounded toward what is known."""
    factor = ratio if at_least else 1 / ratio
    if factor > 2:
        return f">{math.floor(factor * 10) / 10:.1f}x" if factor < 10 else f">{math.floor(factor)}x"
    percent = round((ratio - 1) * 100, 6)
    return f">{math.floor(percent):+d}%" if at_least else f"<{math.ceil(percent):+d}%"


def _percent_margin(fraction: float, decimals: int, sign: str = "") -> str:
    return f"+-{_rounded_up(fraction * 100, decimals)}{sign}" if fraction < 10 else _WIDE


def _rounded_up(margin: float, decimals: int) -> str:
    """Never down, so that a margin does not claim more than is known."""
    decimals = 0 if margin >= 10 else decimals
    steps = max(1, math.ceil(margin * 10**decimals - 1e-6))
    return f"{steps / 10**decimals:.{decimals}f}"
