"""`instructions` from valgrind, for machines without the counter.

Each process writes its count to a file, and starts again from zero, when it is asked to,
before it forks, and when it ends. So every instruction is in exactly one file.
"""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
import threading
from collections.abc import Iterator

import psutil

from pgweigh import process
from pgweigh.cluster import Server, Workspace, procfs, remove_tree
from pgweigh.deadline import Deadline
from pgweigh.errors import OutOfTime, RunFailed
from pgweigh.probes.base import Probe, Reading, Subject
from pgweigh.probes.new_backends import new_backends_awaited

# valgrind and vgdb name their pipes after these, which postgres overwrites with its process title.
_NAMING_VARIABLES = ("USER", "LOGNAME", "HOST", "HOSTNAME")
# Counting is ten times slower than merely running under valgrind, so it waits for a step,
# unless the server starts during one.
_LAUNCH = (
    'on=no; if [ -e "$0/counting" ]; then on=yes; fi; '
    f"unset {' '.join(_NAMING_VARIABLES)}; "
    # valgrind counts each byte of a `rep` instruction, so have glibc use its vector loops.
    "never=2000000000; export GLIBC_TUNABLES=${GLIBC_TUNABLES:+$GLIBC_TUNABLES:}"
    "glibc.cpu.x86_rep_stosb_threshold=$never:glibc.cpu.x86_rep_movsb_threshold=$never; "
    'exec valgrind --command-line-only=yes --tool=callgrind --instr-atstart=$on "$@"'
)
_WOKEN_BY_THE_CLOCK = re.compile(rb"\) (BgBufferSync|XLogBackgroundFlush)\n")
"""The background writer and the WAL writer, of which one tick can outweigh a short step."""
_SWITCH_SECONDS = 0.7
"""About the CPU time that switching off and on again costs: all code is translated anew."""
_ANSWER_SECONDS = 120
_TOTAL = re.compile(rb"^totals: (\d+)\n", re.MULTILINE)


class CallgrindProbe(Probe):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._files = workspace.server_directory("callgrind")
        pattern = str(self._files).replace("%", "%%")
        self.launcher = (
            *("sh", "-c", _LAUNCH, self._files, "--quiet"),
            f"--callgrind-out-file={pattern}/out.%p",
            f"--vgdb-prefix={self._files}/vgdb",
            "--dump-before=fork_process",
            # It is chance whether statistics fall due, and whether the client must be waited for.
            *("--toggle-collect=pgstat_report_stat", "--toggle-collect=secure_read"),
            "--collect-atstart=yes",
            # A forked process answers vgdb only under the first; the second spares other programs.
            *("--trace-children=yes", "--trace-children-skip=*"),
        )
        # The server is about 50 times slower, so its timers must be, or they fire within a step.
        self.settings = {
            "autovacuum_naptime": "50min",
            "checkpoint_timeout": "250min",
            "bgwriter_delay": "10s",
            "wal_writer_delay": "10s",
        }
        self._asked_at: dict[int, float] = {}
        """For the processes that are counting: their CPU time when they last answered."""
        self._in_turn = threading.Event()
        self._saver: threading.Thread | None = None

    @contextlib.contextmanager
    def watch(self, subject: Subject, step: str) -> Iterator[list[Reading]]:
        readings: list[Reading] = []
        self._stop_saving()
        for pid in subject.server.pids():
            if pid not in self._asked_at:
                self._ask(pid, subject.server.deadline, "instrumentation", "on")
                self._ask(pid, subject.server.deadline, "zero")
        self._collect(subject.server)
        (self._files / "counting").touch()
        with new_backends_awaited(subject):
            yield readings
        (self._files / "counting").unlink()
        if count := self._collect(subject.server):
            readings.append(Reading("instructions", count))
        else:
            self.explain_gap(subject, step, ["instructions"], "the server did no work")
        self._in_turn.clear()
        self._saver = threading.Thread(target=self._save_time, args=[subject.server], daemon=True)
        self._saver.start()

    def _collect(self, server: Server) -> int:
        """All that was counted since the last call."""
        for pid in server.pids():
            if procfs.cpu_seconds(pid) != self._asked_at.get(pid):
                self._ask(pid, server.deadline, "dump")
        count = 0
        for path in self._files.glob("out.*"):
            dump = path.read_bytes()
            if total := _TOTAL.search(dump):  # the line that is written last
                count += 0 if _WOKEN_BY_THE_CLOCK.search(dump) else int(total[1])
                path.unlink()
        return count

    def _ask(self, pid: int, deadline: Deadline, *command: str) -> None:
        """A process may be too young to answer, or end instead."""
        options = [f"--vgdb-prefix={self._files}/vgdb", f"--pid={pid}", "--max-invoke-ms=1"]
        patience = Deadline(_ANSWER_SECONDS, parent=deadline)
        try:
            while _is_under_valgrind(pid):
                if _vgdb([*options, *command], pid, patience):
                    self._asked_at[pid] = procfs.cpu_seconds(pid)
                    return
                patience.sleep(0.05, "the wait for valgrind")
        except OutOfTime:
            deadline.check("the wait for valgrind")
            raise RunFailed(
                "a server process under valgrind does not answer",
                hint="vgdb needs to be allowed to use ptrace.",
            ) from None

    def _save_time(self, server: Server) -> None:
        """Between turns, stop counting in a process that has much to do."""
        while not self._in_turn.wait(0.1):
            for pid, asked_at in list(self._asked_at.items()):
                if procfs.cpu_seconds(pid) - asked_at > _SWITCH_SECONDS:
                    with contextlib.suppress(RunFailed):  # the next turn meets the same trouble
                        self._ask(pid, server.deadline, "instrumentation", "off")
                    del self._asked_at[pid]

    def _stop_saving(self) -> None:
        self._in_turn.set()
        if self._saver:
            self._saver.join()

    def close(self) -> None:
        self._stop_saving()
        remove_tree(self._files)

    def try_out(self) -> None:
        """Raise RunFailed unless a sleeping process under valgrind can be reached."""
        pipe = subprocess.PIPE
        argv = [*self.launcher, "cat"]
        with process.spawn(argv, user=process.server_user(), stdin=pipe, stdout=pipe) as target:
            assert target.stdin and target.stdout
            with contextlib.suppress(BrokenPipeError):
                os.write(target.stdin.fileno(), b"ready\n")
            complaints = b""
            while (line := target.stdout.readline()) != b"ready\n":
                if not line:
                    raise RunFailed(process.tail(complaints.decode(errors="replace"), 3))
                complaints += line
            try:
                self._ask(target.pid, Deadline(20), "dump")
            except OutOfTime:
                raise RunFailed("vgdb gets no answer; it needs ptrace") from None


def _vgdb(arguments: list[str], pid: int, deadline: Deadline) -> bool:
    unset = [f"--unset={name}" for name in _NAMING_VARIABLES]
    vgdb = process.spawn(["env", *unset, "vgdb", *arguments], user=process.server_user())
    try:
        while _is_under_valgrind(pid):  # vgdb would wait for ever on a process that has ended
            with contextlib.suppress(subprocess.TimeoutExpired):
                return vgdb.wait(0.05) == 0
            deadline.check("the wait for valgrind")
        return False
    finally:
        process.kill(vgdb)


def _is_under_valgrind(pid: int) -> bool:
    """Not once it has ended, or if it is another program that the server has started."""
    with contextlib.suppress(psutil.Error):
        return any("--tool=callgrind" in word for word in psutil.Process(pid).cmdline())
    return False
