"""perf attached to a whole server, with the processes and the servers that start later."""

from __future__ import annotations

import contextlib
import functools
import os
import select
import signal
import subprocess
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import psutil

from pgweigh import process
from pgweigh.cluster import Workspace, procfs, remove_tree
from pgweigh.deadline import POLL_SECONDS, Deadline
from pgweigh.errors import RunFailed

ENVIRONMENT = {"PERF_CONFIG": os.devnull, "DEBUGINFOD_URLS": ""}
Commands = Sequence[Sequence[str]]
"""A perf command, and others to try if it cannot start."""

# A server that starts while the barrier is open stops itself, so that perf misses nothing of it.
_BARRIER = 'if [ -e "$0/open" ]; then : > "$0/$$"; kill -STOP $$; fi; exec "$@"'
_ATTEMPTS = 5


class _Perf:
    """One perf process. It starts with its events off."""

    def __init__(
        self, command: Sequence[str], pids: Sequence[int], output: Path, user: process.User | None
    ) -> None:
        self.output = output
        self._log = output.with_suffix(".log")
        theirs, self._control = os.pipe()
        self._answers, acknowledge = os.pipe()
        targets = ",".join(map(str, pids))
        control = f"--control=fd:{theirs},{acknowledge}"
        try:
            with self._log.open("wb") as log:
                self._process = process.spawn(
                    ["perf", *command, "--delay=-1", control, "-p", targets, "-o", output],
                    env=ENVIRONMENT,
                    user=user,
                    stdout=log,
                    pass_fds=[theirs, acknowledge],
                )
        finally:
            os.close(theirs)
            os.close(acknowledge)

    def tell(self, word: str, deadline: Deadline) -> bool:
        """False if perf has ended, as it does with the last process that it watches."""
        with contextlib.suppress(BrokenPipeError):
            os.write(self._control, f"{word}\n".encode())
            poller = select.poll()
            poller.register(self._answers, select.POLLIN)
            while not poller.poll(POLL_SECONDS * 1000):
                deadline.check("the wait for perf")
            return bool(os.read(self._answers, 64))
        return False

    def stop(self, deadline: Deadline) -> None:
        while self._process.poll() is None:
            self._process.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(5 * POLL_SECONDS)
            deadline.check("the wait for perf")
        if self._process.returncode not in (0, -signal.SIGINT):
            raise self.failure()

    def failure(self) -> RunFailed:
        # The reason comes first, and then a page of advice.
        said = self._log.read_text(errors="replace").split("Error:")[-1]
        return RunFailed("perf failed", detail="\n".join(said.strip().splitlines()[:2]))

    def close(self) -> None:
        process.kill(self._process)
        os.close(self._control)
        os.close(self._answers)


class Attachment:
    """Attach, switch on for each turn, and detach; any number of times."""

    def __init__(self, workspace: Workspace, user: process.User | None) -> None:
        self._user = user
        self._barrier = workspace.server_directory("barrier")
        self._files = (workspace.server_directory if user else workspace.client_directory)("perf")
        self.launcher: process.Argv = ("sh", "-c", _BARRIER, self._barrier)
        self._perfs: list[_Perf] = []
        self._switch = threading.Lock()
        self._is_on = False
        self._barrier_closed = threading.Event()
        self._attacher: threading.Thread | None = None
        self._failure: Exception | None = None

    def attach(self, commands: Commands, roots: Iterable[int | None], deadline: Deadline) -> None:
        """To these processes with their descendants, and to servers that the launcher starts."""
        self._commands, self._deadline = commands, deadline
        for root in filter(None, roots):
            self._attach(root)
        self._barrier_closed.clear()
        (self._barrier / "open").touch()
        self._attacher = threading.Thread(target=self._attach_arrivals, daemon=True)
        self._attacher.start()

    def _attach(self, root: int) -> None:
        for command in self._commands:
            for _ in range(_ATTEMPTS):
                pids = procfs.family(root)
                output = self._files / f"{root}.data"
                output.unlink(missing_ok=True)
                perf = _Perf(command, pids, output, self._user)
                self._perfs.append(perf)
                attached = perf.tell("enable" if self._is_on else "disable", self._deadline)
                now = procfs.family(root)
                if attached and set(now) <= set(pids):
                    return
                self._perfs.pop().close()
                if now == pids:
                    break  # it was not a process coming or going that was in the way
        raise perf.failure()

    def _attach_arrivals(self) -> None:
        while not self._barrier_closed.wait(0.01):
            for mark in self._barrier.glob("[0-9]*"):
                with contextlib.suppress(psutil.NoSuchProcess):
                    arrival = psutil.Process(int(mark.name))
                    if arrival.status() == psutil.STATUS_STOPPED and self._has_launched(arrival):
                        mark.unlink()
                        try:
                            with self._switch:
                                self._attach(arrival.pid)
                        except RunFailed as error:
                            self._failure = error
                        finally:
                            arrival.resume()

    def _has_launched(self, arrival: psutil.Process) -> bool:
        return str(self._barrier) in arrival.cmdline()

    @contextlib.contextmanager
    def switched_on(self) -> Iterator[None]:
        self._set(on=True)
        yield
        self._set(on=False)

    def _set(self, *, on: bool) -> None:
        with self._switch:
            self._is_on = on
            for perf in self._perfs:
                perf.tell("enable" if on else "disable", self._deadline)

    @contextlib.contextmanager
    def detached(self) -> Iterator[list[Path]]:
        """The files that perf wrote, named after each postmaster; removed afterwards."""
        self._close_barrier()
        if self._failure:
            raise self._failure
        for perf in self._perfs:
            perf.stop(self._deadline)
        yield [perf.output for perf in self._perfs]
        self._discard()

    def _close_barrier(self) -> None:
        (self._barrier / "open").unlink(missing_ok=True)
        self._barrier_closed.set()
        if self._attacher:
            self._attacher.join()

    def _discard(self) -> None:
        while self._perfs:
            perf = self._perfs.pop()
            perf.close()
            perf.output.unlink(missing_ok=True)

    def close(self) -> None:
        self._close_barrier()
        self._discard()
        remove_tree(self._barrier)
        remove_tree(self._files)


def who_may_run(commands: Commands, check: Callable[[Path], object]) -> process.User | None:
    """Try perf on a process of the server's user, and `check` what it wrote. Raises RunFailed.

    Root in a container may not watch another user's process, but that user may.
    """
    trial = functools.partial(_try, commands, check)
    try:
        trial(None)
    except RunFailed:
        if not (user := process.server_user()):
            raise
        trial(user)
        return user
    return None


def _try(commands: Commands, check: Callable[[Path], object], user: process.User | None) -> None:
    pipe = subprocess.PIPE
    with (
        Workspace() as workspace,
        contextlib.closing(Attachment(workspace, user)) as attachment,
        process.spawn(["cat"], user=process.server_user(), stdin=pipe, stdout=pipe) as target,
    ):
        assert target.stdin and target.stdout
        os.write(target.stdin.fileno(), b"\n")
        target.stdout.read(1)  # it has become cat, and its user's own
        attachment.attach(commands, [target.pid], Deadline(60))
        with attachment.switched_on():
            target.communicate(b"\n" * 100_000)
        with attachment.detached() as (output,):
            check(output)
