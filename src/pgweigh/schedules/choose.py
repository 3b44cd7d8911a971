"""From how the steps behaved alone, choose each one's schedule."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from pgweigh.errors import BadInput
from pgweigh.model import Note, ScheduleName
from pgweigh.schedules.plan import StepPlan
from pgweigh.workloads import Step

_WAIT_SHARE = 0.05
"""CPU time stands for elapsed time only if every build waits less than this."""
_FORCED_WAIT_SHARE = 0.2
_SUSTAINED_IO_BYTES = 256 << 20
_READING_BYTES = 8 << 20


@dataclass(frozen=True)
class Conditions:
    """Reasons are clauses, for the report."""

    builds: int
    requested: ScheduleName | None = None
    """None for `auto`."""
    in_one_backend: bool = True
    solo: str | None = None
    """Why only one server may be up at a time."""
    apart: Mapping[str, str] = field(default_factory=dict)
    """By row, why the builds' executions may not overlap."""
    earlier: Mapping[str, ScheduleName] = field(default_factory=dict)
    """By row, what an interrupted run chose."""


def choose_plans(
    steps: Sequence[Step], conditions: Conditions
) -> tuple[list[StepPlan], list[Note]]:
    rows: dict[str, list[Step]] = defaultdict(list)
    for step in steps:
        rows[step.label].append(step)
    reasons = filter(None, [conditions.solo, *map(_reason_for_solo, rows.values())])
    solo = next(reasons, None)
    if conditions.requested == "solo":
        return [StepPlan(step, "solo") for step in steps], []
    if (solo and not conditions.requested) or "solo" in conditions.earlier.values():
        why = solo or "they did so before the run was resumed"
        notes = [Note(f"The builds ran one at a time, which is noisier, since {why}.")]
        return [StepPlan(step, "solo") for step in steps], notes * (conditions.builds > 1)
    chosen = {label: _schedule(occurrences, conditions) for label, occurrences in rows.items()}
    plans = [_plan(step, chosen[step.label], conditions) for step in steps]
    notes = [
        Note(f"The builds took whole turns, which is noisier, since {why}.", step=label)
        for label, why in conditions.apart.items()
        if label and chosen[label] != "duet"
    ]
    if solo:
        text = f"The builds were paired although {solo}, which may hide some costs."
        notes.append(Note(text, level="warning"))
    return plans, notes * (conditions.builds > 1)


def _reason_for_solo(occurrences: Sequence[Step]) -> str | None:
    disk_bytes = max((b.disk_bytes for s in occurrences for b in s.behaviour.values()), default=0)
    if disk_bytes > _SUSTAINED_IO_BYTES and _waiting_share(occurrences) > _FORCED_WAIT_SHARE:
        return "the disk would go on with one build's work in the others' time"
    return occurrences[0].solo


def _schedule(occurrences: Sequence[Step], conditions: Conditions) -> ScheduleName:
    label, waiting = occurrences[0].label, _waiting_share(occurrences)
    if conditions.requested == "duet" and waiting > _FORCED_WAIT_SHARE:
        raise BadInput(
            f'"{label}" waits, so a duet cannot judge it',
            detail=f"It spends {waiting:.0%} of its time waiting, and a duet counts only CPU time.",
            hint="Use --schedule auto or alternate, which measure elapsed time.",
        )
    if conditions.requested:
        return conditions.requested
    if label in conditions.apart or not conditions.in_one_backend or conditions.builds == 1:
        return "alternate"
    elapsed = waiting > _WAIT_SHARE or any(
        step.unfinished or _is_parallel(step) or _reads_storage(step) for step in occurrences
    )
    return conditions.earlier.get(label, "alternate" if elapsed else "duet")


def _plan(step: Step, schedule: ScheduleName, conditions: Conditions) -> StepPlan:
    if schedule == "duet":
        return StepPlan(step, schedule, pinned=True)
    plan = StepPlan(step, schedule, not _is_parallel(step) if step.pinned is None else step.pinned)
    if conditions.builds - len(step.unfinished) < 2 or step.label in conditions.apart:
        return plan
    # One worker could be paused in its sleep while another computes.
    sleepy = conditions.in_one_backend and _is_parallel(step)
    if (
        not step.pausable
        or _reads_storage(step)
        or (sleepy and _waiting_share([step]) > _WAIT_SHARE)
    ):
        return plan
    costs = [behaviour.cpu for behaviour in step.behaviour.values()]
    return replace(plan, sliced=not costs or max(costs) > 2 * plan.slice_seconds)


def _waiting_share(occurrences: Sequence[Step]) -> float:
    """On the build that waits most, of the time that it would take on an idle machine."""
    waiting: dict[str, float] = defaultdict(float)
    seconds: dict[str, float] = defaultdict(float)
    for step in occurrences:
        for build, behaviour in step.behaviour.items():
            waiting[build] += behaviour.waiting
            seconds[build] += behaviour.seconds - behaviour.queued
    return max((waiting[b] / seconds[b] for b in seconds if seconds[b] > 0), default=0.0)


def _is_parallel(step: Step) -> bool:
    return any(behaviour.parallel for behaviour in step.behaviour.values())


def _reads_storage(step: Step) -> bool:
    """I/O workers and io_uring hide that wait from the backend, and reads go on in a pause."""
    return any(behaviour.read_bytes > _READING_BYTES for behaviour in step.behaviour.values())
