"""From how the steps behaved alone, choose each one's schedule and number of executions."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pgweigh.errors import BadInput
from pgweigh.model import Round, ScheduleName
from pgweigh.schedules.duet import Filling
from pgweigh.workloads import Step

_ROUND_SECONDS = 2.0
_LEAST_STEP_SECONDS = 0.25
_TURN_SECONDS = {"duet": 0.05, "alternate": 0.02, "solo": 0.5}
_SLICE_SECONDS = 0.01
_PARALLEL_SLICE_SECONDS = 0.03
"""Workers take a millisecond to spread over the CPUs again."""
_WAIT_SHARE = 0.05
"""CPU time stands for elapsed time only if every build waits less than this."""
_FORCED_WAIT_SHARE = 0.2
_SUSTAINED_IO_BYTES = 256 << 20


@dataclass(frozen=True)
class Slot:
    """How one step is run in each round."""

    step: Step
    schedule: ScheduleName
    turns: tuple[int, ...]
    """The executions in each turn, the same for all builds."""
    warmup: int
    pinned: bool
    filling: Filling
    sliced: bool = False
    """Under `alternate`, the builds take turns within an execution."""
    pace: Mapping[str, float] = field(default_factory=dict)
    """By build, how long it has taken so far."""

    @property
    def slice_seconds(self) -> float:
        return _SLICE_SECONDS if self.pinned else _PARALLEL_SLICE_SECONDS

    @property
    def at_once(self) -> bool:
        """The builds' executions overlap, and share the CPU's caches."""
        return self.schedule == "duet" or self.sliced


def choose_slots(
    steps: Sequence[Step],
    builds: int,
    requested: ScheduleName | None,
    *,
    needs_solo: bool = False,
    apart: Collection[str] = (),
) -> tuple[Slot, ...]:
    """`requested` is None for `auto`. `apart` names rows that misled when run at once."""
    rows: dict[str, list[Step]] = defaultdict(list)
    for step in steps:
        rows[step.label].append(step)
    chosen: dict[str, ScheduleName] = {}
    for label, occurrences in rows.items():
        if requested == "duet":
            _refuse_duet(occurrences)
        chosen[label] = requested or _choose(occurrences, builds > 1 and label not in apart)
    if not requested and (needs_solo or "solo" in chosen.values()):
        chosen = dict.fromkeys(chosen, "solo")  # one server at a time holds for a whole round
    budget = max(_ROUND_SECONDS / len(steps), _LEAST_STEP_SECONDS)
    slots = (_slot(step, chosen[step.label], budget, builds) for step in steps)
    return tuple(
        replace(slot, sliced=builds > 1 and slot.step.label not in apart and _gains_by_slices(slot))
        for slot in slots
    )


def paced(slots: Sequence[Slot], earlier: Sequence[Round]) -> list[Slot]:
    """With each build's times in earlier rounds, or else roughly those of the rehearsal."""
    if not any(slot.sliced for slot in slots):
        return list(slots)
    seconds: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for sample in (sample for round_ in earlier for sample in round_.samples):
        if sample.metric == "time":
            seconds[sample.step][sample.build] += sample.value

    def rehearsed(step: Step) -> dict[str, float]:
        times = {build: behaviour.seconds for build, behaviour in step.behaviour.items()}
        return {build: round(own / min(times.values())) for build, own in times.items()}

    return [replace(slot, pace=seconds[slot.step.label] or rehearsed(slot.step)) for slot in slots]


def _gains_by_slices(slot: Slot) -> bool:
    step = slot.step
    if slot.schedule != "alternate" or not step.pausable or not step.behaviour:
        return False
    # One worker could be paused in its sleep while another computes.
    if _is_parallel(step) and _waiting_share([step]) > _WAIT_SHARE:
        return False
    return max(behaviour.cpu for behaviour in step.behaviour.values()) > 2 * slot.slice_seconds


def _waiting_share(occurrences: Sequence[Step]) -> float:
    """On the build that waits most."""
    waiting: dict[str, float] = defaultdict(float)
    seconds: dict[str, float] = defaultdict(float)
    for step in occurrences:
        for build, behaviour in step.behaviour.items():
            waiting[build] += behaviour.waiting
            seconds[build] += behaviour.seconds
    return max((waiting[build] / seconds[build] for build in seconds), default=0.0)


def _is_parallel(step: Step) -> bool:
    return any(behaviour.parallel for behaviour in step.behaviour.values())


def _choose(occurrences: Sequence[Step], duet_allowed: bool) -> ScheduleName:
    if wanted := occurrences[0].schedule:
        return wanted
    waiting = _waiting_share(occurrences)
    disk_bytes = max((b.disk_bytes for s in occurrences for b in s.behaviour.values()), default=0)
    if waiting > _FORCED_WAIT_SHARE and disk_bytes > _SUSTAINED_IO_BYTES:
        return "solo"
    if waiting > _WAIT_SHARE or any(map(_is_parallel, occurrences)) or not duet_allowed:
        return "alternate"
    return "duet"


def _refuse_duet(occurrences: Sequence[Step]) -> None:
    label = occurrences[0].label
    hint = "Use --schedule auto or alternate, which measure elapsed time."
    if occurrences[0].schedule:
        raise BadInput(f'"{label}" cannot run as a duet: only psql scripts can', hint=hint)
    if (share := _waiting_share(occurrences)) > _FORCED_WAIT_SHARE:
        raise BadInput(
            f'"{label}" waits, so a duet cannot judge it',
            detail=f"It spends {share:.0%} of its time waiting, and a duet counts only CPU time.",
            hint=hint,
        )


def _slot(step: Step, schedule: ScheduleName, budget: float, builds: int) -> Slot:
    slowest = max((b.seconds - b.queued for b in step.behaviour.values()), default=math.inf)
    slowest = max(slowest, 1e-5)
    executions = step.repeat or 1
    if step.repeatable and not step.repeat:
        executions = max(1, round(budget / (slowest * builds)))
        if step.singly:
            executions = min(executions, 20)  # the untimed work between them is not in the budget
    size = 1 if step.singly else max(1, min(executions, int(_TURN_SECONDS[schedule] / slowest)))
    whole, rest = divmod(executions, size)
    turns = [size] * whole
    if step.repeat and rest:
        turns.append(rest)
    elif not step.repeat and schedule == "alternate" and whole > 1 and whole % 2:
        turns.append(size)  # ABBA needs an even number
    warmup = step.warmup
    if warmup is None:
        warmup = size if step.repeatable and (executions > 1 or step.after_restart) else 0
    pinned = step.pinned if step.pinned is not None else not _is_parallel(step)
    filling: Filling = "none"
    if step.repeatable:
        filling = "counted" if warmup and not step.repeat else "uncounted"
    return Slot(
        step,
        schedule,
        tuple(turns),
        warmup,
        pinned=schedule == "duet" or (schedule == "alternate" and pinned),
        filling=filling,
    )
