"""Readers for the types of value that a study file holds."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from pgweigh.errors import BadInput
from pgweigh.model import Value
from pgweigh.study import paths, values
from pgweigh.study.buildspec import parse_build_spec
from pgweigh.study.document import Place
from pgweigh.study.model import BuildSpec

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)
Reader = Callable[["Entry"], Any]

_TYPE_NAMES: dict[type, str] = {
    bool: "true or false",
    int: "a number",
    float: "a decimal number",
    str: "text",
    list: "a list",
    dict: "a table",
}


@dataclass(frozen=True)
class Entry:
    """One value of a study file, with all that is needed to understand it."""

    value: Any
    place: Place
    directory: Path
    repo: Path | None = None

    def child(self, key: str | int, value: Any) -> Entry:
        return replace(self, value=value, place=self.place / key)

    def expect(self, wanted: str, *types: type) -> None:
        if type(self.value) not in types:
            raise self._wrong_type(wanted, quotable=str in types)
        if isinstance(self.value, str):
            with self.place.blamed():
                values.check_text(self.value, f'"{self.place.key}"')

    def _wrong_type(self, wanted: str, quotable: bool) -> BadInput:
        key, found = self.place.key, type(self.value)
        hint = None
        if quotable and found in (int, float):
            hint = f'Put it in quotes: "{self.value}".'
        name = _TYPE_NAMES.get(found, "a date")
        return self.place.error(f'"{key}" must be {wanted}, not {name}', hint=hint)

    def items(self) -> Iterator[tuple[str, Entry]]:
        self.expect("a table", dict)
        for key, value in self.value.items():
            child = self.child(key, value)
            with child.place.blamed():
                values.check_line(key, "a key")
            if not key.strip():
                raise child.place.error("a key cannot be empty")
            yield key, child

    def elements(self) -> list[Entry]:
        """A list's values; one value alone stands for a list of one."""
        if not isinstance(self.value, list):
            return [self]
        return [self.child(index, value) for index, value in enumerate(self.value)]

    def fields(self, readers: Mapping[str, Reader]) -> dict[str, Any]:
        for key, child in self.items():
            if key not in readers:
                table = ".".join(part for part in self.place.keys if isinstance(part, str))
                raise child.place.error(
                    f'unknown key "{key}"' + (f" in [{table}]" if table else ""),
                    hint=values.nearest(key, readers) if readers else "It takes no keys.",
                )
        return {key: child.read(readers[key]) for key, child in self.items()}

    def read(self, reader: Callable[[Entry], T]) -> T:
        with self.place.blamed():
            return reader(self)

    def refuse_both(self, first: str, second: str) -> None:
        if first in self.value and second in self.value:
            raise (self.place / second).error(f'"{first}" and "{second}" cannot both be given')

    def model(self, model: type[Model], readers: Mapping[str, Reader]) -> Model:
        fields = self.fields(readers)
        for key in required_keys(model):
            if fields.get(key) in (None, ()):
                raise self.place.error(f'"{self.place.key}" needs the key "{key}"')
        return model.model_validate(fields)


def required_keys(model: type[BaseModel]) -> list[str]:
    return [each.alias or name for name, each in model.model_fields.items() if each.is_required()]


def text(entry: Entry) -> str:
    entry.expect("text", str)
    if not entry.value.strip():
        raise BadInput(f'"{entry.place.key}" is empty')
    return str(entry.value)


def flag(entry: Entry) -> bool:
    entry.expect("true or false", bool)
    return bool(entry.value)


def scalar(entry: Entry) -> Value:
    entry.expect("text, a number, true or false", str, int, float, bool)
    value: Value = entry.value
    return value


def count(entry: Entry) -> int | str:
    """Its range is checked once variables are filled in."""
    if isinstance(entry.value, str):
        return text(entry)
    entry.expect("a whole number", int)
    return int(entry.value)


def seconds(entry: Entry) -> float | str:
    entry.expect('a number of seconds or a duration such as "10s"', int, float, str)
    return text(entry) if isinstance(entry.value, str) else str(entry.value)


def choice(*choices: str) -> Callable[[Entry], str]:
    def read(entry: Entry) -> str:
        word = text(entry)
        if word not in choices:
            raise BadInput(
                f'"{entry.place.key}" cannot be "{word}"', hint=values.nearest(word, choices)
            )
        return word

    return read


standby = choice("async", "sync")


def each(reader: Callable[[Entry], T]) -> Callable[[Entry], tuple[T, ...]]:
    return lambda entry: tuple(element.read(reader) for element in entry.elements())


def named(reader: Callable[[Entry], T]) -> Callable[[Entry], dict[str, T]]:
    return lambda entry: {name: child.read(reader) for name, child in entry.items()}


def word(entry: Entry) -> str:
    entry.expect("text", str, int, float)
    return str(entry.value)


def arguments(entry: Entry) -> tuple[str, ...]:
    """A list of words, or one text that is split as a shell would, with nothing expanded."""
    if not isinstance(entry.value, str):
        return each(word)(entry)
    try:
        return tuple(shlex.split(word(entry)))
    except ValueError as error:
        raise BadInput(f'could not split "{entry.place.key}" into words', str(error)) from None


def path(entry: Entry) -> Path:
    """It may hold variables, so it is looked for once they are filled in."""
    return paths.absolute(text(entry), entry.directory)


def one_or_more_paths(entry: Entry) -> Path | tuple[Path, ...]:
    return each(path)(entry) if isinstance(entry.value, list) else path(entry)


def script_or_query_set(entry: Entry) -> Path | tuple[Path, ...]:
    groups = each(lambda element: paths.query_files(text(element), entry.directory))(entry)
    files = tuple(dict.fromkeys(found for group in groups for found in group))
    return files[0] if isinstance(entry.value, str) and files == (path(entry),) else files


def file(entry: Entry) -> Path:
    found = path(entry)
    paths.check_file(found, "file")
    return found


def build_spec(entry: Entry) -> BuildSpec:
    return parse_build_spec(text(entry), repo=entry.repo, directory=entry.directory)


def globs(entry: Entry) -> tuple[Path, ...]:
    def expand(element: Entry) -> tuple[Path, ...]:
        if found := paths.matches(text(element), entry.directory):
            return found
        raise paths.missing(path(element), "file")

    return tuple(found for group in each(expand)(entry) for found in group)


def settings(entry: Entry, prefix: str = "") -> dict[str, str]:
    found: dict[str, str] = {}
    for key, child in entry.items():
        if isinstance(child.value, dict):  # TOML reads auto_explain.log_analyze as a table
            found |= settings(child, f"{prefix}{key}.")
            continue
        value = scalar(child)
        written = ("on" if value else "off") if isinstance(value, bool) else str(value)
        with child.place.blamed():
            name, written = values.checked_setting(prefix + key, written)
        if name in found:
            raise child.place.error(f'setting "{name}" is given twice')
        found[name] = written
    return found


def sweep(entry: Entry) -> dict[str, tuple[Value, ...]]:
    return named(lambda child: values.checked_variable(child.place.key, each(scalar)(child)))(entry)
