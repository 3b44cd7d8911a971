"""The `[checks]` table of a study file, and `--check NAME`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pgweigh.errors import BadInput
from pgweigh.study import entries, model
from pgweigh.study.buildspec import parse_build_specs
from pgweigh.study.entries import Entry, Reader, each
from pgweigh.study.values import nearest

DEFAULT_CHECKS = ("regress", "warnings", "indent")


def _old_builds(entry: Entry) -> tuple[model.BuildSpec, ...]:
    return parse_build_specs(each(entries.text)(entry), repo=entry.repo, directory=entry.directory)


def _times(entry: Entry) -> int:
    entry.expect("a whole number", int)
    if entry.value < 1:
        raise BadInput('"times" must be at least 1')
    return int(entry.value)


_CHECKS: dict[str, tuple[Any, dict[str, Reader]]] = {
    "regress": (model.RegressCheck, {}),
    "world": (model.WorldCheck, {"suites": each(entries.text)}),
    "warnings": (model.WarningsCheck, {}),
    "headers": (model.HeadersCheck, {}),
    "indent": (model.IndentCheck, {}),
    "differential": (
        model.DifferentialCheck,
        {"settings": entries.settings, "script": entries.file, "except": each(entries.text)},
    ),
    "isolation": (model.IsolationCheck, {"specs": entries.globs}),
    "upgrade": (model.UpgradeCheck, {"from": _old_builds, "setup": entries.file}),
    "repeat": (
        model.RepeatCheck,
        {"script": entries.file, "background": entries.file, "times": _times},
    ),
    "mutants": (model.MutantsCheck, {"patches": entries.globs}),
    "query": (model.QueryCheck, {"sql": entries.text}),
}


def _known(name: str) -> tuple[Any, dict[str, Reader]]:
    if name not in _CHECKS:
        raise BadInput(f'unknown check "{name}"', hint=nearest(name, _CHECKS))
    return _CHECKS[name]


def read_checks(table: Entry) -> dict[str, model.CheckSpec]:
    def read(entry: Entry) -> Any:
        check, readers = _known(entry.place.key)
        entry.expect("true, false or a table", bool, dict)
        if entry.value is False:
            return None
        arguments = table.child(entry.place.key, {}) if entry.value is True else entry
        return arguments.model(check, readers)

    return {name: check for name, check in entries.named(read)(table).items() if check}


def with_checks(
    given: Mapping[str, model.CheckSpec], names: Sequence[str]
) -> dict[str, model.CheckSpec]:
    """A study's checks, and those that `--check` turns on."""
    checks = dict(given)
    for name in names:
        if name in checks:
            continue
        check, _ = _known(name)
        if needed := entries.required_keys(check):
            raise BadInput(
                f'check "{name}" needs arguments',
                hint=f'Give it "{needed[0]}" under [checks.{name}] in a study file.',
            )
        checks[name] = check()
    return checks
