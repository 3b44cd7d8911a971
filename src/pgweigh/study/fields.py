"""The types of a study's keys: what a user may write for each, and what it becomes."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, PlainSerializer, PlainValidator, ValidationInfo

from pgweigh.errors import BadInput
from pgweigh.model import Value
from pgweigh.study import paths, values
from pgweigh.study.query_files import query_files, refuse_too_many
from pgweigh.study.validation import FILLED, Written, at, wrong_type

T = TypeVar("T")
Read = Callable[[Any, str, Written], Any]
"""From a value and its key."""

PLACEHOLDER = re.compile(rf"\$\{{({values.VARIABLE_NAME})\}}")
BUILTINS = ("tpcb-like", "simple-update", "select-only")
_PROTOCOLS = ("simple", "extended", "prepared")
_MAX_COUNT = 2**31 - 1
AS_IT_IS = PlainSerializer(lambda value: value)


def written(read: Read) -> BeforeValidator:
    """For a value from a study file. A stored one is in its final form."""

    def validate(value: Any, info: ValidationInfo) -> Any:
        if not isinstance(info.context, Written):
            return value
        with at():
            return read(value, info.field_name or "", info.context)

    return BeforeValidator(validate)


def once_filled(check: Callable[[Any, str], Any]) -> PlainValidator:
    """Text with `${name}` stays as it is, whatever the field's type, until a point fills it in."""

    def validate(value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str) and PLACEHOLDER.search(value) and info.context != FILLED:
            return value
        with at():
            return check(value, info.field_name or "")

    return PlainValidator(validate)


def expect(value: Any, key: str, wanted: str, *types: type) -> Any:
    if type(value) not in types:
        raise wrong_type(key, wanted, value)
    if isinstance(value, str):
        values.check_text(value, f'"{key}"')
    return value


def text(value: Any, key: str, _: object = None) -> str:
    if not expect(value, key, "text", str).strip():
        raise BadInput(f'"{key}" is empty')
    return str(value)


def word(value: Any, key: str, _: object = None) -> str:
    return str(expect(value, key, "text", str, int, float))


def scalar(value: Any, key: str) -> Value:
    found: Value = expect(value, key, "text, a number, true or false", str, int, float, bool)
    return found


def as_list(value: Any, *_: object) -> list[Any]:
    """One value alone stands for a list of one."""
    return value if isinstance(value, list) else [value]


def by_key(read: Callable[[Any, str], Any]) -> Callable[..., dict[str, Any]]:
    def read_table(table: Any, key: str, _: object = None) -> dict[str, Any]:
        found = {}
        for name, value in expect(table, key, "a table", dict).items():
            with at(name):
                values.check_line(name, "a key")
                if not name.strip():
                    raise BadInput("a key cannot be empty")
                found[name] = read(value, name)
        return found

    return read_table


def path(value: Any, key: str, context: Written) -> Path:
    """It may hold variables, so it is looked for once they are filled in."""
    return paths.absolute(text(value, key), context.directory)


def _existing_file(value: Any, key: str, context: Written) -> Path:
    paths.check_file(found := path(value, key, context), "file")
    return found


def _paths(value: Any, key: str, context: Written) -> Path | tuple[Path, ...]:
    found = tuple(path(each, key, context) for each in as_list(value))
    return found if isinstance(value, list) else found[0]


def _scripts(value: Any, key: str, context: Written) -> Path | tuple[Path, ...]:
    groups = (
        query_files(text(each, key), context.directory, context.left_out) for each in as_list(value)
    )
    files = tuple(dict.fromkeys(found for group in groups for found in group))
    refuse_too_many(files)
    return files[0] if isinstance(value, str) and files == (path(value, key, context),) else files


def _globs(value: Any, key: str, context: Written) -> list[Path]:
    found: list[Path] = []
    for each in as_list(value):
        if not (matches := paths.matches(text(each, key), context.directory)):
            raise paths.missing(path(each, key, context), "file")
        found += matches
    return found


def _arguments(value: Any, key: str, _: Written) -> list[str]:
    """A list of words, or one text that is split as a shell would, with nothing expanded."""
    if not isinstance(value, str):
        return [word(each, key) for each in as_list(value)]
    try:
        return shlex.split(text(value, key)) if value else []
    except ValueError as error:
        raise BadInput(f'could not split "{key}" into words', str(error)) from None


def _settings(table: Any, key: str, _: object = None, prefix: str = "") -> dict[str, str]:
    found: dict[str, str] = {}

    def add(value: Any, name: str) -> None:
        if isinstance(value, dict):  # TOML reads auto_explain.log_analyze as a table
            found.update(_settings(value, name, prefix=f"{prefix}{name}."))
            return
        shown = ("on" if value else "off") if isinstance(value, bool) else str(scalar(value, name))
        name, shown = values.checked_setting(prefix + name, shown)
        if name in found:
            raise BadInput(f'setting "{name}" is given twice')
        found[name] = shown

    by_key(add)(table, key)
    return found


