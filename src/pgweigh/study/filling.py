"""Putting one point's variables into a study's values, and checking what comes out."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from pgweigh.errors import BadInput
from pgweigh.model import Value
from pgweigh.script import substitute
from pgweigh.study.document import Place
from pgweigh.study.model import CustomMetric, Extension, PgbenchOptions, Source
from pgweigh.study.pgbench_keys import BUILTINS
from pgweigh.study.values import VARIABLE_NAME, nearest, parse_duration

T = TypeVar("T")

_PLACEHOLDER = re.compile(rf"\$\{{({VARIABLE_NAME})\}}")
_NOT_FILLED = ("sweep", "points", "metrics", "patches", "name")
_COUNTS = ("repeat", "scale", "clients", "threads", "transactions")
_MAX_COUNT = 2**31 - 1
_PROTOCOLS = ("simple", "extended", "prepared")


def placeholders(text: str | Path) -> list[str]:
    return _PLACEHOLDER.findall(str(text))


def _parts(model: BaseModel, place: Place) -> Iterator[tuple[str, Any, Place]]:
    for name, field in type(model).model_fields.items():
        value = getattr(model, name)
        if name not in _NOT_FILLED and not isinstance(value, Source):
            yield name, value, place / (field.alias or name)


def leaves(value: Any, place: Place) -> Iterator[tuple[str | Path, Place]]:
    """Every text and path within a value that may hold variables."""
    if isinstance(value, str | Path):
        yield value, place
    elif isinstance(value, BaseModel) and not isinstance(value, Extension):
        for _, part, inner in _parts(value, place):
            yield from leaves(part, inner)
    elif isinstance(value, dict | tuple):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(part, place / key)


def fill(value: T, variables: Mapping[str, Value], place: Place) -> T:
    """The same value with each `${name}` replaced, and with numbers where numbers belong."""
    filled: Any = value
    if isinstance(value, str | Path):
        filled = type(value)(_fill_text(str(value), variables, place))
    elif isinstance(value, dict):
        filled = {key: fill(part, variables, place / key) for key, part in value.items()}
    elif isinstance(value, tuple):
        filled = tuple(fill(part, variables, place / index) for index, part in enumerate(value))
    elif isinstance(value, BaseModel) and not isinstance(value, Extension):
        fields = {
            name: _checked(value, fill(part, variables, inner), inner)
            for name, part, inner in _parts(value, place)
            if part is not None
        }
        filled = value.model_copy(update=fields)
    result: T = filled
    return result


def with_numbers(value: T, place: Place) -> T:
    """The same value with numbers read and checked wherever they do not wait for a variable."""
    read: Any = value
    if isinstance(value, tuple):
        read = tuple(with_numbers(part, place / index) for index, part in enumerate(value))
    elif isinstance(value, BaseModel):
        fields = {
            name: _checked(value, with_numbers(part, inner), inner)
            for name, part, inner in _parts(value, place)
            if part is not None and not (isinstance(part, str) and placeholders(part))
        }
        read = value.model_copy(update=fields)
    result: T = read
    return result


def _fill_text(text: str, variables: Mapping[str, Value], place: Place) -> str:
    names = placeholders(text)
    for name in names:
        if name not in variables:
            hint = f"Give it values under [sweep], or with -v {name}=VALUE."
            if place.key == "run":
                hint += f" For a shell's variable, write ${name}."
            raise place.error(
                f'variable "{name}" is not defined',
                detail=f'It is used in "{text}".',
                hint=f"{nearest(name, variables)} {hint}" if variables else hint,
            )
    return substitute(text, variables) if names else text


def _checked(owner: BaseModel, value: Any, place: Place) -> Any:
    key = place.key
    with place.blamed():
        if key in _COUNTS:
            # No background clients is a fair point of a sweep.
            may_be_zero = key == "clients" and not isinstance(owner, PgbenchOptions)
            return _count(key, value, minimum=0 if may_be_zero else 1)
        if key == "warmup" and not isinstance(owner, PgbenchOptions):
            return float(_count(key, value, minimum=0))
        if key in ("warmup", "duration"):
            seconds = parse_duration(str(value))
            if key == "duration" and seconds == 0:
                raise BadInput('"duration" must be above zero')
            return seconds
        if key == "protocol" and value not in _PROTOCOLS:
            raise BadInput(f'unknown protocol "{value}"', hint=nearest(value, _PROTOCOLS))
        if key == "builtin":
            return _builtin(value)
        if key == "output" and isinstance(owner, CustomMetric):
            _check_pattern(value)
    return value


def _count(key: str, value: Value, minimum: int) -> int:
    digits = re.fullmatch(r"\s*(-?[0-9]{1,18})(\.0)?\s*", str(value))
    if not digits or not minimum <= int(digits[1]) <= _MAX_COUNT:
        raise BadInput(
            f'"{key}" must be a whole number from {minimum} to {_MAX_COUNT}, not "{value}"',
            detail="Except for pgbench, it counts executions." if key == "warmup" else None,
        )
    return int(digits[1])


def _builtin(name: str) -> str:
    found = [builtin for builtin in BUILTINS if builtin.startswith(name)]
    if len(found) != 1:  # pgbench takes any prefix that is not ambiguous
        raise BadInput(f'unknown built-in script "{name}"', hint=nearest(name, BUILTINS))
    return found[0]


def _check_pattern(pattern: str) -> None:
    try:
        groups = re.compile(pattern).groups
    except (re.error, OverflowError, RecursionError) as error:
        raise BadInput('"output" is not a valid regular expression', str(error)) from None
    if groups == 0:
        raise BadInput(
            '"output" has no group',
            hint=r"Put the number in parentheses, as in 'Planning Time: ([\d.]+)'.",
        )
