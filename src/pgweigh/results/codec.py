"""Turns the model's values into JSON and back.

The JSON itself is the standard library's, which lets through the lone surrogates that stand for a
script's non-UTF-8 bytes.
"""

from __future__ import annotations

import json
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

T = TypeVar("T")
_adapter: Any = cache(TypeAdapter)


def encode(header: dict[str, Any], value: Any, indent: int | None = None) -> bytes:
    """The header's keys and a dataclass's fields as one ASCII object, with a line end."""
    return json.dumps(header | vars(value), default=vars, indent=indent).encode("ascii") + b"\n"


def decode(kind: type[T], raw: Any) -> T:
    """Raises ValueError for the wrong shape. Unknown keys are a later version's, and skipped."""
    try:
        value: T = _adapter(kind).validate_python(raw)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    return value
