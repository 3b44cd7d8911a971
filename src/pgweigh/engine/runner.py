"""One build in one round: a session under its probes, and the samples that come of it."""

from __future__ import annotations

import contextlib
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import sub
from typing import NamedTuple

from pgweigh.model import Clock, Note, Sample
from pgweigh.probes.base import Probe, Reading
from pgweigh.schedules import StepPlan
from pgweigh.study.metrics import CPU_BY_SERVER
from pgweigh.workloads.base import Session, Work

_CLOCKS: dict[str, Clock] = {"time": "elapsed", "tps": "elapsed", "cpu": "cpu"}
_CLOCKS |= dict.fromkeys(CPU_BY_SERVER, "cpu")
_CHECKPOINT_BYTES = 256 << 20
_CHECKPOINT_RATE = 100 << 20


class _Turn(NamedTuple):
    work: Work
    readings: list[Reading]


class _Occurrence(NamedTuple):
    plan: StepPlan
    executions: int
    values: dict[str, float]


class Runner:
    """A schedule's `Performer`, between `prepare` and `finish`."""

    def __init__(self, session: Session, probes: Sequence[Probe]) -> None:
        self.session = session
        self.name = session.side.name
        self.group = session.group
        self.probes = probes
        self.watched: dict[str, list[Work]] = defaultdict(list)
        """By row, the work of every turn, even those with which a duet only fills the CPU."""
        self.spent: dict[int, float] = defaultdict(float)
        """CPU seconds, by the id of a sliced step."""
        self._measured: dict[str, list[_Occurrence]] = defaultdict(list)
        self._bounds: list[Sample] = []
        self.checkpointed = False
        """A checkpoint kept the disk busy during a sliced step."""
        self._plan: StepPlan | None = None
        self._working_since: float | None = None

    def prepare(self, plan: StepPlan) -> None:
        step = plan.step
        self.session.prepare(step)
        for executions in [1] * plan.warmup if step.singly else [plan.warmup]:
            if executions:
                self.session.before_turn(step)
                self.session.run(step, executions)
        self._watching = self.probes if step.label else []
        for probe in self._watching:
            probe.prepare(self.session, step.label)
        self._plan, self._step = plan, step
        self._before = self._totals() if plan.sliced else ()
        self._turns: list[_Turn] = []
        self._work: Work | None = None

    def begin_turn(self) -> None:
        self.session.before_turn(self._step)
        self._turn = contextlib.ExitStack()
        self._readings = [
            self._turn.enter_context(probe.watch(self.session, self._step.label))
            for probe in self._watching
        ]

    def work(self, executions: int) -> None:
        self._working_since = self.group.clock.now()
        try:
            self._work = self.session.run(self._step, executions)
        except BaseException as error:
            self._turn.__exit__(type(error), error, None)
            raise
        self._working_since = None

    def end_turn(self, *, counted: bool = True) -> None:
        assert self._work
        self._turn.close()
        self.watched[self._step.label].append(self._work)
        if counted:
            self._turns.append(_Turn(self._work, [r for each in self._readings for r in each]))

    def _totals(self) -> tuple[float, float, int]:
        cpu = self.group.server_cpu_seconds() + self.group.client_cpu_seconds()
        return self.group.clock.now(), cpu, self.group.checkpoint_bytes()

    def finish(self) -> None:
        plan, turns, self._plan = self._plan, self._turns, None
        assert plan
        if plan.sliced:
            elapsed, self.spent[id(plan.step)], written = map(sub, self._totals(), self._before)
            self.checkpointed |= written > max(_CHECKPOINT_BYTES, _CHECKPOINT_RATE * elapsed)
        for probe in self._watching:
            probe.finish(self.session, plan.step.label)
        own_values = self.session.finish(plan.step)
        executions = sum(turn.work.executions for turn in turns)
        values: dict[str, float] = {}
        if plan.step.label and all(turn.work.executions for turn in turns):
            values = _combine(turns, executions)
            seconds = self.group.clock.seconds(span for turn in turns for span in turn.work.spans)
            values["time"] = values["cpu"] if plan.schedule == "duet" else seconds / executions
            values |= own_values
        self._measured[plan.step.label].append(_Occurrence(plan, executions, values))

    def give_up(self, plan: StepPlan, seconds: float) -> None:
        """All that is known of this step's time is that it is more than `seconds`."""
        label, schedule = plan.step.label, plan.schedule
        self._bounds.append(Sample(self.name, label, "time", seconds, schedule, "elapsed", 1, True))

    def cut_short(self) -> None:
        """The time ran out. Keep what a step that had no rehearsal had shown by then."""
        if (plan := self._plan) and plan.step.label and not plan.step.behaviour:
            if self._working_since and (seconds := self.group.clock.now() - self._working_since):
                self.give_up(plan, seconds)
            elif self._work and self._work.executions == 1:
                values = {"time": self.group.clock.seconds(self._work.spans)}
                self._measured[plan.step.label].append(_Occurrence(plan, 1, values))

    def notes(self) -> list[Note]:
        return [*self.session.notes, *(note for probe in self.probes for note in probe.notes())]

    def samples(self, metrics: Sequence[str]) -> Iterator[Sample]:
        """A row's value is the mean of its occurrences, and missing if any of them is."""
        bounds = {bound.step: bound for bound in self._bounds}
        yield from (bound for bound in bounds.values() if bound.metric in metrics)
        for label, occurrences in self._measured.items():
            schedule, sliced = occurrences[0].plan.schedule, occurrences[0].plan.sliced
            executions = sum(each.executions for each in occurrences)
            for metric in metrics:
                if label not in bounds and all(metric in each.values for each in occurrences):
                    clock = "elapsed" if metric.startswith("latency") else _CLOCKS.get(metric)
                    clock = "cpu" if metric == "time" and schedule == "duet" else clock
                    value = statistics.fmean(each.values[metric] for each in occurrences)
                    yield Sample(
                        self.name, label, metric, value, schedule, clock, executions, sliced=sliced
                    )


def _combine(turns: Sequence[_Turn], executions: int) -> dict[str, float]:
    by_metric: dict[str, list[Reading]] = defaultdict(list)
    for turn in turns:
        for reading in turn.readings:
            by_metric[reading.metric].append(reading)
    values = {}
    for metric, readings in by_metric.items():
        if readings[0].combine == "last":
            values[metric] = readings[-1].value
        elif readings[0].combine == "peak":
            values[metric] = max(reading.value for reading in readings)
        elif readings[0].combine == "mean":
            values[metric] = statistics.fmean(reading.value for reading in readings)
        elif len(readings) == len(turns):  # a total with a turn missing would read too low
            values[metric] = sum(reading.value for reading in readings) / executions
    return values
