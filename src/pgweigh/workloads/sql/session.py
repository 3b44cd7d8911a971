"""One build running a script in one round."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pgweigh.cluster import Bookmark, Player, Psql
from pgweigh.cluster.datadir import evict_tree, flush_files, flush_tree
from pgweigh.errors import BadInput
from pgweigh.model import Note
from pgweigh.script import Script
from pgweigh.workloads.base import Occasion, Session, Step, Work
from pgweigh.workloads.sql import state
from pgweigh.workloads.sql.failures import failure_notes
from pgweigh.workloads.stage import Side, Stage


@dataclass(frozen=True)
class StartingPlace:
    """A snapshot, and where in the script it was taken."""

    snapshot: Path
    bookmark: Bookmark | None = None
    session_state: str = ""


class SqlSession(Session):
    def __init__(
        self,
        stage: Stage,
        side: Side,
        occasion: Occasion,
        script: Script,
        place: StartingPlace,
        steps: Sequence[Step] = (),
    ) -> None:
        super().__init__(stage, side, occasion)
        self._script = script
        self._place = place
        self._steps = steps
        self._connection = ExitStack()
        self._reset = stage.load(stage.spec.reset) if stage.spec.reset else None
        self._reached = False

    def begin(self) -> None:
        occasion = self.occasion
        self.server = self.stack.enter_context(
            self.stage.copy_of(
                self._place.snapshot, self.side, occasion.deadline, occasion.launcher
            )
        )
        if occasion.schedule == "solo" and self._steps:
            flush_tree(self.server.datadir)
        elif not (self._steps and all(step.repeatable for step in self._steps)) or self._reset:
            flush_files(self.server.datadir / "pg_wal")
        self.server.start()
        self.stack.push(self._connection)
        psql = self._connect(self._place.session_state)
        self.player = Player(
            psql, self._script, self.stage.study.options.seed, self._place.bookmark
        )

    def _connect(self, session_state: str) -> Psql:
        psql = self._connection.enter_context(self.stage.psql(self.server, self._script))
        if session_state:
            psql.command(session_state)
        return psql

    def prepare(self, step: Step) -> None:
        self.player.advance(step.start)
        self._reached = self.player.active

    def before_turn(self, step: Step) -> None:
        if not self._reached:
            return
        if self._reset:
            # In the script's own session, whose transaction may hold locks on the same tables.
            self.player.interject(self._reset, "the reset script")
        if self.stage.spec.cold:
            self._restart_cold(step)

    def _restart_cold(self, step: Step) -> None:
        if lost := state.lost_by_restart(self.player, self.monitor()):
            raise BadInput(
                f"a cold step needs a restart, which would lose {lost}",
                hint="Close it before the measured statement, or turn `cold` off.",
                where=self._script.statements[step.start].where,
            )
        session_state = state.capture(self.player)
        self._connection.close()
        self.forget_monitor()
        self.server.stop()
        evict_tree(self.server.datadir)
        self.server.start()
        self.player.attach(self._connect(session_state))

    def run(self, step: Step, executions: int) -> Work:
        if not self._reached:
            return Work(0, 0.0, failed=True)
        known = len(self.player.failures)
        seconds = self.player.repeat(step.span, executions)
        if self.player.psql.ended or not all(f.harmless for f in self.player.failures[known:]):
            self._reached = False
            return Work(0, seconds, failed=True)
        return Work(executions, seconds)

    def finish(self, step: Step) -> dict[str, float]:
        if self._reached and step.repeatable:
            self.player.reseed(step.start)
        return {}

    def notes(self) -> list[Note]:
        return failure_notes(self.player.failures, self._steps, self.side.name)

    def pids(self) -> list[int]:
        return [*self.server.pids(), self.player.psql.pid]

    @property
    def psql(self) -> Psql | None:
        return self.player.psql if self._reached else None

    @property
    def backend_pid(self) -> int:
        return self.player.backend_pid

    def printed(self) -> str:
        return self.player.psql.printed() + self.player.messages
