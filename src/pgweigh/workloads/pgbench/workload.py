"""The `pgbench` kind: from a rehearsal to the lengths of a round's warm-up and measured part."""

from __future__ import annotations

import math
import os
import re
from pathlib import Path

from pgweigh import hardware
from pgweigh.model import Note, Point
from pgweigh.probes.behaviour import Behaviour
from pgweigh.study import BaseWorkload, PgbenchOptions, Study, fields
from pgweigh.study.model import WorkloadWithStandby
from pgweigh.workloads import readiness
from pgweigh.workloads.base import Rehearsal, RoundContext, Step, Workload, inspect_setup
from pgweigh.workloads.context import Side
from pgweigh.workloads.pgbench.arguments import check_options
from pgweigh.workloads.pgbench.program import PgbenchProgram
from pgweigh.workloads.pgbench.rehearsal import LONGEST_WARM_UP, Trial, try_out
from pgweigh.workloads.pgbench.session import TIMED_PURPOSES, Course, PgbenchSession, Stretch

_ROUND_SECONDS = 2.0
_WRITING_ROUND_SECONDS = 4.0
_LEAST_TRANSACTIONS = 3
"""For each client in a round, however slow they are."""
_SLOW_RATE = 500
"""Below this for each thread, the log lags too far behind to count transactions by."""
_TIMES = ("time", "cpu", "tps", "latency")
_COUNTED_SECONDS = 1.0
_INSTRUCTIONS_SECONDS = 0.3
"""At full speed; valgrind takes 50 times as long."""
_COUNTED_SIZES = (3, 10, 30, 100, 300, 1000, 3000, 10_000)
"""Few and far apart, so that the machine's noise seldom changes the choice."""


class PgbenchSpec(WorkloadWithStandby, PgbenchOptions):
    gives = ("tps", "latency", *BaseWorkload.gives)
    default_metrics = ("tps", "latency")
    prints = True

    warmup: fields.Seconds | None = None

    def other_files(self, directory: Path) -> list[Path]:
        names = (re.sub(r"^(--file=|-f)|@\d+$", "", word) for word in self.args)
        return list(filter(os.path.isfile, (directory / name for name in names)))

    def label(self) -> str:
        names = [
            f"{part.script.name if part.script else part.builtin}"
            + f"@{part.weight}" * bool(self.mix)
            for part in self.parts
        ]
        return " ".join(names or (["pgbench", *self.args] if self.args else ["tpcb-like"]))


