"""One round: fresh servers, and one value from each build for each cell."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import random
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pgweigh import process
from pgweigh.builds import Build
from pgweigh.deadline import Deadline
from pgweigh.engine.observe import gives_times, metrics_in, probes_for
from pgweigh.engine.runner import Runner
from pgweigh.errors import OutOfTime
from pgweigh.model import Round, RoundSpec
from pgweigh.probes.base import Probe
from pgweigh.probes.outside import OutsideLoad
from pgweigh.schedules import StepPlan, rotated, schedule_of
from pgweigh.study import script_texts
from pgweigh.together import together
from pgweigh.workloads import RoundContext, Side, Workload


@dataclass(frozen=True)
class Performance:
    round: Round
    runners: list[Runner]
    """Closed, but they and their probes still hold what they gathered."""
    cut_by: OutOfTime | None
    """If so, the round holds only what was known by then."""


def any_relinkable(builds: Sequence[Build]) -> bool:
    """Whether the baseline and some build that it is compared with can be linked again."""
    return builds[0].can_relink and any(build.can_relink for build in builds[1:] or builds)


def run_round(
    workload: Workload[Any],
    plans: Sequence[StepPlan],
    spec: RoundSpec,
    cpu: int,
    more_probes: Callable[[], list[Probe]] = list,
) -> Performance:
    context = workload.context
    started, clock = time.time(), time.monotonic()
    sides = rotated(context.sides, spec.index + spec.seed)
    round_ = RoundContext(Deadline(parent=context.deadline), spec.purpose)
    runners: list[Runner] = []
    cut_by = None
    with OutsideLoad() as outside:
        try:
            for up in [[side] for side in sides] if plans[0].schedule == "solo" else [sides]:
                with _open_runners(workload, up, spec, round_, more_probes) as opened:
                    runners += opened
                    for plan in plans:
                        _perform(plan, opened, cpu, round_.deadline, outside)
        except OutOfTime as error:
            cut_by = error
    metrics, timed = metrics_in(context, spec.purpose), gives_times(context, spec.purpose)
    seconds = time.monotonic() - clock - outside.suspended
    finished = Round(
        spec,
        tuple(sample for runner in runners for sample in runner.samples(metrics)),
        started=started,
        seconds=seconds,
        overhead_seconds=max(0.0, seconds - outside.timed),
        notes=tuple(dict.fromkeys(note for runner in runners for note in runner.notes())),
        disturbance=outside.disturbance() if timed else None,
        load_average=os.getloadavg()[0],
        host=socket.gethostname(),
        suspended=timed and bool(outside.suspended),
        failed_steps=tuple(line for runner in runners for line in runner.session.failed_steps),
    )
    return Performance(finished, runners, cut_by)


def _layout(side: Side, seed: str) -> int:
    return random.Random(f"{seed} {side.name}").getrandbits(32)


@contextlib.contextmanager
def in_another_layout(workload: Workload[Any], side: Side, seed: str) -> Iterator[Side]:
    """The side as it is, if it cannot be linked again."""
    if not side.build.can_relink:
        yield side
        return
    named = [f"{workload.spec.extensions} {side.settings}", *script_texts(workload.spec)]
    with workload.context.layouts.of(side.build, _layout(side, seed), " ".join(named)) as build:
        yield dataclasses.replace(side, build=build)


@contextlib.contextmanager
def _open_runners(
    workload: Workload[Any],
    sides: Sequence[Side],
    spec: RoundSpec,
    round_: RoundContext,
    more_probes: Callable[[], list[Probe]],
) -> Iterator[list[Runner]]:
    stacks = [contextlib.ExitStack() for _ in sides]

    def open_one(side: Side, stack: contextlib.ExitStack) -> Runner:
        layout = None
        if spec.purpose == "layout":
            seed = f"{spec.seed} {spec.index}"
            layout = _layout(side, seed)
            side = stack.enter_context(in_another_layout(workload, side, seed))
        probes = [*more_probes(), *probes_for(workload.context, side, spec.purpose)]
        for probe in probes:
            stack.callback(probe.close)
            settings = {**probe.settings, **side.settings}
            side = dataclasses.replace(side, build=probe.build or side.build, settings=settings)
        launcher = [word for probe in probes for word in probe.launcher]
        session = workload.open(side, dataclasses.replace(round_, launcher=launcher, layout=layout))
        return Runner(stack.enter_context(session), [session.background, *probes])

    try:
        opening = [functools.partial(open_one, *pair) for pair in zip(sides, stacks, strict=True)]
        yield together(opening, round_.deadline)
    finally:
        together([stack.close for stack in stacks], Deadline())


def _perform(
    plan: StepPlan, runners: Sequence[Runner], cpu: int, deadline: Deadline, outside: OutsideLoad
) -> None:
    for runner in runners:
        if seconds := plan.step.unfinished.get(runner.name):
            runner.give_up(plan, seconds)
    if not (runners := [runner for runner in runners if runner.name not in plan.step.unfinished]):
        return
    for batch in [[runner] for runner in runners] if plan.step.foreign else [runners]:
        together([functools.partial(runner.prepare, plan) for runner in batch], deadline)
    for runner in runners if plan.pinned else ():
        runner.group.pin({cpu})

    def builds_seconds() -> float:
        return sum(r.group.server_cpu_seconds() + r.group.client_cpu_seconds() for r in runners)

    try:
        with outside.timing(cpu if plan.pinned else None, builds_seconds):
            schedule_of(plan)(runners, plan, deadline)
    except OutOfTime:
        for runner in runners:
            runner.cut_short()
        raise
    for runner in runners if plan.pinned else ():
        runner.group.pin(process.ALL_CPUS)
    together([runner.finish for runner in runners], deadline)
