"""Describe a run before it starts, and hold a resumed run to that description."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import platform
import socket
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import psutil

from pgweigh import hardware
from pgweigh.builds.cache import file_digest
from pgweigh.engine.build_remarks import remarks_on_builds
from pgweigh.engine.context import RunContext
from pgweigh.engine.observe import metrics_as_read
from pgweigh.engine.preflight import left_out_of_query_sets
from pgweigh.engine.round import any_relinkable
from pgweigh.errors import BadInput
from pgweigh.model import BuildInfo, Machine, Manifest, Note
from pgweigh.study import Study, input_files, points
from pgweigh.study.idle_options import idle_option

_NEW_RUN = "Put it back as it was, or start a new run."


def this_machine(pinned_to: int | None = None) -> Machine:
    cpu = platform.machine()
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                cpu = " ".join(line.partition(":")[2].split())
                break
    return Machine(
        host=socket.gethostname(),
        cpu=cpu,
        cpus=os.cpu_count() or 1,
        memory_bytes=psutil.virtual_memory().total,
        system=f"{platform.system()} {platform.release()}",
        pinned_to=None if pinned_to is None else hardware.TOPOLOGY.describe(pinned_to),
        limits=hardware.CGROUP.describe(),
    )


def describe_run(run: RunContext, command: str) -> Manifest:
    _refuse_idle_layouts(run)
    changes = run.code.changes if run.measuring else {}
    return dataclasses.replace(
        manifest_of(run.study, tuple(build.info for build in run.builds), command),
        machine=this_machine(run.claim.cpu if run.measuring else None),
        notes=tuple(_notes(run)),
        changed_functions={
            name: each.functions if each else None for name, each in changes.items()
        },
    )


def manifest_of(study: Study, builds: tuple[BuildInfo, ...], command: str) -> Manifest:
    options = study.options
    return Manifest(
        builds=builds,
        metrics=metrics_as_read(study),
        machine=this_machine(),
        title=study.title,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        command=command,
        pgweigh_version=version("pgweigh"),
        seed=options.seed,
        threshold=options.threshold,
        fixed_rounds=options.rounds,
        settings={**study.settings, **options.settings},
        points=tuple(points(study)),
        study=study.model_dump(mode="json"),
    )


def _notes(run: RunContext) -> list[Note]:
    notes = list(remarks_on_builds(run, measuring=run.measuring))
    notes += left_out_of_query_sets(run.study)
    return notes


def _refuse_idle_layouts(run: RunContext) -> None:
    """Only an open build tells whether its extensions can be linked again."""
    options = run.study.options
    linked = any(workload.links_own_code for workload in run.study.workloads.values())
    asked = options.layouts == "on" and run.measuring
    if asked and not (linked or any_relinkable(run.builds)):
        hint = "Give --cflags=-O2, so that releases are compiled, or give --layouts auto."
        raise idle_option("--layouts on", "these builds cannot be linked again", hint)


def hash_inputs(study: Study) -> dict[str, str]:
    return {str(path): file_digest(path) for path in input_files(study) if path.is_file()}


def refuse_changed_inputs(inputs: Mapping[str, str]) -> None:
    for name, digest in inputs.items():
        path = Path(name)
        if not path.is_file() or file_digest(path) != digest:
            what = "has changed" if path.exists() else "is gone"
            raise BadInput(f"this file {what} since the run began", hint=_NEW_RUN, where=name)


def refuse_changed_builds(manifest: Manifest, builds: Sequence[BuildInfo]) -> None:
    now = {build.name: build for build in builds}
    for then in manifest.builds:
        if then.name not in now or now[then.name].identity != then.identity:
            raise BadInput(
                f'build "{then.name}" has changed since the run began',
                detail="Rounds of different code cannot be put together.",
                hint=_NEW_RUN,
            )
