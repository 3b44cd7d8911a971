"""The JSON report. Its keys are a promise: more may come, none will go."""

from __future__ import annotations

import dataclasses
import json
import math
from pathlib import Path
from typing import Any

from pgweigh.analysis import Analysis, Observation, ProfileDifference, Result
from pgweigh.model import Point

FORMAT = 1
_LEFT_OUT: dict[type, tuple[str, ...]] = {
    ProfileDifference: ("stacks", "baseline_stacks"),
    Result: ("script",),
}
"""Too long to repeat here; the run directory has them as files."""


def render_json(analysis: Analysis) -> str:
    manifest = analysis.manifest
    report = {
        "format": FORMAT,
        "title": manifest.title,
        "created": manifest.created,
        "command": manifest.command,
        "pgweigh_version": manifest.pgweigh_version,
        "seed": manifest.seed,
        "settings": manifest.settings,
        "machines": analysis.machines,
        "builds": analysis.builds,
        "results": analysis.results,
        "summary": analysis.summary,
        "notes": analysis.notes,
        "warnings": analysis.warnings,
        "hints": analysis.hints,
        "checks": analysis.checks,
        "failures": analysis.failures,
        "trends": analysis.trends,
        "profiles": analysis.profiles,
        "plans": analysis.plans,
        "disturbed": analysis.disturbed,
        "coverage": analysis.coverage,
        "review": analysis.review,
        "application": tuple(
            plain(usage) | {"workload": point.workload, "params": dict(point.params)}
            for point, outline in analysis.outlines.items()
            for usage in outline.application
        ),
    }
    return "{\n" + ",\n".join(f' "{key}": {_lines(v)}' for key, v in report.items()) + "\n}\n"


def _lines(value: Any) -> str:
    """A line for each item of a list, which suits grep and diff."""
    if isinstance(value, tuple) and value:
        return "[\n" + ",\n".join(f"  {json.dumps(plain(item))}" for item in value) + "\n ]"
    return json.dumps(plain(value))


def plain(value: Any) -> Any:
    """What strict parsers accept: no NaN or infinity, and no lone surrogates."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, Path):
        return plain(str(value))
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, Observation):
        return dict(zip(value._fields, map(plain, value), strict=True))
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    fields: dict[str, Any] = {}
    for field in dataclasses.fields(value):
        item = getattr(value, field.name)
        if isinstance(item, Point):
            fields |= {"workload": plain(item.workload), "params": plain(dict(item.params))}
        elif field.name not in _LEFT_OUT.get(type(value), ()):
            fields[field.name] = plain(item)
    return fields
