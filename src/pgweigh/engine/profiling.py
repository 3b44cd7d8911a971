"""The rounds of --profile. They run as the timed ones do, so all builds meet the same noise."""

from __future__ import annotations

from collections.abc import Sequence

from pgweigh import process
from pgweigh.engine.rounds import run_round
from pgweigh.model import Profile, Round, RoundSpec
from pgweigh.probes.profile import ProfileProbe, period_for
from pgweigh.schedules import Slot
from pgweigh.study import PgbenchWorkload
from pgweigh.workloads import Stage, Workload

_ROUNDS = 3
_LONG_SECONDS = 120.0
"""Two rounds that take this long together must do."""
_STEP_SHARE = 0.15
"""Of a round, for a step that was never timed. Guessing low costs only disk and time."""


def wants_more(done: Sequence[Round], seconds_left: float) -> bool:
    if not done:
        return True
    enough = 2 if sum(round_.seconds for round_ in done) > _LONG_SECONDS else _ROUNDS
    return len(done) < enough and done[-1].seconds < seconds_left


def profile_round(
    workload: Workload, slots: Sequence[Slot], spec: RoundSpec, cpu: int, earlier: Sequence[Round]
) -> tuple[Round, list[Profile]]:
    stage = workload.stage
    labels = {slot.step.label for slot in slots}
    periods = {label: period_for(_cpu_seconds(stage, label, slots, earlier)) for label in labels}
    performance = run_round(
        workload, slots, spec, cpu, lambda: [ProfileProbe(stage.workspace, periods)]
    )
    profiles = [
        probe.profile(
            spec.point,
            label,
            runner.session.side.name,
            spec.index,
            sum(work.executions for work in works),
        )
        for runner in performance.runners
        for probe in runner.probes
        if isinstance(probe, ProfileProbe)
        for label, works in runner.watched.items()
        if not any(work.failed for work in works)
    ]
    return performance.round, profiles


def _cpu_seconds(
    stage: Stage, label: str, slots: Sequence[Slot], earlier: Sequence[Round]
) -> float:
    """About what the costliest build spends on a row in a round."""
    rehearsed = sum(
        sum(slot.turns) * max(behaviour.cpu for behaviour in slot.step.behaviour.values())
        for slot in slots
        if slot.step.label == label and slot.step.behaviour
    )
    if rehearsed:
        return rehearsed
    timed = [
        sample.executions / sample.value
        if sample.metric == "tps"
        else sample.executions * sample.value
        for round_ in earlier
        for sample in round_.samples
        if sample.step == label and sample.metric in ("time", "cpu", "tps") and sample.value
    ]
    quickest = min((round_.seconds for round_ in earlier), default=0.0)
    seconds = max(timed, default=_STEP_SHARE * quickest / len(stage.sides))
    clients = int(stage.spec.clients) if isinstance(stage.spec, PgbenchWorkload) else 1
    return seconds * min(clients, len(process.ALL_CPUS))
