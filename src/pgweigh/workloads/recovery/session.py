"""One build recovering one copy of a crashed cluster."""

from __future__ import annotations

import time
from collections.abc import Callable

from pgweigh import process
from pgweigh.cluster import StatementFailed
from pgweigh.errors import OutOfTime, PgweighError, RunFailed
from pgweigh.model import Note
from pgweigh.study import RecoveryWorkload
from pgweigh.workloads.base import Occasion, Session, Step, Work
from pgweigh.workloads.control_file import parse_lsn
from pgweigh.workloads.long_steps import settle
from pgweigh.workloads.recovery.compatibility import cannot_read
from pgweigh.workloads.recovery.crash import Answer, Crash, ask
from pgweigh.workloads.recovery.gate import LogGate
from pgweigh.workloads.stage import Side, Stage

WRONG_DATA = "The verify query gave "
"""How the note of a failed verification begins."""

_BEFORE_REDO = "database system was not properly shut down"
_REDO_DONE = "redo done at"
_CHECKPOINT_STARTS = "checkpoint starting"
_TICK = 0.001


class RecoverySession(Session):
    """Between the steps the server waits to log a line, so each step holds only its own work."""

    def __init__(
        self,
        stage: Stage,
        side: Side,
        occasion: Occasion,
        crash: Crash,
        report_seconds: Callable[[float], None],
    ) -> None:
        super().__init__(stage, side, occasion)
        self._crash = crash
        self._report_seconds = report_seconds
        assert isinstance(stage.spec, RecoveryWorkload)
        self._query = stage.spec.verify
        if stage.spec.wal_from == crash.writer:
            text = f"All builds replayed the same {crash.describe()}, written by {crash.writer}."
            self._notes = [Note(text, step="redo")]
        else:
            text = f"{side.name} replayed {crash.describe()}."
            self._notes = [Note(text, step="redo", build=side.name)]

    def begin(self) -> None:
        occasion = self.occasion
        self.server = self.stack.enter_context(
            self.stage.copy_of(self._crash.datadir, self.side, occasion.deadline, occasion.launcher)
        )
        settle(self.server.datadir, cold=self.stage.spec.cold)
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
        if self.occasion.purpose == "counts":
            self._come_up()  # only the study's own queries are to be read
            return Work(1, 0.0)
        return Work(1, self._redo() if step.label == "redo" else self._checkpoint())

    def _redo(self) -> float:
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
        self._redo_seconds = max(last.time - max(first.time, released), _TICK)
        return self._redo_seconds

    def _checkpoint(self) -> float:
        self._released = self._gate.release()
        self._wait("the checkpoint")
        self._came_to_rest = time.time()
        return self._came_to_rest - self._released

    def _come_up(self) -> None:
        self._gate.open()
        self.server.wait_until_ready()

    def finish(self, step: Step) -> dict[str, float]:
        crash = self._crash
        if step.label == "redo":
            return {"wal_bytes": crash.wal_bytes, "wal_records": sum(crash.records.values())}
        self._come_up()
        self._verify()
        if self.occasion.purpose == "counts":
            return {}
        first, last = self._gate.line(_CHECKPOINT_STARTS), self._gate.line("checkpoint complete")
        if last.time > self._came_to_rest + _TICK:
            text = "The checkpoint paused on its way, so part of it was not observed."
            self._notes.append(Note(text, step.label, build=self.side.name, level="voids"))
        seconds = max(last.time - max(first.time, self._released), _TICK)
        self._report_seconds(self._redo_seconds + seconds)
        return {"time": seconds}

    def _verify(self) -> None:
        if self._query is None or (expected := self._crash.answer) is None:
            return
        try:
            difference = _difference(expected, ask(self.monitor(), self._query))
        except StatementFailed as error:
            difference = f"an error after recovery: {(error.detail or '').splitlines()[0]}"
        if difference:
            self._notes.append(
                Note(f"{WRONG_DATA}{difference}.", build=self.side.name, level="voids")
            )

    def notes(self) -> list[Note]:
        return self._notes


def _difference(before: Answer, after: Answer) -> str | None:
    if len(before) != len(after):
        return f"{len(before)} rows before the crash and {len(after)} after recovery"
    for old, new in zip(before, after, strict=True):
        if old != new:
            return f"{_shown(old)} before the crash and {_shown(new)} after recovery"
    return None


def _shown(row: list[str]) -> str:
    return f'"{"|".join(row)[:80]}"'
