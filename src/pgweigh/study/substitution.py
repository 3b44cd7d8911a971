"""Putting one point's variables into a study's values, and checking what comes out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from pgweigh.model import Value
from pgweigh.script import substitute
from pgweigh.study.build_model import Extension, Source
from pgweigh.study.document import Place
from pgweigh.study.fields import PLACEHOLDER
from pgweigh.study.validation import FILLED, validated
from pgweigh.study.values import nearest

T = TypeVar("T")

_NOT_FILLED = ("sweep", "points", "metrics", "patches", "name")


def placeholders(text: str | Path) -> list[str]:
    return PLACEHOLDER.findall(str(text))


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
        parts = {name: fill(part, variables, inner) for name, part, inner in _parts(value, place)}
        if changed := {name: part for name, part in parts.items() if part != getattr(value, name)}:
            # Sweeps can be large, and hold no variables.
            others = {name: part for name, part in value if name not in ("sweep", "points")}
            checked = validated(type(value), others | changed, place, FILLED)
            filled = value.model_copy(update={name: getattr(checked, name) for name in changed})
    result: T = filled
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
