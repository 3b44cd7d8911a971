"""Turns the model's values into JSON and back, exactly.

Pydantic would do, but it rejects the lone surrogates that stand for a script's non-UTF-8 bytes.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

T = TypeVar("T")
_Decoder = Callable[[Any], Any]


def encode(header: dict[str, Any], value: Any, indent: int | None = None) -> bytes:
    """The header's keys and a dataclass's fields as one ASCII object, with a line end."""
    text = json.dumps(header | _fields(value), default=_fields, indent=indent)
    return text.encode("ascii") + b"\n"


def decode(kind: type[T], raw: Any) -> T:
    """Raises ValueError for the wrong shape. Unknown keys are a later version's, and skipped."""
    hint: Any = kind
    value: T = _decoder(hint)(raw)
    return value


def _fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


@cache
def _decoder(hint: Any) -> _Decoder:
    origin, args = get_origin(hint), get_args(hint)
    if hint is Any:
        return lambda raw: raw
    if dataclasses.is_dataclass(hint):
        return _dataclass_decoder(hint)
    if origin is Literal:
        return lambda raw: _require(raw in args, raw)
    if origin in (Union, UnionType):
        return _union_decoder([_decoder(arg) for arg in args])
    if origin is dict:
        item = _decoder(args[1])
        return lambda raw: {key: item(value) for key, value in _typed(raw, dict).items()}
    if origin is tuple and args[-1] is Ellipsis:
        item = _decoder(args[0])
        return lambda raw: tuple(map(item, _typed(raw, list)))
    if origin is tuple:
        items = [_decoder(arg) for arg in args]
        return lambda raw: tuple(f(x) for f, x in zip(items, _typed(raw, list), strict=True))
    accepted = (int, float) if hint is float else hint
    return lambda raw: _typed(raw, accepted)


def _dataclass_decoder(kind: Any) -> _Decoder:
    fields = {name: _decoder(hint) for name, hint in get_type_hints(kind).items()}

    def decode_fields(raw: Any) -> Any:
        given = _typed(raw, dict)
        try:
            return kind(**{name: f(given[name]) for name, f in fields.items() if name in given})
        except TypeError:
            raise ValueError(f"a field of {kind.__name__} is missing") from None

    return decode_fields


def _union_decoder(choices: list[_Decoder]) -> _Decoder:
    def decode_first_match(raw: Any) -> Any:
        for choice in choices[:-1]:
            try:
                return choice(raw)
            except ValueError:
                continue
        return choices[-1](raw)

    return decode_first_match


def _typed(raw: Any, kind: Any) -> Any:
    return _require(isinstance(raw, kind), raw)


def _require(valid: bool, raw: Any) -> Any:
    if not valid:
        raise ValueError(f"unexpected value {raw!r:.60}")
    return raw
