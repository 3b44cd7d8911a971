"""One throw-away server, reachable only through a private socket."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Self

from pgweigh import process
from pgweigh.builds import Build
from pgweigh.cluster import procfs, seal
from pgweigh.cluster.datadir import SUPERUSER
from pgweigh.cluster.full_disk import raise_if_disk_is_full
from pgweigh.cluster.workspace import Workspace
from pgweigh.confinement import SHARED_MEMORY, Confinement
from pgweigh.deadline import Deadline
from pgweigh.errors import RunFailed
from pgweigh.temporary import remove_tree

PORT = "5432"
"""Only names the socket, whose directory is private: nothing listens on TCP."""
_SETTINGS_FILE = "pgweigh.conf"
_DATABASE_FILE = "pgweigh.database"
_INCLUDE = f"include_if_exists = '{_SETTINGS_FILE}'\n".encode()


class Server:
    """As a context manager it is gone on exit; the data directory stays with the caller.

    `launcher` is a program to run postgres under, such as valgrind.
    """

    def __init__(
        self,
        build: Build,
        datadir: Path,
        workspace: Workspace,
        settings: Mapping[str, str],
        deadline: Deadline,
        launcher: process.Argv = (),
    ) -> None:
        self.build = build
        self.datadir = datadir
        self.workspace = workspace
        self.settings = settings
        self.deadline = deadline
        self.launcher = launcher
        self.socket_directory = workspace.socket_directory()
        self._files = workspace.client_directory("server")
        self.log = self._files / "log"
        self.crashed_on_purpose = False
        self.follows = False
        """It replicates another of pgweigh's servers."""
        self._postmaster: process.Process | None = None
        self._earlier_cpu = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _trace: object) -> None:
        try:
            raise_if_disk_is_full(error, self.workspace.path)
        finally:
            self.crash()
            remove_tree(self.socket_directory)
            remove_tree(self._files)

    @property
    def pid(self) -> int | None:
        """The postmaster's, while it runs."""
        if self._postmaster and self._postmaster.returncode is None:
            return None if process.has_ended(self._postmaster) else self._postmaster.pid
        return None

    def pids(self) -> list[int]:
        return procfs.family(pid) if (pid := self.pid) else []

    def cpu_seconds(self) -> float:
        """A running total, over restarts too. Exact, but for two ticks when a process has ended."""
        return self._earlier_cpu + (procfs.family_cpu_seconds(pid) if (pid := self.pid) else 0.0)

    @property
    def database(self) -> str:
        """Where clients connect. It is kept with the data, so that copies have it too."""
        file = self.datadir / _DATABASE_FILE
        return os.fsdecode(file.read_bytes()) if file.exists() else "postgres"

    def use_database(self, name: str) -> None:
        if name != self.database:
            self.write_file(_DATABASE_FILE, name)

    @property
    def sealed(self) -> bool:
        return (self.datadir / seal.FILE).exists()

    def seal(self) -> None:
        """From its next start, neither it nor a copy of it can reach another server."""
        if not self.sealed:
            self.write_file(seal.FILE, seal.CONTENT)

    def write_file(self, name: str, text: str) -> None:
        """In the data directory."""
        (self.datadir / name).write_text(text, encoding="utf-8", errors="surrogateescape")
        (self.datadir / name).chmod(0o644)

    def client_environment(self) -> dict[str, str]:
        return {
            "PGHOST": str(self.socket_directory),
            "PGPORT": PORT,
            "PGUSER": SUPERUSER,
            "PGDATABASE": self.database,
            "PGPASSFILE": str(self._files / "no-passwords"),
            "PGSERVICEFILE": os.devnull,
            "PGSYSCONFDIR": str(self._files),
        }

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    def launch(self, cpus: Collection[int] = process.ALL_CPUS) -> None:
        """Start the postmaster without waiting for it."""
        self.write_settings()
        self.crashed_on_purpose = False
        (self.datadir / "postmaster.pid").unlink(missing_ok=True)
        own = {
            "listen_addresses": "",
            "port": PORT,
            "unix_socket_directories": str(self.socket_directory),
            "logging_collector": "off",
            "log_destination": "stderr",
            # A crash must end the round, and not be timed as a slow step.
            "restart_after_crash": "off",
        }
        argv = [*self.launcher, self.build.program("postgres"), "-D", self.datadir]
        environment = {**self.build.env, **(seal.environment(self.datadir) if self.sealed else {})}
        with self.log.open("ab") as log:
            self._postmaster = process.spawn(
                [*argv, *(f"--{name}={value}" for name, value in own.items())],
                env=environment,
                cwd=self.datadir,
                user=process.server_user(),
                stdout=log,
                # On QUIT the postmaster ends its backends; KILL would leave a busy one running.
                death_signal=signal.SIGQUIT,
                cpus=cpus,
                confinement=self._confinement(),
            )

    def _confinement(self) -> Confinement:
        calls = b""
        if self.sealed:
            calls = seal.system_call_filter(self.build.major, follows=self.follows)
        # Its files in /dev/shm hold rows, and all programs of the server's user could open them.
        needed = [path.resolve() for path in (self.workspace.path, self.datadir, self.build.prefix)]
        if not process.server_user() or any(path.is_relative_to(SHARED_MEMORY) for path in needed):
            return Confinement(calls)
        disks = frozenset(path.stat().st_dev for path in needed)
        return Confinement(calls, own_shared_memory=True, disks=disks)

    def write_settings(self) -> None:
        """Put the settings in a file, where a script's ALTER SYSTEM can outrank them as usual."""
        configuration = self.datadir / "postgresql.conf"
        if _INCLUDE not in configuration.read_bytes():
            with configuration.open("ab") as file:
                file.write(b"\n" + _INCLUDE)
        self.write_file(_SETTINGS_FILE, as_configuration(self.settings))

    def is_ready(self) -> bool:
        try:
            lines = (self.datadir / "postmaster.pid").read_bytes().splitlines()
        except FileNotFoundError:
            return False
        return len(lines) >= 8 and lines[7].strip() == b"ready"

    def wait_until_ready(self) -> None:
        while not self.is_ready():
            if self.pid is None:
                raise self._failure("would not start", "Check its settings against the log above.")
            self.deadline.check(f'the start of "{self.build.name}"')
            time.sleep(0.003)

    def check_alive(self, grace_seconds: float = 0.0) -> None:
        """Raise if the server has crashed. It takes a moment to end after a backend dies."""
        if self._postmaster and grace_seconds:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._postmaster.wait(grace_seconds)
        if self.pid is None:
            raise self._failure("crashed", "The end of its log, above, names the process.")

    def stop(self) -> None:
        """Shut down cleanly, with a checkpoint, so that the data directory can be copied."""
        self.check_alive()
        assert self._postmaster
        self._postmaster.send_signal(signal.SIGINT)
        process.wait_for_end(
            self._postmaster, self.deadline, f'the shutdown of "{self.build.name}"'
        )
        self._earlier_cpu += procfs.family_cpu_seconds(self._postmaster.pid)
        if self._postmaster.wait() != 0:
            raise self._failure("did not shut down cleanly", "Check that the disk has room.")

    def crash(self) -> None:
        """Stop at once with no checkpoint; the next start runs recovery."""
        if self._postmaster is None or self._postmaster.poll() is not None:
            return
        self.crashed_on_purpose = True
        self._postmaster.send_signal(signal.SIGQUIT)
        try:
            self._postmaster.wait(10)
        except subprocess.TimeoutExpired:
            procfs.send(self.pids(), signal.SIGKILL)
            self._postmaster.wait()

    def binary_sha256(self) -> str:
        """Of the program that the running postmaster was really loaded from."""
        argv = ["sha256sum", f"/proc/{self.pid}/exe"]
        return process.run(argv, user=process.server_user()).text.split()[0]

    def _failure(self, what: str, hint: str) -> RunFailed:
        error = RunFailed(
            f'the server of build "{self.build.name}" {what}',
            detail=process.tail_of_file(self.log),
            hint=hint,
        )
        raise_if_disk_is_full(error, self.workspace.path)
        return error


def as_configuration(settings: Mapping[str, str]) -> str:
    return "".join(f"{name} = '{_escape(value)}'\n" for name, value in settings.items())


def _escape(value: str) -> str:
    return value.replace("\\", "\\\\").replace("'", "''")
