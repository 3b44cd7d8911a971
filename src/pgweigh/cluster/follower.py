"""A second server of one build, which replicates the first."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable
from typing import Self

from pgweigh import process
from pgweigh.builds import Build
from pgweigh.cluster import procfs, seal
from pgweigh.cluster.datadir import SUPERUSER
from pgweigh.cluster.group import Group
from pgweigh.cluster.psql import Psql
from pgweigh.cluster.server import PORT, Server, as_configuration
from pgweigh.errors import RunFailed

SLOT = "pgweigh_follower"
REPLAYED = "SELECT pg_catalog.pg_last_wal_replay_lsn() - '0/0'"
STALL_SECONDS = 15.0
_AT_WORK = 0.02
"""Of one CPU. Idle servers use less."""
_QUICKEST_LOOK, _SLOWEST_LOOK = 0.002, 0.05
_SIGNAL_FILE_SINCE = 12
_COMPLAINT = re.compile(r"\b(?:ERROR|FATAL|PANIC): .*(?:\n.*(?:DETAIL|CONTEXT): .*)*")


def connection_string(server: Server) -> str:
    values = {"host": server.socket_directory, "dbname": server.database}
    if server.sealed:
        values["service"] = seal.PRIMARY_SERVICE
    escaped = {key: re.sub(r"['\\]", r"\\\g<0>", str(value)) for key, value in values.items()}
    return f"port={PORT} user={SUPERUSER} " + " ".join(f"{k}='{v}'" for k, v in escaped.items())


class Follower:
    def __init__(self, client: Build, server: Server, group: Group) -> None:
        self.server = server
        self._client = client
        self._group = group
        self._stack = contextlib.ExitStack()
        self._psql: Psql | None = None
        self._own_backend = 0
        server.follows = True
        server.settings = {"wal_retrieve_retry_interval": "20ms", **server.settings}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def follow(self, primary: Server) -> None:
        """Before its start: make it a streaming standby."""
        link = {"primary_conninfo": connection_string(primary), "primary_slot_name": SLOT}
        if self.server.build.major >= _SIGNAL_FILE_SINCE:
            self.server.settings = {**self.server.settings, **link}
            self.server.write_file("standby.signal", "")
        else:
            self.server.write_file(
                "recovery.conf", as_configuration({**link, "standby_mode": "on"})
            )

    def start_as_standby(
        self, primary: Server, monitor: Callable[[], Psql], *, synchronous: bool
    ) -> None:
        """Start both servers, which are copies of one stopped cluster."""
        if synchronous:
            primary.settings = {**primary.settings, "synchronous_standby_names": "*"}
        primary.start()
        monitor().ask(f"SELECT pg_catalog.pg_create_physical_replication_slot('{SLOT}', true)")
        self.follow(primary)
        self.server.start()
        streaming = "SELECT count(*) FROM pg_catalog.pg_stat_replication WHERE state = 'streaming'"
        self.wait(lambda: int(monitor().ask_value(streaming)), 1)

    def psql(self) -> Psql:
        """A connection that is no part of the build's work."""
        if self._psql is None:
            self._psql = self._stack.enter_context(Psql(self._client, self.server))
            self._own_backend = int(self._psql.ask_value("SELECT pg_catalog.pg_backend_pid()"))
            self._group.bystanders.add(self._own_backend)
        return self._psql

    def cpu_seconds(self) -> float:
        """A running total."""
        own = procfs.cpu_seconds(self._own_backend) if self._own_backend else 0.0
        return self.server.cpu_seconds() - own

    def number(self, query: str) -> int:
        """With a single round trip, since it is asked while the follower is timed."""
        self.psql().command(f"{query};")
        return int(self.psql().printed().strip() or 0)

    def catch_up(self, primary: Psql) -> None:
        """Until a standby has replayed all that the primary has written."""
        written = primary.ask_value("SELECT pg_catalog.pg_current_wal_insert_lsn() - '0/0'")
        if self.number(REPLAYED) < int(written):
            # Only a commit sends on what an open transaction has left in the WAL buffers.
            primary.command("SET synchronous_commit = local;")
            flush = "SELECT pg_catalog.pg_logical_emit_message(true, 'pgweigh', '') - '0/0'"
            self.wait(lambda: self.number(REPLAYED), int(primary.ask_value(flush)))

    def wait(self, position: Callable[[], int], goal: int, shortest: float = 0.0) -> None:
        """Until `position` reaches `goal`. Raises if the follower fails or comes to a stop.

        Looks are rare while the end is far: by the pace so far, or else by `shortest`, the
        least that earlier waits took.
        """
        clock, logged = self._group.clock, self.server.log.stat().st_size
        began, first = clock.now(), position()
        now, checked = first, (began, first, self._both_cpu_seconds())
        while now < goal:
            spent = clock.now() - began
            left = spent * (goal - now) / (now - first) if now > first else shortest - spent
            pause = min(max(left / 4, _QUICKEST_LOOK), _SLOWEST_LOOK)
            self._group.sleep(pause, f'the catch-up of build "{self.server.build.name}"')
            self._refuse_complaints(logged)
            now = position()
            if clock.now() - checked[0] > STALL_SECONDS:
                cpu = self._both_cpu_seconds()
                if now == checked[1] and cpu - checked[2] < _AT_WORK * STALL_SECONDS:
                    raise self._stopped(
                        f"It made no progress in {STALL_SECONDS:.0f} s, and neither server worked.",
                        "Look for a setting that delays it, or a trigger that waits.",
                    )
                checked = (clock.now(), now, cpu)

    def _both_cpu_seconds(self) -> float:
        return self._group.server_cpu_seconds() - self.server.cpu_seconds() + self.cpu_seconds()

    def _refuse_complaints(self, logged: int) -> None:
        for server in self._group.servers:
            server.check_alive()
        size = self.server.log.stat().st_size - logged
        if size and (found := _COMPLAINT.search(process.end_of_file(self.server.log, size))):
            raise self._stopped(found[0], "Its log, above, names the cause.")

    def _stopped(self, detail: str, hint: str) -> RunFailed:
        message = f'the follower of build "{self.server.build.name}" stopped applying changes'
        return RunFailed(message, detail, hint)
