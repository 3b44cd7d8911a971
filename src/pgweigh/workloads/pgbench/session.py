"""One build under pgbench in one round: for a time, or for a number of transactions."""

from __future__ import annotations

import itertools
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path

from pgweigh.errors import RunFailed
from pgweigh.model import Note
from pgweigh.workloads.base import Occasion, Step, Work
from pgweigh.workloads.pgbench.ledger import Tally, tally
from pgweigh.workloads.pgbench.program import PgbenchProgram
from pgweigh.workloads.pgbench.running import RunningPgbench
from pgweigh.workloads.pgbench.warmup import NEVER_LEVELLED, warm_up
from pgweigh.workloads.programs import ProgramSession, reset
from pgweigh.workloads.stage import Side

_MANY_LOST = 0.01
_LOOK_SECONDS = 0.02
_OTHER_NUMBERS = 1
"""A salt: a warm-up with the measured run's random numbers would cache just the rows it reads."""


@dataclass(frozen=True)
class Start:
    """What a session of either sort begins with."""

    program: PgbenchProgram
    snapshot: Path
    latency: float
    """From the rehearsal."""
    needs_solo: tuple[str, ...]
    """Why turns would not be sound."""


class _PgbenchSession(ProgramSession):
    def __init__(self, side: Side, occasion: Occasion, start: Start) -> None:
        super().__init__(start.program.stage, side, occasion, start.snapshot)
        self._start = start
        self._program = start.program
        self._pgbench: RunningPgbench | None = None
        self._notes: list[Note] = []
        self._values: dict[str, float] = {}

    @property
    def _starts_afresh(self) -> bool:
        """A restart ends all connections, and a reset would wait for their locks."""
        return bool(self.stage.spec.cold or self.stage.spec.reset)

    def prepare(self, step: Step) -> None:
        self.background.attend(self.server)
        self._warm_up()
        self.start_afresh()

    @abstractmethod
    def _warm_up(self) -> None: ...

    def _warm_up_for_a_time(self, pgbench: RunningPgbench) -> None:
        pgbench.wait_until_connected()
        if (seconds := self.stage.spec.warmup) is not None:
            pgbench.let_run(float(seconds))
        elif not warm_up(pgbench, self._start.latency):
            self._warn(NEVER_LEVELLED)

    def _warm_up_apart(self) -> None:
        if self.stage.spec.warmup != 0 and not self.stage.spec.cold:
            reset(self.stage, self.server)
            with RunningPgbench(self._program, self.server, salt=_OTHER_NUMBERS) as pgbench:
                self._warm_up_for_a_time(pgbench)
                pgbench.finish()

    def _launch(self, each: int | None = None) -> RunningPgbench:
        self._pgbench = self.stack.enter_context(RunningPgbench(self._program, self.server, each))
        return self._pgbench

    def _metrics(self, found: Tally, cpu: float) -> dict[str, float]:
        if not (found.transactions and found.seconds):
            raise RunFailed(
                f'no pgbench transaction succeeded on build "{self.side.name}"',
                detail=f"{found.lost} failed or were skipped." if found.lost else None,
                hint="Correct the script." if found.lost else 'Raise "duration".',
            )
        if found.lost:
            many = found.lost > _MANY_LOST * (found.lost + found.transactions)
            self._warn(
                f"{'Over' if many else 'Up to'} {_MANY_LOST:.0%} of the transactions failed or "
                "were skipped. Rates and latencies are of the others."
            )
        return {**found.metrics(), "cpu": max(0.0, cpu) / found.transactions}

    def finish(self, step: Step) -> dict[str, float]:
        return self._values

    def _warn(self, text: str) -> None:
        self._notes.append(Note(text, build=self.side.name, level="warning"))

    def notes(self) -> list[Note]:
        return self._notes

    def pids(self) -> list[int]:
        return [*self.server.pids(), *(self._pgbench.threads() if self._pgbench else ())]

    def printed(self) -> str:
        return self._pgbench.output() if self._pgbench else ""


