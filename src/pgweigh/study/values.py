"""Small values as people write them: durations, sizes, thresholds, variables and settings."""

from __future__ import annotations

import difflib
import math
import re
import sys
from collections.abc import Iterable, Mapping

from pgweigh.errors import BadInput
from pgweigh.model import Value

VARIABLE_NAME = r"[^\W\d]\w*"
SETTING_NAME = r"[A-Za-z_][A-Za-z0-9_$]*(?:\.[A-Za-z_][A-Za-z0-9_$]*)*"

_QUANTITY = re.compile(r"\s*((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?)\s*([^\s0-9.]*)\s*")
_SECONDS = {
    "ns": 1e-9,
    "us": 1e-6,
    "\N{MICRO SIGN}s": 1e-6,
    "ms": 1e-3,
    "s": 1.0,
    "sec": 1.0,
    "seconds": 1.0,
    "m": 60.0,
    "min": 60.0,
    "h": 3600.0,
    "d": 86400.0,
    "w": 604800.0,
}
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: 1024**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix in ("", "b", "ib")
}
_OWNED_SETTINGS = frozenset(
    {
        *("port", "listen_addresses", "unix_socket_directories", "unix_socket_permissions"),
        *("data_directory", "hba_file", "config_file", "logging_collector", "log_destination"),
        *("include", "include_dir", "include_if_exists"),
    }
)


def nearest(word: str, known: Iterable[str]) -> str:
    """A hint for a word that is not among the known ones."""
    choices = list(known)
    if close := difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.55):
        return f'Did you mean "{close[0]}"?'
    return f"The choices are: {', '.join(choices)}." if choices else "None is defined."


def is_time_unit(unit: str) -> bool:
    return unit in _SECONDS


def _quantity(text: str, units: Mapping[str, float]) -> float | None:
    match = _QUANTITY.fullmatch(text.lower())
    if not match or match[2] not in units:
        return None
    number = float(match[1]) * units[match[2]]
    return number if math.isfinite(number) else None


def parse_duration(text: str) -> float:
    """Seconds from `90`, `500ms`, `10m` or `1h30m`."""
    seconds = _quantity(text, {"": 1.0, **_SECONDS})
    if seconds is not None:
        return seconds
    parts = [_quantity(part, _SECONDS) for part in re.split(r"(?<=[a-z])\s*(?=[0-9])", text)]
    if None in parts:
        raise BadInput(f'"{text}" is not a duration', hint="Write it like 30s, 10m or 1h30m.")
    return sum(part or 0.0 for part in parts)


def parse_threshold(text: str) -> float:
    """A fraction from `2%`. A bare number is refused: 0.5 could mean 0.5% or 50%."""
    percent = _quantity(text, {"%": 1})
    if percent is None or not 0 < percent < 100:
        raise BadInput(
            f'threshold "{text}" is not a percentage above 0% and below 100%',
            hint='Write it with a percent sign, like "2%" or "0.5%".',
        )
    return percent / 100


def parse_size(text: str) -> int:
    """Bytes from `500MB` or `10G`; as in PostgreSQL, a kB is 1024 bytes."""
    size = _quantity(text, _BYTES)
    if size is None:
        raise BadInput(f'"{text}" is not a size', hint="Write it like 500MB or 10GB.")
    return int(size)


def describe_size(size: int) -> str:
    for unit, bits in (("GB", 30), ("MB", 20)):
        if size >> bits:
            return f"{size / (1 << bits):.1f} {unit}"
    return f"{size / 1024:.0f} kB"


def parse_variable(text: str) -> tuple[str, tuple[Value, ...]]:
    """The name and values of `n=1,2,3`."""
    name, equals, rest = text.partition("=")
    words = [word.strip() for word in rest.split(",")]
    if not equals or (len(words) > 1 and "" in words):
        raise BadInput(f'variable "{text}" is not of the form NAME=VALUE or NAME=A,B,C')
    return name.strip(), checked_variable(name.strip(), map(_typed, words))


def _typed(word: str) -> Value:
    """A number only if it prints as it was written, so that `007` reaches a script unchanged."""
    for number in (int, float):
        try:
            value = number(word)
        except ValueError:
            continue
        if str(value) == word and abs(value) < math.inf:
            return value
    return word


def checked_variable(name: str, values: Iterable[Value]) -> tuple[Value, ...]:
    if not re.fullmatch(VARIABLE_NAME, name):
        raise BadInput(
            f'"{name}" cannot be the name of a variable', hint="Use letters, digits and _."
        )
    listed = tuple(values)
    if not listed:
        raise BadInput(f'variable "{name}" has no values')
    seen: set[Value] = set()
    for value in listed:
        if isinstance(value, float) and not math.isfinite(value):
            raise BadInput(f'variable "{name}" cannot be {value}')
        check_line(str(value), f'the value of variable "{name}"')
        # Points are told apart both by their labels and by equality, under which 1 is 1.0.
        if value in seen or str(value) in seen:
            raise BadInput(f'variable "{name}" has the value {value} twice')
        seen |= {value, str(value)}
    return listed


def parse_setting(text: str) -> tuple[str, str]:
    """The name and value of `work_mem=1GB`."""
    name, equals, value = text.partition("=")
    if not equals:
        raise BadInput(f'setting "{text}" is not of the form NAME=VALUE')
    return checked_setting(name.strip(), value.strip(" "))


def checked_setting(name: str, value: str) -> tuple[str, str]:
    if not re.fullmatch(SETTING_NAME, name):
        raise BadInput(
            f'"{name}" cannot be the name of a setting',
            hint="Use letters, digits and _, and dots for an extension's settings.",
        )
    if name.lower() in _OWNED_SETTINGS:
        raise BadInput(
            f'setting "{name}" cannot be changed',
            detail="pgweigh needs it to keep its servers private and to read their logs.",
        )
    check_line(value, f'the value of setting "{name}"')
    return name.lower(), value


def check_text(text: str, what: str) -> None:
    if re.search("[\ud800-\udfff]", text):
        raise BadInput(f"{what} is not valid UTF-8", hint="Write it in UTF-8 or in ASCII.")
    if not text.isascii() and (encoding := sys.getfilesystemencoding()) != "utf-8":
        # Paths and programs' arguments would be written in that encoding.
        raise BadInput(
            f"{what} needs UTF-8, but the locale's encoding is {encoding}",
            hint="Use a UTF-8 locale, or set PYTHONUTF8=1.",
        )
    if "\0" in text:
        raise BadInput(f"{what} holds a zero byte")


def check_line(text: str, what: str) -> None:
    check_text(text, what)
    if "\n" in text or "\r" in text:
        raise BadInput(f"{what} holds a line break")
