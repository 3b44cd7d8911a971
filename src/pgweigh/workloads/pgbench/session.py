"""One build under pgbench in one round. One pgbench runs the warm-up and the measured part."""

from __future__ import annotations

import bisect
import time
from dataclasses import dataclass
from pathlib import Path

from pgweigh.errors import RunFailed
from pgweigh.model import Note
from pgweigh.workloads.base import RoundContext, Session, Step, Work
from pgweigh.workloads.context import Side
from pgweigh.workloads.pgbench.program import PgbenchProgram
from pgweigh.workloads.pgbench.running import RunningPgbench
from pgweigh.workloads.pgbench.transaction_log import tally

_MANY_LOST = 0.01
_LOOK_SECONDS = 0.02
_SATURATED = 0.75
"""Of a thread's time. Beyond it, clients whose answer has come wait for pgbench."""
TIMED_PURPOSES = ("timing", "layout", "profile")
_OTHER_NUMBERS = 1
"""A salt: a warm-up with the measured run's random numbers would cache just the rows it reads."""


@dataclass(frozen=True)
class Stretch:
    """A part of a run. If it has a number of transactions, `seconds` is only a guess."""

    seconds: float
    transactions: int | None = None


NOTHING = Stretch(0.0, 0)


@dataclass(frozen=True)
class Course:
    """What one build's pgbench goes through in a round."""

    snapshot: Path
    writes: bool = True
    warmup: Stretch = NOTHING
    measured: Stretch = NOTHING
    exact: bool = False
    """Each client runs just its share of a number of transactions; else the log is watched."""


def bottleneck(busy_cpus: float, threads: int, clients: int) -> list[Note]:
    """`busy_cpus` is how many pgbench itself kept busy."""
    if clients <= threads or busy_cpus < _SATURATED * threads:
        return []
    text = (
        f"pgbench itself is the bottleneck, with {clients} clients on {threads} "
        f"thread{'s' * (threads > 1)}, so a change in the server reads too small. "
        'Raise "threads" in a study.'
    )
    return [Note(text, level="warning")]


class PgbenchSession(Session):
    def __init__(self, program: PgbenchProgram, side: Side, round_: RoundContext, course: Course):
        super().__init__(program.context, side, round_)
        self._program = program
        self._course = course
        self._warmup = course.warmup
        self._pgbench: RunningPgbench | None = None

    def begin(self) -> None:
        self.server = self.copy_of(self._course.snapshot, flush=self._course.writes)
        self.start()

    def prepare(self, step: Step) -> None:
        self.background.attend(self.server)
        # A reset would wait for the clients' locks, and probes cannot tell the stretches apart.
        apart = self.context.spec.reset or self.round.purpose not in TIMED_PURPOSES
        apart = apart or (self._course.exact and not self._course.measured.transactions)
        if apart and self._warmup != NOTHING:
            self.context.reset(self.server)
            with self._launch(self._warmup, salt=_OTHER_NUMBERS):
                self._follow(self._warmup)
            self._warmup = NOTHING

    def run(self, step: Step, executions: int) -> Work:
        started, used = time.monotonic(), self.group.client_cpu_seconds()
        self._pgbench = self.stack.enter_context(self._launch(self._warmup, self._course.measured))
        self._follow(self._warmup, self._course.measured)
        span = started, time.monotonic()
        busy = (self.group.client_cpu_seconds() - used) / self.group.clock.seconds([span])
        if self.round.purpose in TIMED_PURPOSES:
            self.notes += bottleneck(busy, self._program.options.threads, self._program.clients)
        return Work(max(1, self._pgbench.succeeded()), [span])

    def _launch(self, *stretches: Stretch, salt: int = 0) -> RunningPgbench:
        total = sum(stretch.transactions or 0 for stretch in stretches)
        self._exact = self._course.exact and bool(stretches[-1].transactions)
        each = total // self._program.clients if self._exact else None
        self._looks = [(self.group.clock.now(), self.cpu_seconds())]
        self._pgbench = RunningPgbench(self._program, self, each, salt)
        return self._pgbench

    def _follow(self, *stretches: Stretch) -> None:
        """Until pgbench has been through them, noting the server's CPU time on the way."""
        pgbench, clock = self._pgbench, self.group.clock
        assert pgbench
        if self._exact:
            while len(self._looks) < 2 or not pgbench.has_ended():
                self.group.sleep(_LOOK_SECONDS, f'pgbench on build "{self.side.name}"')
                self._looks.append((clock.now(), self.cpu_seconds()))
            return
        pgbench.wait_until_connected()
        wanted = 0
        for stretch in stretches:
            wanted += stretch.transactions or 0
            due = clock.now() + stretch.seconds
            while clock.now() < due if stretch.transactions is None else pgbench.logged() < wanted:
                pgbench.let_run(_LOOK_SECONDS)
                self._looks.append((clock.now(), self.cpu_seconds()))
        pgbench.finish()

    def finish(self, step: Step) -> dict[str, float]:
        assert self._pgbench
        self.server.check_alive()
        transactions = sorted(self._pgbench.transactions(), key=lambda each: each.end)
        warmup, measured, last_look = self._warmup, self._course.measured, self._looks[-1][0]
        # Connecting is no part of the rate.
        began = min((transaction.start for transaction in transactions), default=last_look)
        if warmup.transactions is None:
            began += warmup.seconds
        elif warmup.transactions:
            began = transactions[warmup.transactions - 1].end
        ended = min(began + measured.seconds, last_look)
        if measured.transactions:
            ended = transactions[: (warmup.transactions or 0) + measured.transactions][-1].end
        found = tally(transactions, (began, ended))
        if not (found.transactions and found.seconds > 0):
            raise RunFailed(
                f'no pgbench transaction succeeded on build "{self.side.name}"',
                detail=f"{found.lost} failed or were skipped." if found.lost else None,
                hint="Correct the script." if found.lost else 'Raise "duration".',
            )
        if found.lost:
            many = found.lost > _MANY_LOST * (found.lost + found.transactions)
            text = (
                f"{'Over' if many else 'Up to'} {_MANY_LOST:.0%} of the transactions failed or "
                "were skipped. Rates and latencies are of the others."
            )
            self.notes.append(Note(text, build=self.side.name, level="warning"))
        cpu = self._cpu_at(ended) - self._cpu_at(began)
        return {**found.metrics(), "cpu": max(0.0, cpu) / found.transactions}

    def _cpu_at(self, moment: float) -> float:
        index = min(max(1, bisect.bisect(self._looks, (moment,))), len(self._looks) - 1)
        (before, low), (after, high) = self._looks[index - 1 : index + 1]
        return low + (high - low) * min(1.0, (moment - before) / (after - before))

    def printed(self) -> str:
        return self._pgbench.output() if self._pgbench else ""
