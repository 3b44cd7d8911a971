"""One build recovering one copy of a crashed cluster."""

from __future__ import annotations

import time

from pgweigh import process
from pgweigh.cluster.clock import Span
from pgweigh.errors import OutOfTime, PgweighError, RunFailed
from pgweigh.model import Note
from pgweigh.workloads.base import RoundContext, Session, Step, Work
from pgweigh.workloads.context import PointContext, Side
from pgweigh.workloads.control_file import parse_lsn
from pgweigh.workloads.recovery.compatibility import cannot_read
from pgweigh.workloads.recovery.crash import Crash
from pgweigh.workloads.recovery.gate import LogGate

_BEFORE_REDO = "database system was not properly shut down"
_REDO_DONE = "redo done at"
_CHECKPOINT_STARTS = "checkpoint starting"
_TICK = 0.001


class RecoverySession(Session):
    """Between the steps the server waits to log a line, so each step holds only its own work."""

    def __init__(self, context: PointContext, side: Side, round_: RoundContext, crash: Crash):
        super().__init__(context, side, round_)
        self._crash = crash
        self._redo_span = (0.0, 0.0)

    def begin(self) -> None:
        self.server = self.copy_of(self._crash.datadir)
        holds = (_BEFORE_REDO, _REDO_DONE, _CHECKPOINT_STARTS)
        self._gate = self.stack.enter_context(LogGate(self.server, holds))
        self._wait("the start")

    def _wait(self, activity: str) -> None:
        try:
            self._gate.wait(activity)
        except OutOfTime:
            raise
        except RunFailed as error:
            raise self._blame_foreign_wal(error) from None

    def _blame_foreign_wal(self, error: RunFailed) -> PgweighError:
        if self._crash.writer == self.side.name:
            return error
        return cannot_read(self.side.name, self._crash.writer, f"{error.message}:\n{error.detail}")

    def run(self, step: Step, executions: int) -> Work:
        if self.round.purpose == "counts":
            self._come_up()  # only the study's own queries are to be read
            return Work(1)
        return Work(1, [self._redo() if step.label == "redo" else self._checkpoint()])

    def _redo(self) -> Span:
        released = self._gate.release()
        self._wait("redo")
        first, last = self._gate.line("redo starts at"), self._gate.line(_REDO_DONE)
        start, end = (parse_lsn(line.rest.split()[0]) for line in (first, last))
        if start > self._crash.start or end < self._crash.end:
            raise self._blame_foreign_wal(
                RunFailed(
                    f'build "{self.side.name}" replayed only part of the WAL',
                    detail=process.tail_of_file(self.server.log, 6),
                )
            )
        # A line's time is taken before its writer waits at the gate.
        self._redo_span = (max(first.time, released), last.time)
        return self._redo_span

    def _checkpoint(self) -> Span:
        self._released = self._gate.release()
        self._wait("the checkpoint")
        self._came_to_rest = time.monotonic()
        return self._released, self._came_to_rest

    def _come_up(self) -> None:
        self._gate.open()
        self.server.wait_until_ready()

    def finish(self, step: Step) -> dict[str, float]:
        crash = self._crash
        if step.label == "redo":
            replayed = {"wal_bytes": crash.wal_bytes, "wal_records": sum(crash.records.values())}
            return {"time": self._seconds(self._redo_span), **replayed}
        self._come_up()
        if crash.verification:
            crash.verification.check(self, self.monitor, "before the crash", "after recovery")
        if self.round.purpose == "counts":
            return {}
        first, last = self._gate.line(_CHECKPOINT_STARTS), self._gate.line("checkpoint complete")
        if last.time > self._came_to_rest + _TICK:
            text = "The checkpoint paused on its way, so part of it was not observed."
            self.notes.append(Note(text, step.label, build=self.side.name, level="voids"))
        return {"time": self._seconds((max(first.time, self._released), last.time))}

    def _seconds(self, span: Span) -> float:
        return max(self.group.clock.seconds([span]), _TICK)
