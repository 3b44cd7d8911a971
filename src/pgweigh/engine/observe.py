"""Which rounds read which metrics, and with which probes.

Only times are read in timed rounds. All else has rounds of its own, so that asking for one
metric changes no other.
"""

from __future__ import annotations

import dataclasses
from pathlib import Path

from pgweigh.model import Metric, Purpose
from pgweigh.probes import counters, wal
from pgweigh.probes.base import Gap, Probe
from pgweigh.probes.cpu import CpuByServerProbe, CpuProbe
from pgweigh.probes.custom import OutputProbe, QueryProbe
from pgweigh.probes.instructions import Method, instruction_method
from pgweigh.probes.memory import MemoryProbe
from pgweigh.probes.profile import buffers_for
from pgweigh.study import Study, custom_metrics_at, metric_catalog, metrics_for
from pgweigh.study.metrics import PERCENTILES
from pgweigh.workloads import PointContext, Side

TIMED: tuple[Purpose, ...] = ("timing", "layout")
_READ_IN: dict[str, Purpose] = {
    **dict.fromkeys((*wal.METRICS, "memory"), "resources"),
    **dict.fromkeys(counters.METRICS, "counts"),
    "instructions": "instructions",
}
_MEMORY_THRESHOLD = 0.02
"""Memory comes in pages, and one page is more than the 0.1% of other counts."""


def check_tools(study: Study) -> None:
    """Refuse what this machine cannot observe, before anything is built."""
    if _counts_instructions(study):
        _method(study)
    if study.options.profile and study.workloads:
        buffers_for(len(study.builds) * (1 + any(w.has_follower for w in study.workloads.values())))


def metrics_as_read(study: Study) -> tuple[Metric, ...]:
    """For the manifest."""

    def as_read(metric: Metric) -> Metric:
        if metric.name == "instructions" and _counts_instructions(study):
            return dataclasses.replace(metric, method=_method(study).name)
        if metric.name == "memory":
            return dataclasses.replace(metric, threshold=_MEMORY_THRESHOLD)
        return metric

    return tuple(map(as_read, metric_catalog(study)))


def _method(study: Study) -> Method:
    """A counting build must have counters in all that a workload runs."""
    compiled = {spec.source for spec in study.builds if spec.asks_to_compile}
    brings_code = any(
        each.links_own_code or each.old_build() or any(isinstance(e, Path) for e in each.extensions)
        for each in study.workloads.values()
    )
    has_flags = any("-flto" in (spec.cflags or "") for spec in study.builds)
    all_compiled = all(spec.source in compiled for spec in study.builds)
    return instruction_method(all_compiled=all_compiled and not (brings_code or has_flags))


def _counts_instructions(study: Study) -> bool:
    return any("instructions" in metrics_for(study, name) for name in study.workloads)


def metrics_in(context: PointContext, purpose: Purpose) -> list[str]:
    def read_in(name: str) -> Purpose:
        if own := context.study.metrics.get(name):
            return "output" if own.output else "counts"
        return _READ_IN.get(name, "timing")

    wanted = "timing" if purpose in TIMED else purpose
    metrics = [name for name in context.metrics if read_in(name) == wanted]
    return [*metrics, *PERCENTILES] if "latency" in metrics else metrics


def gives_times(context: PointContext, purpose: Purpose) -> bool:
    """Whether other work on the machine can spoil such a round."""
    kinds = {metric.name: metric.kind for metric in metric_catalog(context.study)}
    return any(kinds[name] == "time" for name in metrics_in(context, purpose))


def probes_for(context: PointContext, side: Side, purpose: Purpose) -> list[Probe]:
    """Outermost first, so that each leaves out the reading of those before it."""
    metrics = metrics_in(context, purpose)
    probes: list[Probe] = [Gap([n], why) for n, why in side.uncounted.items() if n in metrics]
    metrics = [name for name in metrics if name not in side.uncounted]
    if any(group.is_busy for group in context.spec.background):
        mixed = [name for name in metrics if name in _READ_IN and name != "memory"]
        probes.append(Gap(mixed, "the work of busy background sessions cannot be told apart"))
        metrics = [name for name in metrics if name not in mixed]
    for name, own in custom_metrics_at(context.study, context.point).items():
        if name in metrics and own.output:
            probes.append(OutputProbe(name, own.output))
        elif name in metrics and own.sql:
            probes.append(QueryProbe(name, own.sql, delta=own.read == "delta"))
    if counted := [name for name in metrics if name in counters.METRICS]:
        probes.append(counters.CounterProbe(counted))
    written = [name for name in metrics if name in wal.METRICS]
    if written and not context.spec.starts_its_server:  # those report their own
        probes.append(wal.WalProbe(written))
    if "memory" in metrics:
        probes.append(MemoryProbe())
    if "instructions" in metrics:
        probes.append(_method(context.study).probe(side.build, context.workspace))
    if context.spec.has_follower and purpose in TIMED:
        probes.append(CpuByServerProbe())
    return [*probes, CpuProbe()]
