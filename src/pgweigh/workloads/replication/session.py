"""One build's follower catching up in one round."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pgweigh.cluster import StatementFailed
from pgweigh.cluster.follower import REPLAYED, SLOT, Follower, connection_string
from pgweigh.cluster.psql import quote_literal
from pgweigh.errors import RunFailed
from pgweigh.probes.wal import wal_bytes_between
from pgweigh.workloads.base import RoundContext, Session, Step, Work
from pgweigh.workloads.context import PointContext, Side
from pgweigh.workloads.loads import WrittenLoad

PUBLICATION = "pgweigh"
MARKER = "public.pgweigh_end_of_load"
"""Its one row is committed last, so a subscriber that has it has everything."""


@dataclass(frozen=True)
class Backlog:
    primary: Path
    written: WrittenLoad
    follower: Path
    seconds: list[float] = field(default_factory=list)
    """What earlier rounds took."""

    @property
    def wal_bytes(self) -> int:
        return wal_bytes_between(self.written.start, self.written.end)


class _CatchUp(Session):
    follower: Follower

    def __init__(self, context: PointContext, side: Side, round_: RoundContext, backlog: Backlog):
        super().__init__(context, side, round_)
        self._backlog = backlog

    def begin(self) -> None:
        self.server = self.copy_of(self._backlog.primary, flush=False)
        copy = self.copy_of(self._backlog.follower)
        self.follower = self.stack.enter_context(Follower(self.context.client, copy, self.group))
        self.server.start()

    def _wait(self, query: str, goal: int) -> Work:
        began, earlier = time.monotonic(), self._backlog.seconds
        self.follower.wait(lambda: self.follower.number(query), goal, 0.8 * min(earlier, default=0))
        span = began, time.monotonic()
        earlier.append(self.group.clock.seconds([span]))
        return Work(1, [span])

    def settle(self) -> None:
        """The follower is held back, or has caught up."""

    def finish(self, step: Step) -> dict[str, float]:
        if verification := self._backlog.written.verification:
            verification.check(self, self.follower.psql, "on the primary", "on the follower")
        return {**super().finish(step), "wal_bytes": self._backlog.wal_bytes}


class PhysicalSession(_CatchUp):
    def run(self, step: Step, executions: int) -> Work:
        self.follower.follow(self.server)
        # It is open at once, since it was stopped cleanly, and only then asks for WAL.
        self.group.start(self.follower.server)
        return self._wait(REPLAYED, self._backlog.written.end)


class LogicalSession(_CatchUp):
    def __init__(
        self,
        context: PointContext,
        side: Side,
        round_: RoundContext,
        backlog: Backlog,
        options: Mapping[str, str],
    ) -> None:
        super().__init__(context, side, round_, backlog)
        held = dict.fromkeys(("enabled", "create_slot", "copy_data"), "false")
        self._options = {**options, **held, "slot_name": SLOT}

    def begin(self) -> None:
        super().begin()
        self.follower.server.start()
        options = ", ".join(f"{name} = {quote_literal(v)}" for name, v in self._options.items())
        link = quote_literal(connection_string(self.server))
        try:
            self.follower.psql().command(
                f"CREATE SUBSCRIPTION pgweigh CONNECTION {link} PUBLICATION {PUBLICATION}"
                f" WITH ({options});"
            )
        except StatementFailed as error:
            raise RunFailed(
                f'the follower of build "{self.side.name}" cannot subscribe',
                detail=(error.detail or "").partition("\nIt was:")[0],
                hint='Logical replication carries no DDL, so make all tables in "setup".',
            ) from None

    def run(self, step: Step, executions: int) -> Work:
        self.group.sleep(1e-6, "a pause")  # until this build's first slice
        self.follower.psql().command("ALTER SUBSCRIPTION pgweigh ENABLE;")
        return self._wait(f"SELECT count(*) FROM {MARKER}", 1)
