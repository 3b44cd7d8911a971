"""The base of a study's models, and how their complaints get a file and a line."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator

from pgweigh.errors import BadInput
from pgweigh.study.document import Keys, Place
from pgweigh.study.values import nearest

Model = TypeVar("Model", bound=BaseModel)

FILLED = "filled"
"""The context of a validation after which no `${name}` may be left."""
_WANTED = {"bool_type": "true or false", "dict_type": "a table", "model_type": "a table"}
_TYPE_NAMES = {
    bool: "true or false",
    int: "a number",
    float: "a decimal number",
    str: "text",
    list: "a list",
    dict: "a table",
}


@dataclass(frozen=True)
class Written:
    """The context of values as a user writes them. Stored ones have none."""

    directory: Path
    parse_builds: Callable[[Sequence[str]], tuple[Any, ...]]
    left_out: list[str] = field(default_factory=list)
    """Gathers `Study.left_out`."""


class _Mistake(ValueError):
    """Carries an error through pydantic, which adds where it is."""

    def __init__(self, error: BadInput, keys: Keys) -> None:
        self.error, self.keys = error, keys


@contextlib.contextmanager
def at(*keys: str | int) -> Iterator[None]:
    """Inside a validator: blame these keys of its value."""
    try:
        yield
    except BadInput as error:
        raise _Mistake(error, keys) from None
    except _Mistake as mistake:
        raise _Mistake(mistake.error, (*keys, *mistake.keys)) from None


def wrong_type(key: object, wanted: str, value: object) -> BadInput:
    quotable = "text" in wanted and type(value) in (int, float)
    return BadInput(
        f'"{key}" must be {wanted}, not {_TYPE_NAMES.get(type(value), "a date")}',
        hint=f'Put it in quotes: "{value}".' if quotable else None,
    )


def required_keys(model: type[BaseModel]) -> list[str]:
    return [each.alias or name for name, each in model.model_fields.items() if each.is_required()]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True)

    @classmethod
    def written_keys(cls) -> list[str]:
        return [each.alias or name for name, each in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any, info: ValidationInfo) -> Any:
        if isinstance(info.context, Written) and isinstance(table, dict):
            for key in (key for key in table if key not in cls.written_keys()):
                choices = [each for each in cls.written_keys() if each != "name"]
                with at(key):
                    hint = nearest(key, choices) if choices else "It takes no keys."
                    raise BadInput(f'unknown key "{key}"', hint=hint)
            return {key: v for key, v in table.items() if v != [] or key not in required_keys(cls)}
        return table

    @model_validator(mode="after")
    def _keys_go_together(self, info: ValidationInfo) -> Self:
        if isinstance(info.context, Written):
            with at():
                self.check_keys()
        return self

    def check_keys(self) -> None:
        """Refuse written keys that do not go together."""

    def refuse_both(self, first: str, second: str) -> None:
        if {first, second} <= self.model_fields_set:
            with at(second):
                raise BadInput(f'"{first}" and "{second}" cannot both be given')


def validated(model: type[Model], data: Any, place: Place, context: object = None) -> Model:
    try:
        return model.model_validate(data, context=context)
    except ValidationError as failure:
        found = failure.errors()[0]
    mistake = found.get("ctx", {}).get("error")
    for key in (*found["loc"], *getattr(mistake, "keys", ())):
        # Pydantic also names the members of unions, and a lone value's place in its list.
        if isinstance(data, dict | list) and key in (
            data if isinstance(data, dict) else range(len(data))
        ):
            place, data = place / key, data[key]  # type: ignore[index]
    error = mistake.error if isinstance(mistake, _Mistake) else _explained(found, place.key)
    table = ".".join(key for key in place.keys[:-1] if isinstance(key, str))
    within = f" in [{table}]" if table and error.message == f'unknown key "{place.key}"' else ""
    raise error if error.where else place.error(error.message + within, error.detail, error.hint)


def _explained(found: Any, key: str) -> BadInput:
    kind, value = found["type"], found["input"]
    if kind == "missing":
        return BadInput(f'"{key}" needs the key "{found["loc"][-1]}"')
    if kind == "literal_error":
        choices = re.findall(r"'(.*?)'", found["ctx"]["expected"])
        return BadInput(f'"{key}" cannot be "{value}"', hint=nearest(str(value), choices))
    if kind in _WANTED:
        return wrong_type(key, _WANTED[kind], value)
    return BadInput(f'"{key}" has a wrong value', detail=found["msg"])
