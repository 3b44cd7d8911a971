"""One build running a script in one round."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from pgweigh.cluster import Bookmark, Player, Psql, StatementFailed, StatementFailure
from pgweigh.cluster.clock import Span
from pgweigh.cluster.datadir import flush_files
from pgweigh.cluster.psql import quote_literal
from pgweigh.errors import BadInput, OutOfTime, RunFailed
from pgweigh.script import Script
from pgweigh.workloads.base import RoundContext, Session, Step, Work
from pgweigh.workloads.context import PointContext, Side
from pgweigh.workloads.sql import state
from pgweigh.workloads.sql.failures import failed_steps, failure_notes, spoils

_MUCH_IO = 64 << 20


class Trace(IntEnum):
    """What a file of a query set may leave behind."""

    NONE = 0
    SESSION = 1
    DATA = 2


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
        traces: Mapping[range, Trace],
    ) -> None:
        """`passed_over` are the spans that need not, or cannot, be run on the way to a step.

        `traces` tell what each file of a query set leaves behind.
        """
        super().__init__(context, side, round_)
        self._script = script
        self._place = place
        self._steps = steps
        self._passed_over = sorted(passed_over, key=lambda span: (span.start, -span.stop))
        self.traces = dict(traces)
        self._connection = ExitStack()
        self._reset = context.load(context.spec.reset) if context.spec.reset else None
        self._reached = self._holds_custom_plans = False
        self._file: range | None = None
        self._player: Player | None = None

    def begin(self) -> None:
        sustained = any(b.disk_bytes > _MUCH_IO for s in self._steps for b in s.behaviour.values())
        self.server = self.copy_of(self._place.snapshot, flush=sustained)
        if self._reset or not (self._steps and all(step.repeatable for step in self._steps)):
            flush_files(self.server.datadir / "pg_wal")
        self.start()
        self.stack.push(self._connection)
        self.before_connecting()
        psql = self._connect(self._place.session_state)
        if self._player:
            self._player.attach(psql)
        seed, bookmark = self.context.study.options.seed, self._place.bookmark
        self.player = self._player = self._player or Player(psql, self._script, seed, bookmark)

    def before_connecting(self) -> None:
        """On each new server."""

    def _connect(self, session_state: str) -> Psql:
        psql = self._connection.enter_context(self.context.psql(self.server, self._script))
        self.group.clients.append(psql.process)
        if session_state:
            psql.command(session_state)
        return psql

    def advance(self, stop: int) -> None:
        for span in self._passed_over:
            if self.player.position <= span.start and span.stop <= stop:
                self.player.advance(span.start)
                self.player.position = span.stop
        self.player.advance(stop)

    def prepare(self, step: Step) -> None:
        self.hold_custom_plans(False)
        self._reached = False
        if self._script.parts:
            self._turn_to(self._script.part_at(step.span.start))
            if step.span in self._passed_over and self.side.name not in step.settings:
                self._file = None
                return
        with self.contained():
            self.advance(step.span.start)
            self.player.current = step.span.start
            self._reached = self.player.active
            self.hold_custom_plans(self._reached and self.side.name in step.custom_plans)
            if step.settings and self._reached:
                self._set(step.settings.get(self.side.name, {}))

    def _set(self, settings: Mapping[str, str]) -> None:
        """Until the next file, which gets a new session."""
        assert self._file
        self.traces[self._file] = max(self.traces.get(self._file, Trace.DATA), Trace.SESSION)
        for name, value in settings.items():
            self.player.psql.ask(set_config(name, value))

    def _turn_to(self, file: range) -> None:
        """Give a file of a query set the data and the session that it would have alone."""
        left = self.traces.get(self._file, Trace.DATA) if self._file else Trace.NONE
        self.player.jump(file.start)
        if left is Trace.DATA or self.server.pid is None:
            self._start_afresh()
        elif left is Trace.SESSION or self.player.psql.ended:
            self._connection.close()
            self.player.attach(self._connect(self._place.session_state))
        self._file = file
        self.player.reseed(file.start)

    def _start_afresh(self) -> None:
        self.stack.close()
        self._monitor = None
        self.group.servers.clear()
        self.group.clients.clear()
        self.__enter__()

    def monitor(self) -> Psql:
        if self._file and not self._reached and self.server.pid is None:
            self._start_afresh()  # the probes of the file that crashed it still ask
        return super().monitor()

    @contextlib.contextmanager
    def contained(self) -> Iterator[None]:
        """In a query set, the loss of the backend or the server is a failure of one file."""
        try:
            yield
        except RunFailed as error:
            crashed = self.server.pid is None
            if isinstance(error, OutOfTime) or not (
                self._file and (crashed or self.player.psql.ended)
            ):
                raise
            self.abandon_file(_crash(error) if crashed else "the backend was lost")

    def abandon_file(self, why: str) -> None:
        index = self.player.current
        self.player.failures.append(StatementFailure(index, self._script.statements[index], why))
        self.player.psql.ended, self._reached = True, False

    def hold_custom_plans(self, wanted: bool) -> None:
        """Only where plan_cache_mode is `auto`, which counts executions."""
        if wanted != self._holds_custom_plans and not self.player.psql.ended:
            # It fails only in a transaction that has failed, whose end undoes the setting.
            with contextlib.suppress(StatementFailed), self.player.psql.aside():
                mode = "force_custom_plan" if wanted else "auto"
                self.player.psql.command(f"SET plan_cache_mode = {mode};")
        self._holds_custom_plans = wanted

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
                hint="Close it before the step, or turn `cold` off.",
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
        spans: list[Span] = []
        with self.contained():
            spans = self.player.repeat(step.span, executions)
        if self.player.psql.ended or any(
            spoils(f, step.span) for f in self.player.failures[known:]
        ):
            self._reached = False
        return Work(executions * step.calls if self._reached else 0, spans)

    def finish(self, step: Step) -> dict[str, float]:
        if self._reached and step.repeatable:
            self.player.reseed(step.span.start)
        if self.player.failures:
            self.notes = failure_notes(
                self._script, self.player.failures, self._steps, self.side.name
            )
            self.failed_steps = failed_steps(self.player.failures, self._steps, self.side.name)
        return {} if self._script.parts else super().finish(step)

    @property
    def psql(self) -> Psql | None:
        return self.player.psql if self._reached else None

    @property
    def backend_pid(self) -> int:
        return self.player.backend_pid

    def printed(self) -> str:
        return self.player.psql.printed() + self.player.messages


def set_config(name: str, value: str) -> str:
    return f"SELECT pg_catalog.set_config({quote_literal(name)}, {quote_literal(value)}, false)"


def _crash(error: RunFailed) -> str:
    """With the cause from the server's log, but no process ID, so that all rounds agree."""
    cause = re.search(r"\(PID \d+\) (.*)", error.detail or "")
    return f"the server crashed: a process {cause[1]}" if cause else "the server crashed"
