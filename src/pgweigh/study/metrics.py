"""Which metrics there are, and which workloads can give them."""

from __future__ import annotations

from pgweigh.errors import BadInput
from pgweigh.model import Metric
from pgweigh.study.document import Place
from pgweigh.study.kinds import KINDS, workload_class
from pgweigh.study.model import BaseWorkload, Study
from pgweigh.study.values import is_time_unit, nearest

PERCENTILES = ("latency_p50", "latency_p95", "latency_p99")
CPU_BY_SERVER = ("primary_cpu", "follower_cpu")
BUILT_IN = {
    metric.name: metric
    for metric in (
        Metric("time", "s", kind="time"),
        Metric("cpu", "s", kind="time"),
        *(Metric(name, "s", kind="time") for name in CPU_BY_SERVER),
        Metric("tps", "tps", better="higher", kind="time"),
        *(Metric(name, "s", kind="time") for name in ("latency", *PERCENTILES)),
        Metric("instructions", ""),
        Metric("wal_bytes", "bytes"),
        Metric("wal_records", ""),
        Metric("buffers", ""),
        Metric("rows_read", ""),
        Metric("index_scans", ""),
        Metric("memory", "bytes"),
    )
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
    added = [name for name in study.options.metrics if _can_give(study, workload, name)]
    own = workload.metrics or (*workload.default_metrics, *CPU_BY_SERVER * workload.has_follower)
    return tuple(dict.fromkeys(map(_observed_as, [*own, *added])))


def _observed_as(name: str) -> str:
    return "latency" if name in PERCENTILES else name


def _can_give(study: Study, spec: BaseWorkload | type[BaseWorkload], name: str) -> bool:
    if name in CPU_BY_SERVER:
        return bool(spec.has_follower) if isinstance(spec, BaseWorkload) else False
    custom = study.metrics.get(name)
    if custom is None:
        return _observed_as(name) in spec.gives
    if custom.output:
        return spec.prints
    return custom.read == "after" or not spec.starts_its_server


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
    if any(_can_give(study, study.workloads[name], metric) for name in workloads):
        return
    who = f'workload "{workloads[0]}" cannot' if len(workloads) == 1 else "no workload can"
    kinds = [kind for kind in KINDS if _can_give(study, workload_class(kind).Spec, metric)]
    raise BadInput(
        f'{who} give the metric "{metric}"',
        detail=f"It is for workloads of kind {', '.join(kinds)}."
        if kinds
        else 'It is for workloads with a "standby", and for replication.',
    )
