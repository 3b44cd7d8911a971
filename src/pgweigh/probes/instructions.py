"""The choice of how to count `instructions` on this machine."""

from __future__ import annotations

import contextlib
import functools
import platform
from collections.abc import Callable
from dataclasses import dataclass

from pgweigh.builds import Build
from pgweigh.cluster import Workspace
from pgweigh.counting.build import counting_build
from pgweigh.counting.dialects import DIALECTS
from pgweigh.counting.objects import CannotCount
from pgweigh.errors import BadInput, RunFailed
from pgweigh.probes.base import Probe
from pgweigh.probes.callgrind import CallgrindProbe
from pgweigh.probes.counted import CountedProbe
from pgweigh.probes.perf_stat import PerfStatProbe, counting_user


@dataclass(frozen=True)
class Method:
    name: str
    probe: Callable[[Build, Workspace], Probe]


def _counted(build: Build, workspace: Workspace) -> Probe:
    counting = counting_build(build, workspace.path)
    if not counting.is_whole:
        hint = "Leave out link-time optimisation, or -m instructions."
        raise CannotCount(f'build "{build.name}" cannot be given counters', hint=hint)
    return CountedProbe(counting, workspace)


def _partly_counted(build: Build, workspace: Workspace) -> Probe:
    counting = counting_build(build, workspace.path)
    if not counting.binaries:
        raise CannotCount(f'build "{build.name}" cannot be given counters')
    return CountedProbe(counting, workspace)


def _perf() -> Method:
    user = counting_user()
    return Method("perf", lambda _, workspace: PerfStatProbe(workspace, user))


@functools.cache
def quick_method() -> Method:
    """For counts that only guide a search: never valgrind, and perhaps of extensions alone."""
    try:
        return _perf()
    except RunFailed:
        return Method("counted", _partly_counted)


@functools.cache
def instruction_method(*, all_compiled: bool = False) -> Method:
    """The first that works in a trial. Raises BadInput if none does."""
    try:
        return _perf()
    except RunFailed as error:
        perf = error.detail or error.message
    if all_compiled and platform.machine() in DIALECTS:
        return Method("counted", _counted)
    try:
        with Workspace() as workspace, contextlib.closing(CallgrindProbe(workspace)) as probe:
            probe.try_out()
    except RunFailed as error:
        raise BadInput(
            "instructions cannot be counted on this machine",
            detail=f"perf: {perf}\nvalgrind: {error.message}",
            hint="Have pgweigh compile all builds, with --cflags=-O2, or install valgrind. "
            "Or, where the processor's counters are available, install perf 5.10 or later and set "
            "kernel.perf_event_paranoid to 2 or less.",
        ) from None
    return Method("valgrind", lambda _, workspace: CallgrindProbe(workspace))
