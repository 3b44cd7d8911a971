"""The one way to start a program: no shell, a clean environment, and no orphans."""

from __future__ import annotations

import contextlib
import functools
import grp
import os
import pwd
import re
import select
import shutil
import signal
import subprocess
import threading
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pgweigh import reaper
from pgweigh.confinement import Confinement
from pgweigh.deadline import POLL_SECONDS, Deadline
from pgweigh.errors import BadInput, RunFailed

Argv = Sequence[str | Path]
Stream = int | IO[bytes] | None

ALL_CPUS = frozenset(os.sched_getaffinity(0))
"""The CPUs that pgweigh was given, read before anything is pinned."""

_GIT_REDIRECTION = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|NAMESPACE|\w*OBJECT_DIRECTOR\w+|\w+_PATHSPECS)"
)
"""Set when pgweigh runs under a hook or `git rebase -x`."""

_RESERVED_GROUPS = range(65533, 65519, -1)
"""Distributions give these to no one, and a container's 65,536 IDs include them."""

# The parent-death signal fires when the spawning *thread* ends, so lasting threads spawn all.
# Children inherit a thread's confinement, so there is one for each.
_spawners: dict[Confinement | None, ThreadPoolExecutor] = {}
_choosing_spawner = threading.Lock()


class Process(subprocess.Popen[bytes]):
    """Once it is reaped its number may be reused, so the reaper must no longer know it."""

    def poll(self) -> int | None:
        if (status := super().poll()) is not None:
            reaper.forget([-self.pid])
        return status

    def wait(self, timeout: float | None = None) -> int:
        try:
            return super().wait(timeout)
        finally:
            if self.returncode is not None:
                reaper.forget([-self.pid])


@dataclass(frozen=True)
class User:
    name: str
    uid: int
    gid: int


@functools.cache
def server_user() -> User | None:
    """Who runs servers when pgweigh is root, which postgres refuses to be. Otherwise None."""
    if os.geteuid() != 0:
        return None
    name = os.environ.get("PGWEIGH_USER", "nobody")
    hint = "Set PGWEIGH_USER to an unprivileged account."
    try:
        entry = pwd.getpwnam(name)
    except KeyError:
        raise BadInput(f'there is no user "{name}" to run the servers', hint=hint) from None
    if entry.pw_uid == 0:
        raise BadInput(f'PostgreSQL refuses to run as "{name}"', hint=hint)
    return User(name, entry.pw_uid, _unused_group() if name == "nobody" else entry.pw_gid)


def _unused_group() -> int:
    """Many programs run as nobody, but none in this group, which alone may enter a workspace.

    The kernel also asks for equal groups before one process may look into another through /proc.
    A user ID without an account would not do, since initdb and pg_upgrade look up its name.
    """
    for gid in _RESERVED_GROUPS:
        try:
            grp.getgrgid(gid)
        except KeyError:
            return gid
    raise BadInput("no group is free for the servers", hint="Name an account in PGWEIGH_USER.")


def server_user_can_read(path: Path) -> bool:
    user = server_user()
    return user is None or run(["test", "-r", path], user=user, check=False).status == 0


def give_to_server_user(path: Path) -> None:
    """Hand a file or a tree that pgweigh made to the user that runs servers."""
    if user := server_user():
        run(["chown", "-R", "-h", f"{user.uid}:{user.gid}", "--", path])


