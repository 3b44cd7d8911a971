"""The `[checks]` table of a study file, and `--check NAME`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    Field,
)

from pgweigh.errors import BadInput
from pgweigh.study import fields
from pgweigh.study.build_model import BuildSpec, parse_builds
from pgweigh.study.fields import (
    ExistingFile,
    Globs,
    Settings,
    Several,
    Text,
    written,
)
from pgweigh.study.validation import Frozen, Written, required_keys
from pgweigh.study.values import nearest

DEFAULT_CHECKS = ("regress", "warnings", "indent")


def _times(value: Any, key: str, _: Written) -> int:
    if fields.expect(value, key, "a whole number", int) < 1:
        raise BadInput(f'"{key}" must be at least 1')
    return int(value)


class RegressCheck(Frozen):
    name: Literal["regress"] = "regress"


class WorldCheck(Frozen):
    name: Literal["world"] = "world"
    suites: Several[Text] = ()
    """Empty means all."""


class WarningsCheck(Frozen):
    name: Literal["warnings"] = "warnings"


class HeadersCheck(Frozen):
    name: Literal["headers"] = "headers"


class IndentCheck(Frozen):
    name: Literal["indent"] = "indent"


class DifferentialCheck(Frozen):
    name: Literal["differential"] = "differential"
    settings: Settings = {}
    script: ExistingFile | None = None
    """None means the regression suite."""
    excepted: Several[Text] = Field(default=(), alias="except")
    """Tests to leave out."""


class IsolationCheck(Frozen):
    name: Literal["isolation"] = "isolation"
    specs: Globs


class UpgradeCheck(Frozen):
    name: Literal["upgrade"] = "upgrade"
    old: Annotated[tuple[BuildSpec, ...], written(parse_builds)] = Field(alias="from")
    setup: ExistingFile | None = None


class RepeatCheck(Frozen):
    name: Literal["repeat"] = "repeat"
    script: ExistingFile
    background: ExistingFile | None = None
    """Run in a loop by another session."""
    times: Annotated[int, written(_times)] = 50


class MutantsCheck(Frozen):
    name: Literal["mutants"] = "mutants"
    patches: Globs
    """One mutant each."""


class QueryCheck(Frozen):
    name: Literal["query"] = "query"
    sql: Text


CheckSpec = Annotated[
    RegressCheck
    | WorldCheck
    | WarningsCheck
    | HeadersCheck
    | IndentCheck
    | DifferentialCheck
    | IsolationCheck
    | UpgradeCheck
    | RepeatCheck
    | MutantsCheck
    | QueryCheck,
    Field(discriminator="name"),
]


_BY_NAME = {each.model_fields["name"].default: each for each in get_args(get_args(CheckSpec)[0])}


def _known(name: str) -> Any:
    if name not in _BY_NAME:
        raise BadInput(f'unknown check "{name}"', hint=nearest(name, _BY_NAME))
    return _BY_NAME[name]


def _turned_on(table: Any, key: str, _: Written) -> dict[str, Any]:
    def read(value: Any, name: str) -> Any:
        _known(name)
        fields.expect(value, name, "true, false or a table", bool, dict)
        return value is not False and {"name": name, **({} if value is True else value)}

    return {name: check for name, check in fields.by_key(read)(table, key).items() if check}


Checks = Annotated[dict[str, CheckSpec], written(_turned_on)]


def with_checks(given: Mapping[str, CheckSpec], names: Sequence[str]) -> dict[str, CheckSpec]:
    """A study's checks, and those that `--check` turns on."""
    checks = dict(given)
    for name in (name for name in names if name not in given):
        if needed := required_keys(_known(name)):
            raise BadInput(
                f'check "{name}" needs arguments',
                hint=f'Give it "{needed[0]}" under [checks.{name}] in a study file.',
            )
        checks[name] = _known(name)()
    return checks