class Pgbench(Workload[PgbenchSpec]):
    Spec = PgbenchSpec

    @classmethod
    def inspect(cls, spec: PgbenchSpec, study: Study, point: Point) -> list[str]:
        check_options(spec)
        inspect_setup(spec, point)
        return [f"{spec.label()}, clients={spec.clients}, protocol={spec.protocol}"]

    def set_up(self) -> None:
        self._program = PgbenchProgram(self.context, self.spec)
        self._snapshots = self.context.on_all_sides(self._program.set_up)

    def rehearse(self) -> Rehearsal:
        self._warnings: list[str] = []
        self._trials = {side.name: self._try_out(side) for side in self.context.sides}
        self._writes = any(trial.writes for trial in self._trials.values())
        reasons = [f"pgbench uses {what}" for what in dict.fromkeys(self._program.unpausable)]
        if any(trial.waits for trial in self._trials.values()):
            reasons.append("the server waits for timers or reads from storage")
        seconds = {name: sum(s.seconds for s in self._stretches(name)) for name in self._trials}
        parallel = self.spec.standby or any(trial.parallel for trial in self._trials.values())
        pinned = self._program.clients == 1 and not parallel
        busy = 1 if pinned else min(self._program.clients + 1, hardware.usable_cpus())
        step = Step(
            self.written.label(),
            behaviour={name: Behaviour(s, s * busy, executions=0) for name, s in seconds.items()},
            pinned=pinned,
            solo=" and ".join(reasons) or None,
        )
        return Rehearsal((step,), tuple(self._notes()))

    def _try_out(self, side: Side) -> Trial:
        alone, course = RoundContext(self.context.deadline), Course(self._snapshots[side.name])
        with PgbenchSession(self._program, side, alone, course) as session:
            self.context.reset(session.server)
            session.background.attend_rehearsal(session.server)
            tables = readiness.tables_read(self._program.script_text)
            self._warnings += readiness.unanalyzed(session.monitor(), tables)
            warm = self.spec.warmup is None and not self.spec.cold
            return try_out(self._program, session, warm=warm)

    def _stretches(self, build: str) -> tuple[Stretch, Stretch]:
        """The warm-up and the measured part. Where they write, all builds get the same data."""
        spec, trials, clients = self.spec, self._trials.values(), self._program.clients
        latency, slowest = max(t.latency for t in trials), min(t.rate for t in trials)

        def counted(transactions: float) -> Stretch:
            total = math.ceil(transactions / clients) * clients
            return Stretch(total / (self._trials[build].rate or math.inf), total)

        warmup = Stretch(max(2 * latency, *(trial.warmup_seconds for trial in trials)))
        if spec.warmup is not None or spec.cold:
            warmup = Stretch(0.0 if spec.cold else float(spec.warmup or 0))
        if spec.transactions or self._writes or not warmup.seconds:
            needed = min(max(t.warmup_transactions for t in trials), LONGEST_WARM_UP * slowest)
            warmup = counted(max(needed, warmup.seconds * slowest))
        if spec.transactions:
            return warmup, counted(spec.transactions * clients)
        if spec.duration:
            return warmup, Stretch(spec.duration)
        seconds = (_WRITING_ROUND_SECONDS if self._writes else _ROUND_SECONDS) / max(2, len(trials))
        seconds = max(seconds, _LEAST_TRANSACTIONS * latency)
        return warmup, counted(seconds * slowest) if self._writes and slowest else Stretch(seconds)

    def _counted(self, *, instructions: bool) -> int:
        """The transactions in a round that counts; the same on all builds."""
        clients = self._program.clients
        if self.spec.transactions:
            return self.spec.transactions * clients
        seconds = _INSTRUCTIONS_SECONDS if instructions else _COUNTED_SECONDS
        affordable = seconds * min(t.rate for t in self._trials.values())
        total = max((n for n in _COUNTED_SIZES if n <= affordable), default=_COUNTED_SIZES[0])
        return math.ceil(total / clients) * clients

    def _notes(self) -> list[Note]:
        notes = [
            Note(
                f"Read over {self._counted(instructions=metric == 'instructions')} transactions on "
                "new connections, so connecting and filling their caches are included.",
                metric=metric,
            )
            for metric in self.context.metrics
            if metric not in _TIMES
        ]
        notes += [Note(text, level="warning") for text in dict.fromkeys(self._warnings)]
        text = 'The rate had not levelled off when the warm-up ended; set a longer "warmup".'
        return notes + [
            Note(text, build=name, level="warning")
            for name, trial in self._trials.items()
            if trial.warmup_seconds >= LONGEST_WARM_UP
        ]

    def open(self, side: Side, round_: RoundContext) -> PgbenchSession:
        slow = min(t.rate for t in self._trials.values()) < _SLOW_RATE * self.spec.threads
        exact = bool(self.spec.transactions) or (slow and self._writes)
        stretches = self._stretches(side.name)
        if round_.purpose not in TIMED_PURPOSES:
            warmup = total = self._counted(instructions=round_.purpose == "instructions")
            if self.spec.warmup == 0 or self.spec.cold:
                warmup = 0
            elif round_.purpose == "instructions":
                warmup = min(total, _LEAST_TRANSACTIONS * self._program.clients)
            stretches, exact = (Stretch(0.0, warmup), Stretch(0.0, total)), True
        course = Course(self._snapshots[side.name], self._writes, *stretches, exact)
        return PgbenchSession(self._program, side, round_, course)
