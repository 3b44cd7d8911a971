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

from pgweigh import process
from pgweigh.builds import Build, relink
from pgweigh.deadline import Deadline
from pgweigh.engine.observe import gives_times, metrics_in, probes_for
from pgweigh.engine.runner import Runner
from pgweigh.model import Round, RoundSpec
from pgweigh.probes.base import Probe
from pgweigh.probes.outside import OutsideLoad
from pgweigh.schedules import Slot, alternate, duet, in_slices, rotated
from pgweigh.together import together
from pgweigh.workloads import Occasion, Side, Workload


@dataclass(frozen=True)
class Performance:
    round: Round
    runners: list[Runner]
    """Closed, but their probes still hold what they gathered."""


def any_relinkable(builds: Sequence[Build]) -> bool:
    """Whether the baseline and some build that it is compared with can be linked again."""
    return builds[0].can_relink and any(build.can_relink for build in builds[1:] or builds)


def run_round(
    workload: Workload,
    slots: Sequence[Slot],
    spec: RoundSpec,
    cpu: int,
    more_probes: Callable[[], list[Probe]] = list,
) -> Performance:
    stage = workload.stage
    started, clock, outside = time.time(), time.monotonic(), OutsideLoad()
    sides = rotated(stage.sides, spec.index + spec.seed)
    solo = any(slot.schedule == "solo" for slot in slots)
    deadline = Deadline(parent=stage.deadline)
    runners: list[Runner] = []
    for group in [[side] for side in sides] if solo else [sides]:
        occasion = Occasion(deadline, spec.purpose, "solo" if solo else "alternate")
        with _open_runners(workload, group, spec, occasion, more_probes) as opened:
            for slot in slots:
                _perform(slot, opened, cpu, deadline)
            runners += opened
    metrics = metrics_in(stage, spec.purpose)
    notes = [note for runner in runners for note in runner.notes()]
    finished = Round(
        spec,
        tuple(sample for runner in runners for sample in runner.samples(metrics)),
        started=started,
        seconds=time.monotonic() - clock,
        notes=tuple(dict.fromkeys(notes)),
        # Only a time can be disturbed.
        disturbance=outside.disturbance() if gives_times(stage, spec.purpose) else None,
        load_average=os.getloadavg()[0],
        host=socket.gethostname(),
    )
    return Performance(finished, runners)


@contextlib.contextmanager
def _open_runners(
    workload: Workload,
    sides: Sequence[Side],
    spec: RoundSpec,
    occasion: Occasion,
    more_probes: Callable[[], list[Probe]],
) -> Iterator[list[Runner]]:
    stacks = [contextlib.ExitStack() for _ in sides]

    def open_one(side: Side, stack: contextlib.ExitStack) -> Runner:
        if spec.purpose == "layout" and side.build.can_relink:
            seed = random.Random(f"{spec.seed} {spec.index} {side.name}").getrandbits(32)
            build = stack.enter_context(relink(side.build, seed, workload.stage.workspace.path))
            side = dataclasses.replace(side, build=build)
        probes = [*more_probes(), *probes_for(workload.stage, spec.purpose)]
        for probe in probes:
            stack.callback(probe.close)
            side = dataclasses.replace(side, settings={**probe.settings, **side.settings})
        launcher = [word for probe in probes for word in probe.launcher]
        session = workload.open(side, dataclasses.replace(occasion, launcher=launcher))
        opened = stack.enter_context(session)
        return Runner(opened, [opened.background, *probes])

    try:
        opening = [functools.partial(open_one, *pair) for pair in zip(sides, stacks, strict=True)]
        yield together(opening, occasion.deadline)
    finally:
        together([stack.close for stack in stacks], Deadline())


def _perform(slot: Slot, runners: Sequence[Runner], cpu: int, deadline: Deadline) -> None:
    together([functools.partial(runner.prepare, slot) for runner in runners], deadline)
    for runner in runners if slot.pinned else ():
        runner.pin({cpu})
    sides = [functools.partial(runner.take_turn, slot) for runner in runners]
    if slot.schedule == "duet":
        turns = duet(sides, slot.turns, slot.filling, deadline)
    elif slot.sliced:
        pace = [slot.pace.get(runner.session.side.name) or 1.0 for runner in runners]
        turns = in_slices(sides, slot.turns, pace, slot.slice_seconds, deadline)
    else:
        turns = alternate(sides, slot.turns)
    for runner, own_turns in zip(runners, turns, strict=True):
        if slot.pinned:
            runner.pin(process.ALL_CPUS)
        runner.finish(slot, own_turns)
        runner.session.check_alive()
