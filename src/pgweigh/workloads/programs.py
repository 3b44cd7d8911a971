"""What the kinds share whose step is a program that makes its own connections."""

from __future__ import annotations

from pathlib import Path

from pgweigh.cluster import Server
from pgweigh.cluster.datadir import evict_tree, flush_files, flush_tree
from pgweigh.workloads.base import Occasion, Session
from pgweigh.workloads.stage import Side, Stage

NEXT_XID = "SELECT pg_catalog.txid_snapshot_xmax(pg_catalog.txid_current_snapshot())"
"""A query whose answer rises with each transaction that writes."""


def reset(stage: Stage, server: Server) -> None:
    if stage.spec.reset:
        stage.play(server, stage.load(stage.spec.reset), "the reset script")


class ProgramSession(Session):
    """A running server on a copy of `snapshot`."""

    def __init__(self, stage: Stage, side: Side, occasion: Occasion, snapshot: Path) -> None:
        super().__init__(stage, side, occasion)
        self._snapshot = snapshot

    def begin(self) -> None:
        occasion = self.occasion
        self.server = self.stack.enter_context(
            self.stage.copy_of(self._snapshot, self.side, occasion.deadline, occasion.launcher)
        )
        if occasion.schedule == "solo":
            flush_tree(self.server.datadir)
        else:
            flush_files(self.server.datadir / "pg_wal")
        self.server.start()

    def start_afresh(self) -> None:
        """Apply `reset` and `cold`."""
        reset(self.stage, self.server)
        if self.stage.spec.cold:
            self.background.leave()
            self.forget_monitor()
            self.server.stop()
            evict_tree(self.server.datadir)
            self.server.start()
