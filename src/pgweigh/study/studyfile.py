"""The keys of a study file. What depends on variables is checked later, point by point."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pgweigh.errors import BadInput
from pgweigh.model import Value
from pgweigh.study import entries, model, paths, values
from pgweigh.study.checks import read_checks
from pgweigh.study.document import Place, read_document
from pgweigh.study.entries import Entry, Reader, choice, each, named
from pgweigh.study.extensions import read_extension
from pgweigh.study.kinds import DEFAULT_KIND, KINDS, workload_class
from pgweigh.study.metrics import BUILT_IN

Sweep = dict[str, tuple[Value, ...]]


@dataclass(frozen=True)
class Preset:
    variables: Sweep = field(default_factory=dict)
    workloads: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The `sweep` or `points` that replace a workload's own."""


@dataclass(frozen=True)
class StudyFile:
    """A study as written, before the command line is applied."""

    study: model.Study
    presets: dict[str, Preset] = field(default_factory=dict)
    place: Place = field(default_factory=Place)


def read_study_file(path: Path, repo: Path | None, *, with_builds: bool) -> StudyFile:
    """Builds that -b replaces are not read: their patches and refs need not exist."""
    document = read_document(path)
    directory = paths.absolute(path, Path.cwd()).parent
    root = Entry(document.data, Place(document), directory, repo)
    fields = root.fields(
        {
            "title": entries.text,
            "builds": named(_build) if with_builds else named(_replaced_build),
            "settings": entries.settings,
            "sweep": entries.sweep,
            "presets": named(_preset),
            "workloads": named(_workload),
            "metrics": named(_metric),
            "checks": read_checks,
        }
    )
    presets = fields.pop("presets", {})
    builds = tuple(build for build in fields.pop("builds", {}).values() if build)
    return StudyFile(model.Study(directory=directory, builds=builds, **fields), presets, root.place)


def _environment_value(entry: Entry) -> str:
    if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", entry.place.key):
        raise BadInput(f'"{entry.place.key}" cannot be the name of an environment variable')
    return entries.word(entry)


_BUILD: dict[str, Reader] = {
    "source": entries.build_spec,
    "patches": entries.globs,
    "settings": entries.settings,
    "cflags": lambda entry: " ".join(each(entries.text)(entry)),
    "build_options": entries.arguments,
    "initdb": entries.arguments,
    "env": named(_environment_value),
    "reference": entries.flag,
    "extensions": each(lambda entry: read_extension(entries.text(entry), entry.directory)),
}


def _build(entry: Entry) -> model.BuildSpec:
    fields = entry.fields(_BUILD)
    if "source" not in fields:
        raise BadInput(f'build "{entry.place.key}" needs the key "source"')
    spec: model.BuildSpec = fields.pop("source")
    fields["patches"] = spec.patches + fields.get("patches", ())
    fields["extensions"] = spec.extensions + fields.get("extensions", ())
    fields["settings"] = spec.settings | fields.get("settings", {})
    return model.BuildSpec(name=entry.place.key, source=spec.source, **fields)


def _replaced_build(entry: Entry) -> None:
    entry.fields(
        _BUILD
        | {"source": entries.text}
        | dict.fromkeys(("patches", "extensions"), each(entries.text))
    )


def _points(entry: Entry) -> tuple[dict[str, Value], ...]:
    def value(child: Entry) -> Value:
        return values.checked_variable(child.place.key, [entries.scalar(child)])[0]

    points = each(named(value))(entry)
    if not points:
        raise BadInput('"points" is empty')
    seen: set[tuple[Value, ...]] = set()
    for number, point in enumerate(points, start=1):
        if point.keys() != points[0].keys():
            raise BadInput(
                f"point {number} does not have the same variables as the first",
                detail=f"The first has: {', '.join(points[0])}.",
            )
        ordered = tuple(point[name] for name in points[0])
        if ordered in seen:
            raise BadInput(f"point {number} repeats an earlier one")
        seen.add(ordered)
    return tuple({name: point[name] for name in points[0]} for point in points)


_VARIABLES: dict[str, Reader] = {"sweep": entries.sweep, "points": _points}


def _preset(entry: Entry) -> Preset:
    def own_variables(child: Entry) -> dict[str, Any]:
        fields = child.fields(_VARIABLES)
        child.refuse_both("sweep", "points")
        return {"sweep": None, "points": None} | fields if fields else {}

    entry.expect("a table", dict)
    variables = dict(entry.value)
    workloads = named(own_variables)(entry.child("workloads", variables.pop("workloads", {})))
    return Preset(entries.sweep(Entry(variables, entry.place, entry.directory)), workloads)


def _extension(entry: Entry) -> str | Path:
    name = entries.text(entry)
    path = entries.path(entry)
    return path if "/" in name or name[0] == "." or paths.exists(path / "Makefile") else name


def _background(entry: Entry) -> model.Background:
    readers = {"script": entries.path, "clients": entries.count, "loop": entries.flag}
    return entry.model(model.Background, readers)


_ALL_KINDS: dict[str, Reader] = {
    "kind": choice(*KINDS),
    "setup": entries.one_or_more_paths,
    "vacuum": entries.flag,
    "database": entries.text,
    "reset": entries.path,
    "warmup": entries.seconds,
    "cold": entries.flag,
    "extensions": each(_extension),
    "settings": entries.settings,
    "schedule": choice("auto", "duet", "alternate", "solo"),
    "metrics": each(entries.text),
    "background": each(_background),
    **_VARIABLES,
}


def _workload(entry: Entry) -> model.BaseWorkload:
    entry.expect("a table", dict)
    kind = entry.child("kind", entry.value.get("kind", DEFAULT_KIND)).read(_ALL_KINDS["kind"])
    spec: type[model.BaseWorkload] = workload_class(kind).Spec
    readers = {**_ALL_KINDS, **spec.readers}
    for key in (key for key in entry.value if key not in readers):
        if owners := [name for name in KINDS if key in workload_class(name).Spec.readers]:
            raise (entry.place / key).error(
                f'unknown key "{key}" for a workload of kind "{kind}"',
                hint=f'It belongs to kind = "{owners[0]}".',
            )
    workload = entry.model(spec, readers).model_copy(update={"kind": kind})
    entry.refuse_both("sweep", "points")
    spec.check_keys(entry)
    if workload.schedule == "duet" and not workload.may_duet:
        which = "with a follower" if workload.has_follower else f'of kind "{kind}"'
        raise (entry.place / "schedule").error(
            f"a workload {which} cannot run as a duet",
            detail="A duet compares CPU time, which is fair only to a step that never waits.",
            hint='Use "auto", "alternate" or "solo".',
        )
    return workload


def _threshold(entry: Entry) -> float:
    return values.parse_threshold(entries.word(entry))


def _metric(entry: Entry) -> model.CustomMetric:
    name = entry.place.key
    if name in BUILT_IN:
        raise BadInput(f'"{name}" is the name of a built-in metric')
    metric = entry.model(
        model.CustomMetric,
        {
            "sql": entries.text,
            "output": entries.text,
            "unit": entries.word,
            "better": choice("lower", "higher", "none"),
            "read": choice("after", "delta"),
            "threshold": _threshold,
        },
    )
    entry.refuse_both("sql", "output")
    if not metric.sql and not metric.output:
        raise BadInput(f'metric "{name}" needs the key "sql" or "output"')
    if metric.output and metric.read == "delta":
        raise (entry.place / "read").error('read = "delta" is only for a metric with "sql"')
    return metric
