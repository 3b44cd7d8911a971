"""How values, changes and verdicts are written for people."""

from __future__ import annotations

import math

from pgweigh.analysis import Result
from pgweigh.model import Value

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
BYTES = {"TB": 2**40, "GB": 2**30, "MB": 2**20, "kB": 2**10}
_MULTIPLES = {"T": 1e12, "G": 1e9, "M": 1e6}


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
    if whole and (exact or not value):
        return f"{value:.0f}"
    for name, multiple in _MULTIPLES.items():
        if multiple <= abs(value) < multiple * 1000:
            return f"{_digits(value / multiple, 4)}{name}"
    return _digits(value)


def change(result: Result) -> tuple[str, str]:
    """The change and its margin, such as `-33.7%` and `+-0.6`. Past twofold it is a factor."""
    before, after, ratio = result.baseline_value, result.value, result.ratio
    if before is None or after is None or not result.rounds:
        return "", ""
    exact = "exact" if result.exact else ""
    if result.baseline == result.build:
        if exact or not result.value_interval or not after:
            return "", exact
        margin = _reach(after, result.value_interval) / abs(after) * 100
        return "", f"+-{_rounded_up(margin, 1)}%"
    if before == after == 0:
        return "0%", exact
    if ratio is None or before < 0 or after < 0:
        sign = "+" if after > before else ""
        return sign + quantity(after - before, result.unit, result.exact), exact
    interval = result.interval
    if 0.5 <= ratio <= 2 or ratio == 0:
        decimals = 2 if result.threshold < 0.005 and abs(ratio - 1) < 0.01 else 1
        text, scale = f"{(ratio - 1) * 100:+.{decimals}f}%", 100
        if exact and not text.strip("+-0.%"):
            text = "0%" if ratio == 1 else f"{(ratio - 1) * 100:+.1g}%"
    else:
        if ratio < 1:
            ratio = 1 / ratio
            interval = (
                (1 / interval[1], 1 / interval[0] if interval[0] else math.inf)
                if interval
                else None
            )
        decimals = 1 if ratio < 100 else 0
        text, scale = (f"{ratio:.{decimals}f}x" if ratio < 1e6 else f"{ratio:.1e}x"), 1
    if exact or not interval:
        return text, exact
    return text, f"+-{_rounded_up(_reach(ratio, interval) * scale, decimals)}"


def verdict_word(result: Result) -> str:
    if result.baseline == result.build or result.value is None:
        return ""
    if result.changed and result.better == "none":
        return "changed"
    if result.changed and result.kind == "time":
        return "faster" if result.verdict == "better" else "slower"
    return result.verdict


def relative(ratio: float) -> str:
    """Such as `14% lower`, for a ratio that has no interval."""
    direction = "higher" if ratio > 1 else "lower"
    if not 0.5 <= ratio <= 2:
        factor = max(ratio, 1 / ratio)
        return f"{factor:.{1 if factor < 100 else 0}f}x {direction}"
    percent = round(abs(ratio - 1) * 100)
    return f"{percent}% {direction}" if percent else "level"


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


def _rounded_up(margin: float, decimals: int) -> str:
    """Never down, so that a margin does not claim more than is known."""
    if not margin < 1e4:
        return "inf" if margin > 1e99 else f"{margin:.0e}"
    decimals = 0 if margin >= 10 else decimals
    steps = max(1, math.ceil(margin * 10**decimals - 1e-6))
    return f"{steps / 10**decimals:.{decimals}f}"
