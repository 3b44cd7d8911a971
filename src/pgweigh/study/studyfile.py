"""A study file. What depends on variables is checked later, point by point."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pgweigh.errors import BadInput
from pgweigh.study import fields, paths
from pgweigh.study.build_model import BuildChoices, BuildSpec, Extension, WrittenSpec
from pgweigh.study.buildspec import parse_build_specs
from pgweigh.study.document import Place, read_document
from pgweigh.study.extensions import read_extension
from pgweigh.study.fields import Named, Several, Sweep, Text, written
from pgweigh.study.metrics import BUILT_IN
from pgweigh.study.model import Experiment, Study, Swept
from pgweigh.study.validation import Frozen, Written, at, validated


class Preset(Frozen):
    variables: Sweep = {}
    workloads: Named[Swept] = {}

    def own_variables(self, workload: str) -> dict[str, Any]:
        """The `sweep` or `points` that replace a workload's own."""
        own = self.workloads.get(workload)
        return dict(own) if own and own.model_fields_set else {}


@dataclass(frozen=True)
class StudyFile:
    """A study as written, before the command line is applied."""

    study: Study
    presets: dict[str, Preset] = field(default_factory=dict)
    place: Place = field(default_factory=Place)


def _preset(table: Any, key: str, _: Written) -> dict[str, Any]:
    variables = dict(fields.expect(table, key, "a table", dict))
    return {"workloads": variables.pop("workloads", {}), "variables": variables}


def _extension(value: Any, key: str, context: Written) -> Extension:
    return read_extension(fields.text(value, key), context.directory)


class _ReplacedBuild(BuildChoices):
    """-b replaces it, so its patches and refs need not exist."""

    source: Text
    patches: Several[Text] = ()
    extensions: Several[Text] = ()


class _Build(BuildChoices):
    source: WrittenSpec
    patches: fields.Globs = ()
    extensions: Several[Annotated[Extension, written(_extension)]] = ()

    def as_spec(self, name: str) -> BuildSpec:
        spec = self.source
        joined = {
            "name": name,
            "source": spec.source,
            "patches": spec.patches + self.patches,
            "extensions": spec.extensions + self.extensions,
            "settings": spec.settings | self.settings,
        }
        return spec.model_copy(update=dict(self) | joined)


class _File(Experiment):
    presets: Named[Annotated[Preset, written(_preset)]] = {}

    def check_keys(self) -> None:
        for name in self.metrics.keys() & BUILT_IN:
            with at("metrics", name):
                raise BadInput(f'"{name}" is the name of a built-in metric')


class _WithBuilds(_File):
    builds: Named[_Build] = {}


class _WithReplacedBuilds(_File):
    builds: Named[_ReplacedBuild] = {}


def read_study_file(path: Path, repo: Path | None, *, with_builds: bool) -> StudyFile:
    document = read_document(path)
    directory, place = paths.absolute(path, Path.cwd()).parent, Place(document)
    context = Written(
        directory, functools.partial(parse_build_specs, repo=repo, directory=directory)
    )
    model = _WithBuilds if with_builds else _WithReplacedBuilds
    file: _File = validated(model, document.data, place, context)
    own = file.builds if isinstance(file, _WithBuilds) else {}
    builds = tuple(build.as_spec(name) for name, build in own.items())
    shared = {name: getattr(file, name) for name in Experiment.model_fields}
    study = Study(directory=directory, builds=builds, left_out=tuple(context.left_out), **shared)
    return StudyFile(study, file.presets, place)
