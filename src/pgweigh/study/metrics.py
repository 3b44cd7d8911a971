"""Which metrics there are, and which workloads can give them."""

from __future__ import annotations

from pgweigh.errors import BadInput
from pgweigh.model import Metric
from pgweigh.study.document import Place
from pgweigh.study.model import Study
from pgweigh.study.values import is_time_unit, nearest

_PERCENTILES = ("latency_p50", "latency_p95", "latency_p99")
BUILT_IN = {
    metric.name: metric
    for metric in (
        Metric("time", "s", kind="time"),
        Metric("cpu", "s", kind="time"),
        Metric("tps", "tps", better="higher", kind="time"),
        *(Metric(name, "s", kind="time") for name in ("latency", *_PERCENTILES)),
        Metric("instructions", ""),
        Metric("wal_bytes", "bytes"),
        Metric("wal_records", ""),
        Metric("buffers", ""),
        Metric("rows_read", ""),
        Metric("index_scans", ""),
        Metric("memory", "bytes"),
    )
}
_UPGRADE = ("time", "cpu", "instructions", "wal_bytes")
_RECOVERY = (*_UPGRADE, "wal_records", "memory")
_SESSION = (*_RECOVERY, "buffers", "rows_read", "index_scans")
_GIVEN_BY = {
    "sql": _SESSION,
    "pgbench": ("tps", "latency", *_SESSION),
    "command": _SESSION,
    "restore": _SESSION,
    "upgrade": _UPGRADE,
    "recovery": _RECOVERY,
}


def metric_catalog(study: Study) -> tuple[Metric, ...]:
    """Every metric that the study's samples may name."""
    own = (
        Metric(
            name,
            metric.unit,
            metric.better,
            "time" if is_time_unit(metric.unit) else "count",
            metric.threshold,
        )
        for name, metric in study.metrics.items()
    )
    return (*BUILT_IN.values(), *own)


def metrics_for(study: Study, workload_name: str) -> tuple[str, ...]:
    """What to observe of a workload. `latency` stands for its percentiles too."""
    workload = study.workloads[workload_name]
    default = ("tps", "latency") if workload.kind == "pgbench" else ("time",)
    added = [name for name in study.options.metrics if _can_give(study, workload.kind, name)]
    return tuple(dict.fromkeys(map(_observed_as, [*(workload.metrics or default), *added])))


def _observed_as(name: str) -> str:
    return "latency" if name in _PERCENTILES else name


def _can_give(study: Study, kind: str, name: str) -> bool:
    custom = study.metrics.get(name)
    if custom is None:
        return _observed_as(name) in _GIVEN_BY[kind]
    if custom.output:
        return kind in ("sql", "pgbench", "command")
    # These kinds have no server to ask before the step.
    return custom.read == "after" or kind not in ("upgrade", "recovery")


def check_metrics(study: Study, place: Place) -> None:
    for name, workload in study.workloads.items():
        with (place / "workloads" / name / "metrics").blamed():
            for metric in workload.metrics:
                _check_metric(study, metric, [name])
    for metric in study.options.metrics:
        _check_metric(study, metric, list(study.workloads))


def _check_metric(study: Study, metric: str, workloads: list[str]) -> None:
    known = [*BUILT_IN, *study.metrics]
    if metric not in known:
        raise BadInput(f'unknown metric "{metric}"', hint=nearest(metric, known))
    if any(_can_give(study, study.workloads[name].kind, metric) for name in workloads):
        return
    who = f'workload "{workloads[0]}" cannot' if len(workloads) == 1 else "no workload can"
    kinds = [kind for kind in _GIVEN_BY if _can_give(study, kind, metric)]
    raise BadInput(
        f'{who} give the metric "{metric}"',
        detail=f"It is for workloads of kind {', '.join(kinds)}.",
    )