def _variable(value: Any, name: str) -> tuple[Value, ...]:
    return values.checked_variable(name, (scalar(each, name) for each in as_list(value)))


def _points(value: Any, key: str, _: Written) -> list[dict[str, Value]]:
    read = by_key(lambda each, name: values.checked_variable(name, [scalar(each, name)])[0])
    if not (points := [read(each, key) for each in as_list(value)]):
        raise BadInput('"points" is empty')
    seen: set[tuple[Value, ...]] = set()
    for number, point in enumerate(points, start=1):
        if point.keys() != points[0].keys():
            raise BadInput(
                f"point {number} does not have the same variables as the first",
                detail=f"The first has: {', '.join(points[0])}.",
            )
        if (ordered := tuple(point[name] for name in points[0])) in seen:
            raise BadInput(f"point {number} repeats an earlier one")
        seen.add(ordered)
    return [{name: point[name] for name in points[0]} for point in points]


def _count(minimum: int, detail: str | None = None) -> Callable[[Any, str], int]:
    def check(value: Any, key: str) -> int:
        expect(value, key, "a whole number", int, float, str)
        digits = re.fullmatch(r"\s*(-?[0-9]{1,18})(\.0)?\s*", str(value))
        if not digits or not minimum <= int(digits[1]) <= _MAX_COUNT:
            message = (
                f'"{key}" must be a whole number from {minimum} to {_MAX_COUNT}, not "{value}"'
            )
            raise BadInput(message, detail)
        return int(digits[1])

    return check


def _seconds(value: Any, key: str) -> float:
    expect(value, key, 'a number of seconds or a duration such as "10s"', int, float, str)
    return values.parse_duration(str(value))


def _duration(value: Any, key: str) -> float:
    if not (seconds := _seconds(value, key)):
        raise BadInput(f'"{key}" must be above zero')
    return seconds


def _protocol(value: Any, key: str) -> str:
    if text(value, key) not in _PROTOCOLS:
        raise BadInput(f'unknown protocol "{value}"', hint=values.nearest(value, _PROTOCOLS))
    return str(value)


def _builtin(value: Any, key: str) -> str:
    found = [builtin for builtin in BUILTINS if builtin.startswith(text(value, key))]
    if len(found) != 1:  # pgbench takes any prefix that is not ambiguous
        raise BadInput(f'unknown built-in script "{value}"', hint=values.nearest(value, BUILTINS))
    return found[0]


def _pattern(value: Any, key: str) -> str:
    try:
        groups = re.compile(text(value, key)).groups
    except (re.error, OverflowError, RecursionError) as error:
        raise BadInput(f'"{key}" is not a valid regular expression', str(error)) from None
    if groups == 0:
        hint = r"Put the number in parentheses, as in 'Planning Time: ([\d.]+)'."
        raise BadInput(f'the regular expression "{key}" has no group', hint=hint)
    return str(value)


Text = Annotated[str, written(text)]
Word = Annotated[str, written(word)]
Several = Annotated[tuple[T, ...], written(as_list)]
Named = Annotated[dict[str, T], written(by_key(lambda value, _: value))]
File = Annotated[Path, written(path)]
ExistingFile = Annotated[Path, written(_existing_file)]
Files = Annotated[Path | tuple[Path, ...], written(_paths)]
Scripts = Annotated[Path | tuple[Path, ...], written(_scripts)]
Globs = Annotated[tuple[Path, ...], written(_globs)]
Arguments = Annotated[tuple[str, ...], written(_arguments)]
Settings = Annotated[dict[str, str], written(_settings)]
"""Server settings by lower-case name, as PostgreSQL would read them."""
Sweep = Annotated[dict[str, tuple[Value, ...]], written(by_key(_variable))]
Points = Annotated[tuple[dict[str, Value], ...], written(_points)]
Threshold = Annotated[float, written(lambda v, key, _: values.parse_threshold(word(v, key)))]

Count = Annotated[int, once_filled(_count(1)), AS_IT_IS]
CountOrZero = Annotated[int, once_filled(_count(0)), AS_IT_IS]
Executions = Annotated[
    float, once_filled(_count(0, "Except for pgbench, it counts executions.")), AS_IT_IS
]
Seconds = Annotated[float, once_filled(_seconds), AS_IT_IS]
Duration = Annotated[float, once_filled(_duration), AS_IT_IS]
Protocol = Annotated[str, once_filled(_protocol), AS_IT_IS]
Builtin = Annotated[str, once_filled(_builtin), AS_IT_IS]
Pattern = Annotated[str, once_filled(_pattern), AS_IT_IS]
