"""One build in one round: a session under its probes, and the samples that come of it."""

from __future__ import annotations

import contextlib
import functools
import statistics
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pgweigh.cluster import procfs
from pgweigh.cluster.freezer import Freezer
from pgweigh.model import Clock, Note, Sample
from pgweigh.probes.base import Probe, Reading
from pgweigh.schedules import Gate, Slot
from pgweigh.workloads import Session, Work

_CLOCKS: dict[str, Clock] = {"cpu": "cpu", "time": "elapsed", "tps": "elapsed"}


@dataclass(frozen=True)
class Turn:
    work: Work
    readings: list[Reading]


class Runner:
    def __init__(self, session: Session, probes: Sequence[Probe]) -> None:
        self.session = session
        self.probes = probes
        self.watched: dict[str, list[Work]] = defaultdict(list)
        """By row, the work of every turn, even those with which a duet only fills the CPU."""
        self._measured: dict[str, list[tuple[Slot, int, dict[str, float]]]] = defaultdict(list)

    def prepare(self, slot: Slot) -> None:
        self.session.prepare(slot.step)
        for executions in [1] * slot.warmup if slot.step.singly else [slot.warmup]:
            if executions:
                self.session.before_turn(slot.step)
                self.session.run(slot.step, executions)
        for probe in self.probes:
            probe.prepare(self.session, slot.step.label)

    def pin(self, cpus: Collection[int]) -> None:
        procfs.pin(self.session.pids(), cpus)

    def take_turn(self, slot: Slot, executions: int, gate: Gate | None = None) -> Turn:
        self.session.before_turn(slot.step)
        with contextlib.ExitStack() as stack:
            watched = [
                stack.enter_context(probe.watch(self.session, slot.step.label))
                for probe in self.probes
            ]
            run = functools.partial(self.session.run, slot.step, executions)
            work = gate.run(run, self._freezer(slot)) if gate else run()
        self.watched[slot.step.label].append(work)
        return Turn(work, [reading for readings in watched for reading in readings])

    def _freezer(self, slot: Slot) -> Freezer:
        session = self.session
        working = [session.psql.pid, session.backend_pid] if session.psql else []
        return Freezer(
            session.server,
            [pid for pid in working if pid],
            session.background.pids,
            parallel=not slot.pinned,
        )

    def finish(self, slot: Slot, turns: Sequence[Turn]) -> None:
        for probe in self.probes:
            probe.finish(self.session, slot.step.label)
        own_values = self.session.finish(slot.step)
        executions = sum(turn.work.executions for turn in turns)
        values: dict[str, float] = {}
        if executions and not any(turn.work.failed for turn in turns):
            values = _combine(turns, executions)
            seconds = sum(turn.work.seconds for turn in turns)
            values["time"] = values["cpu"] if slot.schedule == "duet" else seconds / executions
            if seconds:
                values["tps"] = executions / seconds
            values |= own_values
        self._measured[slot.step.label].append((slot, executions, values))

    def notes(self) -> list[Note]:
        return [*self.session.notes(), *(note for probe in self.probes for note in probe.notes())]

    def executions(self, label: str) -> int:
        return sum(executions for _, executions, _ in self._measured[label])

    def samples(self, metrics: Sequence[str]) -> list[Sample]:
        """A row's value is the mean of its occurrences, and missing if any of them is."""
        samples = []
        for label, occurrences in self._measured.items():
            schedule = occurrences[0][0].schedule
            for metric in metrics:
                if all(metric in values for _, _, values in occurrences):
                    clock = "elapsed" if metric.startswith("latency") else _CLOCKS.get(metric)
                    samples.append(
                        Sample(
                            build=self.session.side.name,
                            step=label,
                            metric=metric,
                            value=statistics.fmean(values[metric] for _, _, values in occurrences),
                            schedule=schedule,
                            clock="cpu" if metric == "time" and schedule == "duet" else clock,
                            executions=self.executions(label),
                        )
                    )
        return samples


def _combine(turns: Sequence[Turn], executions: int) -> dict[str, float]:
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
