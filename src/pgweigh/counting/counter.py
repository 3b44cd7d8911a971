"""Counts batches on one build, each in a server of its own."""

from __future__ import annotations

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path

from pgweigh import process
from pgweigh.builds import Build
from pgweigh.builds.preloading import with_preloads
from pgweigh.cases.batch import Batch, Part
from pgweigh.cluster import Server, Workspace, copy_datadir
from pgweigh.cluster.psql import encode
from pgweigh.counting.build import CountingBuild
from pgweigh.counting.change import function_of
from pgweigh.counting.counts import MARK, BatchCounts, Counts, read_counts
from pgweigh.deadline import Deadline
from pgweigh.errors import OutOfTime, RunFailed

STEADY = {
    "bgwriter_lru_maxpages": "0",
    "bgwriter_delay": "10s",
    "wal_writer_delay": "10s",
    "checkpoint_timeout": "1d",
    "max_wal_size": "8GB",
    "wal_buffers": "4MB",
    "wal_init_zero": "off",
    "io_method": "sync",
    "temp_file_limit": "2GB",
    "client_min_messages": "error",
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
}
"""No other process may do, or cause, part of a statement's work when the clock tells it to."""
_ROLES = {
    "l": re.compile("LockAcquireExtended"),
    "w": re.compile("LWLock(Conditional)?Acquire(OrWait)?"),
    "s": re.compile("issue_xlog_fsync|pg_fsync|pg_fdatasync"),
    "x": re.compile(r"GetMemoryChunkContext|\w+GetChunk(Space|Context)"),  # which the module calls
}
_STATEMENT_SECONDS = 20.0
_WAITING_FACTOR = 15
"""A statement that uses no CPU time is cancelled by the clock, so much later."""


