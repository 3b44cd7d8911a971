"""Other sessions that are connected, idle or busy, while a step is measured."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from pgweigh import process
from pgweigh.cluster import Group, Player, Server, StatementFailed, procfs, remove_tree
from pgweigh.cluster.datadir import SUPERUSER
from pgweigh.cluster.server import PORT
from pgweigh.errors import BadInput, RunFailed
from pgweigh.model import Note
from pgweigh.probes.base import Probe, Reading, Subject
from pgweigh.script import Script
from pgweigh.script.variables import psql_variables
from pgweigh.workloads import idle_clients
from pgweigh.workloads.context import PointContext, Side

_BATCH_SECONDS = 0.2
"""A busy session gets this much work at once, so that pgweigh itself stays asleep."""
_LARGEST_BATCH = 10_000
_SHUTDOWN = "terminating connection due to administrator command"


class BackgroundSessions(Probe):
    """Those of one build in one round. As the outermost probe, they are there for every turn."""

    def __init__(self, context: PointContext, side: Side, group: Group) -> None:
        super().__init__()
        self._context = context
        self._side = side
        self._stack = contextlib.ExitStack()
        self._postmaster: int | None = None
        self._cpu: dict[int, float] = {}
        self._pids: set[int] = set()
        self._bystanders = group.bystanders
        self._sessions = 0

    def watch(self, subject: Subject, step: str) -> contextlib.nullcontext[list[Reading]]:
        self.attend(subject.server)
        return contextlib.nullcontext([])

    def attend(self, server: Server) -> None:
        """Connect them all, unless they already are. A restarted server gets them again."""
        wanted = [group for group in self._context.spec.background if group.clients]
        if not wanted or (server.pid and server.pid == self._postmaster):
            return
        self.leave()
        if not (server.pid and server.is_ready()):
            self._note("No background session could connect: the server was not open.", "warning")
            return
        quiet: list[Script | None] = []
        for group in wanted:
            script, count = group.script and self._context.load(group.script), group.clients
            if script and not (group.loop or _needs_psql(script, self._context.variables)):
                quiet += [script] * count
            elif script:
                for _ in range(count):
                    self._stack.enter_context(self._in_psql(server, script, loop=group.loop))
            else:
                quiet += [None] * count
        if quiet:
            self._stack.enter_context(self._quiet(server, quiet))
        self._postmaster = server.pid

    def attend_rehearsal(self, server: Server) -> None:
        """Busy sessions would hide how a step behaves; quiet ones can be most of its cost."""
        groups = self._context.spec.background
        if any(each.script for each in groups) and not any(each.is_busy for each in groups):
            self.attend(server)

    def leave(self) -> None:
        self._stack.close()
        self._postmaster = None
        self._bystanders.difference_update(self._pids)
        self._pids.clear()
        self._sessions = 0

    def cpu_seconds(self) -> float:
        """A running total of what their backends have used, less what a step made them do."""
        for pid in self._pids:
            self._cpu[pid] = max(self._cpu.get(pid, 0.0), procfs.cpu_seconds(pid))
        return sum(self._cpu.values())

    def _stand_by(self, pid: int) -> None:
        self._pids.add(pid)
        self._bystanders.add(pid)

    @contextlib.contextmanager
    def _quiet(self, server: Server, scripts: Sequence[Script | None]) -> Iterator[None]:
        """One program holds all the connections."""
        statements = [script.statements if script else () for script in scripts]
        with contextlib.ExitStack() as stack:
            files = server.workspace.client_directory("idle")
            stack.callback(remove_tree, files)
            (files / "input").write_text(json.dumps([[s.body for s in own] for own in statements]))
            address = server.socket_directory / f".s.PGSQL.{PORT}"
            argv = [sys.executable, "-I", "-Xutf8", idle_clients.__file__, str(address)]
            with (files / "input").open("rb") as feed, (files / "output").open("wb") as output:
                holder = process.spawn(
                    [*argv, SUPERUSER, server.database], stdin=feed, stdout=output
                )
            stack.callback(process.kill, holder)
            while holder.poll() is None and not (files / "output").read_bytes().endswith(b"}\n"):
                server.deadline.sleep(0.01, "the connecting of background sessions")
            if not (said := (files / "output").read_text()).endswith("}\n"):
                raise self._no_room(server, process.tail(said, 1))
            answer = json.loads(said)
            if answer.get("sent"):
                raise RunFailed(
                    f'a background script failed on build "{self._side.name}"',
                    detail=answer["error"],
                    hint="Correct the statement.",
                    where=statements[answer["session"]][answer["sent"] - 1].where,
                )
            if "error" in answer:
                raise self._no_room(server, answer["error"])
            # What wakes a listener is the step's work, so those backends stay in the group.
            for pid, script in zip(answer["pids"], scripts, strict=True):
                if not script:
                    self._stand_by(pid)
            yield

    @contextlib.contextmanager
    def _in_psql(self, server: Server, script: Script, *, loop: bool) -> Iterator[None]:
        self._sessions += 1
        with self._context.psql(server, script) as psql:
            try:
                # Each has its own random numbers, which are the same on all builds.
                player = Player(psql, script, self._context.study.options.seed + self._sessions)
            except StatementFailed as error:
                raise self._no_room(server, error.detail) from None
            if not loop:
                player.play_all("a background script")
                yield
                return
            self._stand_by(player.backend_pid)
            leaving = threading.Event()
            thread = threading.Thread(target=self._loop, args=(player, leaving), daemon=True)
            thread.start()
            try:
                yield
            finally:
                leaving.set()
                if not psql.ended:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(psql.process.pid, signal.SIGKILL)
                thread.join()

    def _loop(self, player: Player, leaving: threading.Event) -> None:
        times = 1
        failed = False
        name = player.script.path.name
        # The measured session reports a crash, and the end of the time allowed.
        with contextlib.suppress(RunFailed):
            while not player.psql.ended:
                started = time.monotonic()
                try:
                    player.repeat(range(len(player.script.statements)), times)
                except BadInput as error:
                    self._note(f"The background script {name} is stuck: {error.message}.", "voids")
                    return
                failures = [f.message for f in player.failures if not f.harmless]
                player.failures.clear()
                if any(_SHUTDOWN in message for message in failures):
                    return
                if failures and not failed:
                    failed = True
                    self._note(f"The background script {name} failed: {failures[0]}", "warning")
                if leaving.is_set():
                    return
                if time.monotonic() - started < _BATCH_SECONDS:
                    times = min(2 * times, _LARGEST_BATCH)
            self._note(f"A background session that ran {name} ended early.", "voids")

    def _note(self, text: str, level: Literal["warning", "voids"]) -> None:
        self._notes.append(Note(text.removesuffix(".") + ".", build=self._side.name, level=level))

    def _no_room(self, server: Server, detail: str | None) -> RunFailed:
        server.check_alive()
        return RunFailed(
            f'the background sessions could not connect to build "{self._side.name}"',
            detail=detail,
            hint="If the server has too many clients, raise max_connections under [settings].",
        )


def _needs_psql(script: Script, variables: Collection[str]) -> bool:
    return any(
        each.kind == "meta"
        or each.data
        or each.terminator not in (";", "")
        or set(psql_variables(each.body)) & set(variables)
        for each in script.statements
    )