def clean_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Ours, less all that could send a client or git elsewhere, or translate its output."""
    dropped = ("PG", "PSQL", "LC_", "LANG")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(dropped) and not _GIT_REDIRECTION.fullmatch(name)
    }
    return {**kept, "LC_ALL": "C", **(extra or {})}


def spawn(
    argv: Argv,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    user: User | None = None,
    stdin: Stream = subprocess.DEVNULL,
    stdout: Stream = subprocess.DEVNULL,
    stderr: Stream = subprocess.STDOUT,
    pass_fds: Sequence[int] = (),
    death_signal: signal.Signals = signal.SIGKILL,
    cpus: Collection[int] = ALL_CPUS,
    confinement: Confinement | None = None,
) -> Process:
    """Start a program in a session of its own. `env` adds to the clean environment.

    It gets `death_signal` if pgweigh dies, however that happens. SIGKILL goes to its whole
    process group; any other signal is the program's to pass on.
    """
    environment = clean_environment(env)
    program = str(argv[0])
    found = shutil.which(
        cwd / program if cwd and "/" in program else program, path=environment.get("PATH")
    )
    if found is None:
        raise RunFailed(f'program "{program}" was not found', hint="Install it, or add it to PATH.")
    launcher = [_setpriv(), "--pdeathsig", death_signal.name.removeprefix("SIG")]
    if user:
        launcher += [f"--reuid={user.uid}", f"--regid={user.gid}", "--clear-groups"]
        cwd = cwd or Path("/")
    command = [*launcher, "--", str(Path(found).absolute()), *map(str, argv[1:])]

    def start() -> Process:
        os.sched_setaffinity(0, cpus)  # children inherit this thread's CPUs
        child = Process(
            command,
            env=environment,
            cwd=cwd,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            pass_fds=pass_fds,
            start_new_session=True,
        )
        if death_signal == signal.SIGKILL:
            reaper.watch([-child.pid])
        return child

    return _spawner(confinement).submit(start).result()


def _spawner(confinement: Confinement | None) -> ThreadPoolExecutor:
    with _choosing_spawner:
        if confinement not in _spawners:
            thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="pgweigh-spawner")
            if confinement:
                thread.submit(confinement.apply_to_this_thread).result()
            _spawners[confinement] = thread
        return _spawners[confinement]


@functools.cache
def _setpriv() -> str:
    if found := shutil.which("setpriv"):
        return found
    raise RunFailed('program "setpriv" was not found', hint="Install util-linux 2.33 or later.")


def kill(process: Process) -> None:
    """End a spawned program with its process group, and wait for it."""
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def has_ended(process: Process) -> bool:
    """Unlike Popen.poll, this leaves it to be reaped, so that its CPU time can still be read."""
    try:
        return bool(os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT))
    except ChildProcessError:
        return True


def wait_for_end(process: Process, deadline: Deadline, activity: str) -> None:
    """Leaves it to be reaped. Popen.wait with a time limit polls, which would round a time up."""
    if process.returncode is None:
        with open(os.pidfd_open(process.pid), "rb", buffering=0) as descriptor:  # noqa: PTH123
            poller = select.poll()
            poller.register(descriptor, select.POLLIN)
            while not poller.poll(POLL_SECONDS * 1000):
                deadline.check(activity)


@dataclass(frozen=True)
class Finished:
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def errors(self) -> str:
        return self.stderr.decode(errors="replace")


def run(
    argv: Argv,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    user: User | None = None,
    feed: bytes | None = None,
    log: Path | None = None,
    deadline: Deadline | None = None,
    check: bool = True,
    death_signal: signal.Signals = signal.SIGKILL,
) -> Finished:
    """Run a program to its end. With `log`, its output is appended there and not returned."""
    name = Path(argv[0]).name
    with contextlib.ExitStack() as stack:
        output: Stream = stack.enter_context(log.open("ab")) if log else subprocess.PIPE
        process = spawn(
            argv,
            env=env,
            cwd=cwd,
            user=user,
            stdin=subprocess.DEVNULL if feed is None else subprocess.PIPE,
            stdout=output,
            stderr=output,
            death_signal=death_signal,
        )
        stack.enter_context(process)
        stack.callback(kill, process)
        while True:
            try:
                stdout, stderr = process.communicate(feed, POLL_SECONDS if deadline else None)
                break
            except subprocess.TimeoutExpired:
                feed = None  # communicate() keeps what it has not yet sent
                if deadline:
                    deadline.check(f'a call of "{name}"')
    finished = Finished(process.returncode, stdout or b"", stderr or b"")
    if check and finished.status != 0:
        raise RunFailed(
            f"{name} failed with exit status {finished.status}",
            detail=tail_of_file(log) if log else tail(finished.errors or finished.text),
            hint=f"The whole log is {log}." if log else None,
        )
    return finished


def tail(text: str, lines: int = 12) -> str:
    return "\n".join(line[:400] for line in text.strip().splitlines()[-lines:])


def end_of_file(path: Path, size: int = 1 << 20, errors: str = "surrogateescape") -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - size))
        return file.read().decode(errors=errors)


def tail_of_file(path: Path, lines: int = 12) -> str:
    try:
        return tail(end_of_file(path, 65536, errors="replace"), lines)
    except OSError:
        return ""