@dataclass
class Counter:
    counting: CountingBuild
    module: Path | None
    """Without it, a statement has only its answer and its elapsed time."""
    client: Build
    workspace: Workspace
    initial: Path
    """A cluster as initdb left it."""
    copy_of: Callable[[Path], AbstractContextManager[Path]]
    settings: Mapping[str, str]
    """The user's, which outrank a batch's."""
    preloads: Sequence[str] = ()
    changed: Collection[int] = ()
    _snapshots: dict[tuple[str, ...], tuple[Path, BatchCounts]] = field(default_factory=dict)
    _locks: dict[object, threading.Lock] = field(
        default_factory=lambda: defaultdict(threading.Lock)
    )

    def __post_init__(self) -> None:
        roles = dict.fromkeys(self.changed, "C")
        for fingerprint, function in self.counting.functions.items():
            for role, pattern in _ROLES.items():
                if pattern.fullmatch(function_of(function.symbol)):
                    roles[fingerprint] = role.upper() if fingerprint in self.changed else role
        self._roles = self.workspace.server_directory("roles") / "roles"
        self._roles.write_text("".join(f"{key} {role}\n" for key, role in sorted(roles.items())))
        self._roles.chmod(0o644)
        known = self.counting.build.setting_names()
        self._own_settings = {name: value for name, value in STEADY.items() if name in known}

    @property
    def name(self) -> str:
        return self.counting.build.name

    def count(
        self,
        batch: Batch,
        deadline: Deadline,
        *,
        detail: Collection[int] = (),
        seconds: float | None = None,
        cpus: Collection[int] = process.ALL_CPUS,
    ) -> BatchCounts:
        """`detail` names the parts whose functions, blocks and output are wanted.

        With `seconds`, no statement gets more CPU time, and the deadline costs only the rest.
        """
        snapshot, earlier = self._snapshot(batch, deadline)
        with self.copy_of(snapshot) as datadir:
            counts = self._run(batch, datadir, deadline, detail, seconds, cpus)
        counts.functions |= earlier.functions
        counts.blocks |= earlier.blocks
        return counts

    def _snapshot(self, batch: Batch, deadline: Deadline) -> tuple[Path, BatchCounts]:
        if not batch.common:
            return self.initial, BatchCounts()
        with self._locks[batch.common]:
            if batch.common not in self._snapshots:
                copy_datadir(self.initial, datadir := self.workspace.server_directory("common"))
                common = replace(batch, parts=tuple(map(Part, batch.common)))
                self._snapshots[batch.common] = (
                    datadir,
                    self._run(common, datadir, deadline, stop=True),
                )
            return self._snapshots[batch.common]

    def _run(
        self,
        batch: Batch,
        datadir: Path,
        deadline: Deadline,
        detail: Collection[int] = (),
        seconds: float | None = None,
        cpus: Collection[int] = process.ALL_CPUS,
        *,
        stop: bool = False,
    ) -> BatchCounts:
        output = datadir / "pgweigh.output"
        output.touch()
        process.give_to_server_user(output)
        launcher = ["env", f"PGWEIGH_RECORDS={output}", f"PGWEIGH_ROLES={self._roles}"]
        limit = seconds or _STATEMENT_SECONDS
        launcher += [f"PGWEIGH_SECONDS={limit}", *["PGWEIGH_DETAIL=1"] * bool(detail)]
        settings = {"statement_timeout": f"{_WAITING_FACTOR * max(1, limit) * 1000:.0f}"}
        settings |= {**self._own_settings, **batch.settings, **self.settings}
        settings = with_preloads(
            settings, [*self.preloads, *[f'"{self.module}"'] * bool(self.module)]
        )
        build = self.counting.build
        with Server(build, datadir, self.workspace, settings, deadline, launcher) as server:
            server.launch(cpus)
            try:
                server.wait_until_ready()
            except OutOfTime:
                raise
            except RunFailed as error:
                return BatchCounts({0: Counts(trouble="crash", message=error.detail or "")})
            try:
                status, end = self._play(batch, server, output, cpus), len(batch.parts)
            except OutOfTime:
                if not seconds:
                    raise
                status, end = 0, None
            counts = read_counts(self._without_paths(output.read_bytes(), server), detail)
            counts.parts.pop(end or max(counts.parts, default=0), None)
            if status:
                _blame_last_part(counts, server)
            elif stop:
                server.stop()
        output.unlink()
        return counts

    def _without_paths(self, output: bytes, server: Server) -> bytes:
        """Where a server happens to lie is no part of an answer."""
        places = [server.datadir, server.socket_directory, server.build.prefix]
        for path in (*places, *filter(None, [self.module])):
            output = output.replace(bytes(path), b"/...")
        return output

    def _play(self, batch: Batch, server: Server, output: Path, cpus: Collection[int]) -> int:
        lines = ["\\timing on"] * (not self.module)
        for number, part in enumerate([*batch.parts, Part("")]):
            lines += [f"\\echo {MARK}{number}", part.sql]
        script = output.with_suffix(".sql")
        script.write_bytes(encode("\n".join(lines)))
        argv: process.Argv = [
            self.client.program("psql"),
            "-XAtnw",
            "-vVERBOSITY=terse",
            "-f",
            script,
        ]
        env = {**self.client.env, **server.client_environment()}
        with output.open("ab") as file:
            psql = process.spawn(argv, env=env, cwd=output.parent, stdout=file, cpus=cpus)
        try:
            process.wait_for_end(psql, server.deadline, f'the count of "{batch.origin}"')
            return psql.wait()
        finally:
            process.kill(psql)


def _blame_last_part(counts: BatchCounts, server: Server) -> None:
    """psql has lost its connection."""
    last = counts.parts.setdefault(max(counts.parts, default=0), Counts())
    last.trouble = "error"
    try:
        server.check_alive(grace_seconds=2)
    except RunFailed:
        log = server.log.read_text(errors="replace")
        cause = re.search(r"TRAP: .*|PANIC: .*|was terminated by .*", log)
        last.message = cause[0].replace("was t", "It was t") if cause else "The server ended."
        last.trouble = "endless" if "CPU time limit" in last.message else "crash"
