"""Refuses an option that was given and would change nothing."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pgweigh.errors import BadInput
from pgweigh.study.build_model import BuildSpec
from pgweigh.study.model import Options, Study

_FOR_MEASURING = ("profile", "rounds", "max_time", "threshold", "schedule", "layouts")


def idle_option(option: str, why: str, hint: str = "Leave it out.") -> BadInput:
    return BadInput(f"{option} would have no effect, since {why}", hint=hint)


def check_against_builds(
    builds: Sequence[BuildSpec], given: Options, settings: Iterable[str]
) -> None:
    if given.each_patch and not any(build.patches for build in builds):
        hint = "Give the series as patches, or a branch as -b BASE+commit:BASE..BRANCH."
        raise idle_option("--each-patch", "no build has patches", hint)
    for name in (*given.settings, *settings):
        if all(name.lower() in build.settings for build in builds):
            hint = "Leave it out, or name builds without that setting."
            raise idle_option(f"-c {name}", "every build has its own value", hint)


def check_against_workloads(study: Study, given: Options, *, setup: bool, vacuum: bool) -> None:
    if not vacuum and not any(workload.setups for workload in study.workloads.values()):
        raise idle_option("--no-vacuum", "there is no set-up")
    if study.workloads:
        return
    named = [name for name in _FOR_MEASURING if getattr(given, name) != getattr(Options(), name)]
    for name in [*named, *["setup"] * setup]:
        raise idle_option(f"--{name.replace('_', '-')}", "the study has no workloads")
