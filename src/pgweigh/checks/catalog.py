"""All checks by name, what they need, and how their errors become verdicts."""

from __future__ import annotations

import dataclasses
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pgweigh.builds import CompileFailed, parts
from pgweigh.checks import (
    differential,
    headers,
    indent,
    isolation,
    mutants,
    query,
    regress,
    repeat,
    upgrade,
    warnings,
    world,
)
from pgweigh.checks.bench import Bench, Subject
from pgweigh.checks.verdict import Broken, Verdict, listed
from pgweigh.errors import PgweighError
from pgweigh.script import load_script
from pgweigh.study import CheckSpec, Study

_CHECKS: dict[str, Callable[[Bench, Any, Subject], Verdict]] = {
    "regress": regress.check,
    "world": world.check,
    "warnings": warnings.check,
    "headers": headers.check,
    "indent": indent.check,
    "differential": differential.check,
    "isolation": isolation.check,
    "upgrade": upgrade.check,
    "repeat": repeat.check,
    "mutants": mutants.check,
    "query": query.check,
}
_PROGRAMS = {"warnings": warnings.COMPILERS, "headers": ("g++",)}


def needs_tree(spec: CheckSpec) -> bool:
    if spec.name == "differential":
        return spec.script is None
    return spec.name not in ("isolation", "upgrade", "repeat", "query")


def twins_suffice(study: Study) -> bool:
    """Whether the checks compile twins anyway, and none runs a workload, which wants speed."""
    uses_workloads = study.checks.keys() & {"query", "upgrade"}
    return any(map(needs_tree, study.checks.values())) and not uses_workloads


def inspect_checks(study: Study) -> list[str]:
    """Refuse bad scripts before anything is built. Returns a line for each missing tool."""
    for spec in study.checks.values():
        for key in ("script", "background"):
            if path := getattr(spec, key, None):
                load_script(path)
    missing = [
        (name, program)
        for name in study.checks
        for program in _PROGRAMS.get(name, ())
        if not shutil.which(program)
    ]
    if "world" in study.checks and not world.has_tap_modules():
        missing.append(("world", "Perl's module IPC::Run"))
    return [f'check "{name}" needs {tool}, which is not installed' for name, tool in missing]


def run_check(bench: Bench, spec: CheckSpec, subject: Subject) -> Verdict:
    compiled, change = subject.plan.compiled, subject.plan.change(bench.baseline.plan)
    if not (compiled and change) or spec.name == "indent":
        return _judged(bench, spec, subject)
    left_out = parts.uncompiled(*change, compiled.recipe.enabled)
    names = listed(Path(path).name for path in left_out)
    if left_out and set(left_out) == set(parts.changed_code(*change)):
        return Verdict(None, f"none of the patch's code is compiled here: {names}")
    verdict = _judged(bench, spec, subject)
    if left_out and verdict.passed:
        return dataclasses.replace(verdict, detail=f"{verdict.detail}; not compiled: {names}")
    return verdict


def _judged(bench: Bench, spec: CheckSpec, subject: Subject) -> Verdict:
    if not needs_tree(spec):
        bench.release_tree()
    try:
        try:
            return _CHECKS[spec.name](bench, spec, subject)
        except CompileFailed as error:
            if not needs_tree(spec):
                raise
            if subject is not bench.baseline:
                bench.tree(bench.baseline)  # raises if it is not the patch's fault
            raise Broken(*error.args) from error
    except PgweighError as error:
        where = f"{error.where}: " if error.where else ""
        log = f"{error}\n" if error.detail or error.hint else ""
        return Verdict(False if isinstance(error, Broken) else None, where + error.message, log)
    except OSError as error:
        return Verdict(None, str(error))