class TimedSession(_PgbenchSession):
    """One pgbench runs through the warm-up and all turns, and is paused between them.

    Its log is buffered, so the last turn, which ends it, reports the work of them all.
    """

    def __init__(self, side: Side, occasion: Occasion, start: Start, seconds: float) -> None:
        super().__init__(side, occasion, start)
        self._seconds = seconds
        self._solo = occasion.schedule == "solo"
        self._began: int | None = None
        self._turns = 0
        self._first_cpu = 0.0
        if start.needs_solo and not self._solo:
            text = f"The builds took turns although {' and '.join(start.needs_solo)}, so "
            self._notes.append(Note(text + "the pauses may hide some costs.", level="warning"))

    def _warm_up(self) -> None:
        if self._starts_afresh or self.stage.spec.warmup == 0:
            self._warm_up_apart()
            return
        pgbench = self._launch()
        self._warm_up_for_a_time(pgbench)
        pgbench.logged()
        if not self._solo:
            pgbench.pause()

    def run(self, step: Step, executions: int) -> Work:
        if self._values:
            return Work(0, 0.0)
        turns = 1 if self._solo else step.repeat or 1
        if not self._turns:
            self._first_cpu = self.cpu_seconds()
            self._began = self._pgbench.now() if self._pgbench else None
        if (pgbench := self._pgbench) is None:
            pgbench = self._launch()
            pgbench.wait_until_connected()
        pgbench.resume()
        pgbench.let_run(self._seconds / turns)
        ended = pgbench.now() if self._solo else pgbench.pause()
        self._turns += 1
        return self._settle(pgbench, ended) if self._turns == turns else Work(0, 0.0)

    def _settle(self, pgbench: RunningPgbench, ended: int) -> Work:
        cpu = self.cpu_seconds() - self._first_cpu
        pgbench.finish()
        began = self._began or _first_start(pgbench, ended)
        found = tally(pgbench.transactions(), (began, ended), pgbench.pauses)
        self._values = self._metrics(found, cpu)
        return Work(max(1, round(found.transactions)), found.seconds)


class CountedSession(_PgbenchSession):
    """One uninterrupted pgbench: `warmup` transactions for each client, and then `each`."""

    def __init__(
        self, side: Side, occasion: Occasion, start: Start, each: int, warmup: int
    ) -> None:
        super().__init__(side, occasion, start)
        self._each = each
        self._warmup = warmup

    def _warm_up(self) -> None:
        if self.occasion.purpose in ("timing", "layout") and not self._starts_afresh:
            return
        # Probes cannot tell the parts of one run apart.
        if self._warmup and not self.stage.spec.cold:
            reset(self.stage, self.server)
            self._program.run_transactions(self.server, self._warmup, salt=_OTHER_NUMBERS)
        self._warmup = 0

    def run(self, step: Step, executions: int) -> Work:
        if self._pgbench:
            return Work(0, 0.0)  # the first turn has run them all
        cpu = self.cpu_seconds()
        pgbench = self._launch(self._warmup + self._each)
        looks = [(pgbench.now(), cpu)]
        ended = False
        while not ended:
            self.server.deadline.sleep(_LOOK_SECONDS, "pgbench")
            ended = pgbench.has_ended()
            looks.append((pgbench.now(), self.cpu_seconds()))
        ends = sorted(transaction.end for transaction in pgbench.transactions())
        unmeasured = self._warmup * self._program.clients
        began = ends[unmeasured - 1] if unmeasured else _first_start(pgbench, ends[0])
        found = tally(pgbench.transactions(), (began, ends[-1]), ())
        first_cpu = _interpolate(looks, began) if unmeasured else looks[0][1]
        self._values = self._metrics(found, looks[-1][1] - first_cpu)
        return Work(len(ends) - found.lost, found.seconds)


def _first_start(pgbench: RunningPgbench, default: int) -> int:
    """Connecting is no part of the rate."""
    return min((transaction.start for transaction in pgbench.transactions()), default=default)


def _interpolate(looks: list[tuple[int, float]], moment: int) -> float:
    for (before, low), (after, high) in itertools.pairwise(looks):
        if moment < after:
            return low + (high - low) * max(0, moment - before) / (after - before)
    return looks[-1][1]
