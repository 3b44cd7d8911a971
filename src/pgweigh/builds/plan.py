"""From specs to plans, with every check that is cheap."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pgweigh.builds import installation, prebuilt
from pgweigh.builds.cache import Say, say_nothing
from pgweigh.errors import BadInput
from pgweigh.study.model import BuildSpec


@dataclass(frozen=True)
class BuildPlan:
    spec: BuildSpec
    version: str
    needs_compiling: bool = False

    def describe(self) -> str:
        return self.version

    def unknown_settings(self, names: Iterable[str]) -> list[str]:
        return []


def plan_builds(
    specs: Sequence[BuildSpec], *, each_patch: bool = False, say: Say = say_nothing
) -> list[BuildPlan]:
    plans = []
    for spec in specs:
        if spec.patches or spec.cflags or spec.source.kind not in ("release", "installation"):
            raise BadInput("compiling is not supported yet")
        if path := spec.source.path:
            version = installation.server_version(path, installation.environment(path, spec))
        else:
            version = prebuilt.resolve(spec.source.text)
        plans.append(BuildPlan(spec, version))
    return plans


def describe_builds(specs: Sequence[BuildSpec], each_patch: bool = False) -> list[tuple[str, str]]:
    return [(spec.name, f"{spec.source.kind} {spec.source.text}") for spec in specs]
