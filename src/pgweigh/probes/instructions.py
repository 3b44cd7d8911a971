"""The choice of how to count `instructions` on this machine."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass

from pgweigh.cluster import Workspace
from pgweigh.errors import BadInput, RunFailed
from pgweigh.probes.base import Probe
from pgweigh.probes.callgrind import CallgrindProbe
from pgweigh.probes.perf_stat import PerfStatProbe, counting_user


@dataclass(frozen=True)
class Method:
    name: str
    probe: Callable[[Workspace], Probe]


@functools.cache
def instruction_method() -> Method:
    """The first that works in a trial. Raises BadInput if none does."""
    try:
        return Method("perf", functools.partial(PerfStatProbe, user=counting_user()))
    except RunFailed as error:
        perf = error.detail or error.message
    try:
        with Workspace() as workspace, contextlib.closing(CallgrindProbe(workspace)) as probe:
            probe.try_out()
    except RunFailed as error:
        raise BadInput(
            "instructions cannot be counted on this machine",
            detail=f"perf: {perf}\nvalgrind: {error.message}",
            hint="Install valgrind. Or, where the processor's counters are available, install "
            "perf 5.10 or later and set kernel.perf_event_paranoid to 2 or less.",
        ) from None
    return Method("valgrind", CallgrindProbe)
