"""The `pgbench` kind: from a rehearsal to the schedule and the length of a round."""

from __future__ import annotations

import dataclasses
import math
from pathlib import Path

from pgweigh.cluster import Psql
from pgweigh.model import Note, Point
from pgweigh.study import Study, workload_at
from pgweigh.study.model import PgbenchWorkload
from pgweigh.workloads.base import Occasion, Rehearsal, Session, Step, Workload
from pgweigh.workloads.pgbench.arguments import check_options
from pgweigh.workloads.pgbench.program import PgbenchProgram
from pgweigh.workloads.pgbench.rehearsal import Trial, try_out
from pgweigh.workloads.pgbench.session import CountedSession, Start, TimedSession
from pgweigh.workloads.pgbench.warmup import NEVER_LEVELLED
from pgweigh.workloads.programs import reset
from pgweigh.workloads.stage import Side, Stage

_ROUND_SECONDS = 2.0
_TURN_SECONDS = 0.01
_LEAST_TRANSACTIONS = 3
"""For each client in a round, however slow they are."""
_TIMES = ("time", "cpu", "tps", "latency")
_TAKES_TURNS = ("timing", "layout", "profile")
"""Other rounds run SQL around each turn, which a frozen backend's locks could block."""
_COUNTED_SECONDS = 1.0
_INSTRUCTIONS_SECONDS = 0.3
"""At full speed; valgrind takes 50 times as long."""
_COUNTED_SIZES = (3, 10, 30, 100, 300, 1000, 3000, 10_000)
"""Few and far apart, so that the machine's noise seldom changes the choice."""


class Pgbench(Workload):
    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        assert isinstance(stage.spec, PgbenchWorkload)
        self._spec = stage.spec
        self._snapshots: dict[str, Path] = {}
        self._trials: dict[str, Trial] = {}

    @classmethod
    def inspect(cls, study: Study, point: Point) -> list[str]:
        spec = workload_at(study, point)
        assert isinstance(spec, PgbenchWorkload)
        check_options(spec)
        return [f"{_label(study, point)}, clients={spec.clients}, protocol={spec.protocol}"]

    def set_up(self) -> None:
        self._program = PgbenchProgram(self.stage, self._spec)
        self._snapshots = self.stage.on_all_sides(self._program.set_up)

    def rehearse(self) -> Rehearsal:
        spec = self._spec
        self._trials = {side.name: self._try_out(side) for side in self.stage.sides}
        # An even number, for ABBA.
        turns = 2 * max(1, round(self._seconds() / _TURN_SECONDS / 2))
        step = Step(
            _label(self.stage.study, self.stage.point),
            repeat=1 if spec.transactions else turns,
            warmup=0,
            singly=True,
            schedule="solo" if self._needs_solo() else "alternate",
            pinned=self._program.clients == 1 and not self._any("parallel"),
        )
        trials = {name: dataclasses.asdict(trial) for name, trial in self._trials.items()}
        return Rehearsal((step,), tuple(self._notes()), facts={"trials": trials})

    def _try_out(self, side: Side) -> Trial:
        with self.stage.copy_of(self._snapshots[side.name], side) as server:
            server.start()
            reset(self.stage, server)
            with Psql(self.stage.client, server) as monitor:
                warm = self._spec.warmup is None and not self._spec.cold
                return try_out(self._program, server, monitor, warm=warm)

    def adopt(self, rehearsal: Rehearsal) -> None:
        self._trials = {name: Trial(**found) for name, found in rehearsal.facts["trials"].items()}

    def _any(self, finding: str) -> bool:
        return any(getattr(trial, finding) for trial in self._trials.values())

    def _needs_solo(self) -> tuple[str, ...]:
        reasons = [f"pgbench uses {what}" for what in dict.fromkeys(self._program.unpausable)]
        if self._program.arguments.has("connect"):
            reasons.append("each transaction starts a backend")
        if self._any("writes"):
            reasons.append("the workload writes")
        elif self._any("waits"):
            reasons.append("the server waits for timers or storage")
        return tuple(reasons)

    def _seconds(self) -> float:
        """For one build in one round."""
        if self._spec.duration:
            return float(self._spec.duration)
        slowest = max(trial.latency for trial in self._trials.values())
        return max(_ROUND_SECONDS / len(self.stage.sides), _LEAST_TRANSACTIONS * slowest)

    def _counted(self, *, instructions: bool) -> int:
        """Transactions for each client in a round that counts; the same on all builds."""
        if self._spec.transactions:
            return int(self._spec.transactions)
        seconds = _INSTRUCTIONS_SECONDS if instructions else _COUNTED_SECONDS
        affordable = seconds * min(t.rate for t in self._trials.values())
        total = max((n for n in _COUNTED_SIZES if n <= affordable), default=_COUNTED_SIZES[0])
        return math.ceil(total / self._program.clients)

    def _warmup_transactions(self, side: Side) -> int:
        """For each client. Where they write, all builds must start from the same data."""
        trials = self._trials.values() if self._any("writes") else [self._trials[side.name]]
        if (seconds := self._spec.warmup) is None:
            total: float = min(trial.warmup_transactions for trial in trials)
        else:
            total = float(seconds) * min(trial.rate for trial in trials)
        return math.ceil(total / self._program.clients)

    def _notes(self) -> list[Note]:
        notes = []
        for metric in self.stage.metrics:
            if metric not in _TIMES:
                each = self._counted(instructions=metric == "instructions")
                text = (
                    f"Read over {each * self._program.clients} transactions on new connections, "
                    "so connecting and filling their caches are included."
                )
                notes.append(Note(text, metric=metric))
        for name, trial in self._trials.items():
            if self._spec.transactions and not trial.levelled:
                notes.append(Note(NEVER_LEVELLED, build=name, level="warning"))
        return notes

    def open(self, side: Side, occasion: Occasion) -> Session:
        latency = self._trials[side.name].latency
        start = Start(self._program, self._snapshots[side.name], latency, self._needs_solo())
        if occasion.purpose not in _TAKES_TURNS:
            each = self._counted(instructions=occasion.purpose == "instructions")
            warmup = 0 if self._spec.warmup == 0 else each
            if occasion.purpose == "instructions":
                warmup = min(warmup, _LEAST_TRANSACTIONS)
            return CountedSession(side, occasion, start, each, warmup)
        if self._spec.transactions:
            each = int(self._spec.transactions)
            return CountedSession(side, occasion, start, each, self._warmup_transactions(side))
        return TimedSession(side, occasion, start, self._seconds())


def _label(study: Study, point: Point) -> str:
    """With variables as written, so that all points of a sweep share it."""
    spec = study.workloads[point.workload]
    assert isinstance(spec, PgbenchWorkload)
    if spec.script:
        return spec.script.name
    if spec.builtin:
        return spec.builtin
    return " ".join(["pgbench", *spec.args]) if spec.args else "tpcb-like"
