"""How one step is run in a round, and what a schedule may ask of a build."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

from pgweigh.cluster import Group
from pgweigh.deadline import Deadline
from pgweigh.model import ScheduleName
from pgweigh.workloads import Step

_TURN_SECONDS = {"duet": 0.05, "alternate": 0.02, "solo": 0.5}
_SLICE_SECONDS = 0.01
_PARALLEL_SLICE_SECONDS = 0.03
"""Workers take a millisecond to spread over the CPUs again."""
_TIMED_FOR_ONE_WARM_UP = 4
_MOST_SINGLY = 20
"""The untimed work between such executions is not in the budget."""


@dataclass(frozen=True)
class StepPlan:
    step: Step
    schedule: ScheduleName
    pinned: bool = False
    sliced: bool = False
    """Under `alternate`, the builds take turns within an execution."""
    turns: tuple[int, ...] = (1,)
    """The executions in each turn, the same for all builds."""
    warmup: int = 0
    filling: Literal["none", "uncounted", "counted"] = "none"
    """What the quicker side of a duet does once it has had its turns."""
    pace: Mapping[str, float] = field(default_factory=dict)
    """By build, its CPU time in earlier rounds.

    Elapsed time would feed on itself: whoever reaches a flush first pays for the others' writes
    too, would get more slices for that, and so be first again.
    """

    @property
    def slice_seconds(self) -> float:
        return _SLICE_SECONDS if self.pinned else _PARALLEL_SLICE_SECONDS

    @property
    def at_once(self) -> bool:
        """The builds' executions overlap, and share the CPU's caches."""
        return self.schedule == "duet" or self.sliced


class Performer(Protocol):
    """One build in a round. A turn is these three calls, of which `work` alone is timed."""

    name: str
    group: Group

    def begin_turn(self) -> None: ...

    def work(self, executions: int) -> None: ...

    def end_turn(self, *, counted: bool = True) -> None: ...


Schedule = Callable[[Sequence[Performer], StepPlan, Deadline], None]


def sized(plan: StepPlan, seconds: float) -> StepPlan:
    """With as many executions as all builds together get through in about `seconds`."""
    step = plan.step
    slowest = max(1e-5, max((b.seconds for b in step.behaviour.values()), default=math.inf))
    executions = step.repeat or 1
    if step.repeatable and not step.repeat:
        executions = max(1, round(seconds / (slowest * len(step.behaviour))))
        executions = min(executions, _MOST_SINGLY) if step.singly else executions
    most = 1 if step.singly else int(_TURN_SECONDS[plan.schedule] / slowest)
    size = max(1, min(executions, most))
    whole, rest = divmod(executions, size)
    turns = [size] * whole
    if step.repeat and rest:
        turns.append(rest)
    elif not step.repeat and plan.schedule == "alternate" and whole > 1 and whole % 2:
        turns.append(size)  # ABBA needs an even number
    warmup = max(1, min(size, executions // _TIMED_FOR_ONE_WARM_UP)) * step.repeatable
    warmup = warmup if step.warmup is None else step.warmup
    plan = replace(plan, turns=tuple(turns), warmup=warmup)
    if step.repeatable:
        return replace(plan, filling="counted" if warmup and not step.repeat else "uncounted")
    return plan
