"""The rounds of --profile. They run as the timed ones do, so all builds meet the same noise."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pgweigh.engine.round import Performance, run_round
from pgweigh.model import Profile, Round, RoundSpec
from pgweigh.probes.profile import ProfileProbe, period_for
from pgweigh.schedules import StepPlan
from pgweigh.workloads import Workload

_STEP_SHARE = 0.1
"""Of a round, for a step that was never timed. Guessing low costs only disk and time."""


def run(
    workload: Workload[Any],
    plans: Sequence[StepPlan],
    spec: RoundSpec,
    cpu: int,
    earlier: Sequence[Round],
    record: Callable[[Profile], None],
) -> Performance:
    labels = {plan.step.label for plan in plans}
    periods = {label: period_for(_cpu_seconds(label, plans, earlier)) for label in labels}
    servers = ("primary", "follower") if workload.spec.has_follower else ("",)
    workspace, builds = workload.context.workspace, len(workload.context.sides) * len(servers)
    performance = run_round(
        workload, plans, spec, cpu, lambda: [ProfileProbe(workspace, periods, builds)]
    )
    for runner in () if performance.cut_by else performance.runners:
        (probe,) = (probe for probe in runner.probes if isinstance(probe, ProfileProbe))
        for label, works in runner.watched.items():
            if label and all(work.executions for work in works):
                executions = sum(work.executions for work in works)
                for server in servers:
                    record(
                        probe.profile(
                            spec.point, label, runner.name, spec.index, executions, server
                        )
                    )
    return performance


def _cpu_seconds(label: str, plans: Sequence[StepPlan], earlier: Sequence[Round]) -> float:
    """About what the costliest build spends on a row in a round."""
    rehearsed = sum(
        sum(plan.turns) * max(behaviour.cpu for behaviour in plan.step.behaviour.values())
        for plan in plans
        if plan.step.label == label and plan.step.behaviour
    )
    samples = (sample for round_ in earlier for sample in round_.samples if sample.step == label)
    timed = [sample.value for sample in samples if sample.metric in ("time", "cpu")]
    quickest = min((round_.seconds for round_ in earlier), default=0.0)
    return rehearsed or max(timed, default=_STEP_SHARE * quickest)
