"""One build running a script in one round."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pgweigh.cluster import Bookmark, Player, Psql
from pgweigh.cluster.datadir import flush_files
from pgweigh.errors import BadInput
from pgweigh.script import Script
from pgweigh.workloads.base import RoundContext, Session, Step, Work
from pgweigh.workloads.context import PointContext, Side
from pgweigh.workloads.sql import state
from pgweigh.workloads.sql.failures import failed_steps, failure_notes, spoils

_MUCH_IO = 64 << 20


@dataclass(frozen=True)
class StartingPlace:
    """A snapshot, and where in the script it was taken."""

    snapshot: Path
    bookmark: Bookmark | None = None
    session_state: str = ""


class SqlSession(Session):
    def __init__(
        self,
        context: PointContext,
        side: Side,
        round_: RoundContext,
        script: Script,
        place: StartingPlace,
        steps: Sequence[Step],
        passed_over: Collection[range],
    ) -> None:
        """`passed_over` are the spans that need not, or cannot, be run on the way to a step."""
        super().__init__(context, side, round_)
        self._script = script
        self._place = place
        self._steps = steps
        self._passed_over = sorted(passed_over, key=lambda span: (span.start, -span.stop))
        self._connection = ExitStack()
        self._reset = context.load(context.spec.reset) if context.spec.reset else None
        self._reached = False

    def begin(self) -> None:
        sustained = any(b.disk_bytes > _MUCH_IO for s in self._steps for b in s.behaviour.values())
        self.server = self.copy_of(self._place.snapshot, flush=sustained)
        if self._reset or not (self._steps and all(step.repeatable for step in self._steps)):
            flush_files(self.server.datadir / "pg_wal")
        self.start()
        self.stack.push(self._connection)
        psql = self._connect(self._place.session_state)
        self.player = Player(
            psql, self._script, self.context.study.options.seed, self._place.bookmark
        )

    def _connect(self, session_state: str) -> Psql:
        psql = self._connection.enter_context(self.context.psql(self.server, self._script))
        self.group.clients.append(psql.process)
        if session_state:
            psql.command(session_state)
        return psql

    def reconnect(self) -> None:
        """Go on in a new backend, as it was at the snapshot."""
        self.player.psql.command(self._place.session_state)
        self.player.attach(self.player.psql)

    def advance(self, stop: int) -> None:
        for span in self._passed_over:
            if self.player.position <= span.start and span.stop <= stop:
                self.player.advance(span.start)
                self.player.position = span.stop
        self.player.advance(stop)

    def rewind(self) -> None:
        """Back to the first file of a query set."""
        self.advance(len(self._script.statements))
        self.player.position = 0

    def prepare(self, step: Step) -> None:
        self.advance(step.span.start)
        self._reached = self.player.active

    def before_turn(self, step: Step) -> None:
        if not self._reached:
            return
        if self._reset:
            # In the script's own session, whose transaction may hold locks on the same tables.
            self.player.interject(self._reset, "the reset script")
        if self.context.spec.cold:
            self._restart_cold(step)

    def _restart_cold(self, step: Step) -> None:
        if lost := state.lost_by_restart(self.player, self.monitor()):
            raise BadInput(
                f"a cold step needs a restart, which would lose {lost}",
                hint="Close it before the measured statement, or turn `cold` off.",
                where=self._script.statements[step.span.start].where,
            )
        session_state = state.capture(self.player)
        self._connection.close()
        self.restart_cold()
        self.player.attach(self._connect(session_state))

    def run(self, step: Step, executions: int) -> Work:
        if not self._reached:
            return Work(0)
        known = len(self.player.failures)
        spans = self.player.repeat(step.span, executions)
        if self.player.psql.ended or any(
            spoils(f, step.span) for f in self.player.failures[known:]
        ):
            self._reached = False
        return Work(executions if self._reached else 0, spans)

    def finish(self, step: Step) -> dict[str, float]:
        if self._reached and step.repeatable:
            self.player.reseed(step.span.start)
        if self.player.failures:
            self.notes = failure_notes(
                self._script, self.player.failures, self._steps, self.side.name
            )
            self.failed_steps = failed_steps(self.player.failures, self._steps, self.side.name)
        return super().finish(step)

    @property
    def psql(self) -> Psql | None:
        return self.player.psql if self._reached else None

    @property
    def backend_pid(self) -> int:
        return self.player.backend_pid

    def printed(self) -> str:
        return self.player.psql.printed() + self.player.messages
