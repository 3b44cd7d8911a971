"""What a run would do, without building anything."""

from __future__ import annotations

from pgweigh.builds import describe_builds
from pgweigh.engine.preflight import inspect_workloads, left_out_of_query_sets, needed_parts
from pgweigh.study import Study, metrics_for, points

_SHOWN_POINTS = 20


def describe_study(study: Study) -> str:
    all_points = points(study)
    inspected = inspect_workloads(study, all_points)
    lines = ["Builds (the first is the baseline)"]
    lines += [
        f"  {name}: {line}"
        for name, line in describe_builds(
            study.builds, study.options.each_patch, needed_parts(study, all_points)
        )
    ]
    for name, workload in study.workloads.items():
        own = [point for point in all_points if point.workload == name]
        lines += ["", f"Workload {name} ({workload.kind})"]
        lines.append(f"  metrics: {', '.join(metrics_for(study, name))}")
        if own[0].params:
            lines.append(f"  {len(own)} point{'s' * (len(own) > 1)}:")
            lines += [f"    {point}" for point in own[:_SHOWN_POINTS]]
            lines += [f"    and {len(own) - _SHOWN_POINTS} more"] * (len(own) > _SHOWN_POINTS)
        lines += [f"  {line}" for line in inspected[own[0]]]
    lines += [f"  {note.text}" for note in left_out_of_query_sets(study)]
    if study.checks:
        lines += ["", f"Checks: {', '.join(study.checks)}"]
    return "\n".join(lines) + "\n"
