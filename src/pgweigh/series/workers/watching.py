"""Runs a job in a process of its own, and ends it if it takes too much time, memory or disk."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from pgweigh import hardware, process
from pgweigh.builds.cache import cache_dir, make_directory
from pgweigh.builds.pruning import cache_size, keep_cache_within_size
from pgweigh.cluster import procfs
from pgweigh.cluster.workspace import scratch_parent
from pgweigh.deadline import Deadline
from pgweigh.engine.progress import Progress
from pgweigh.errors import OutOfTime, PgweighError, RunFailed
from pgweigh.series.workers import messages
from pgweigh.series.workers.jobs import Fault, Job, Outcome
from pgweigh.study import describe_size
from pgweigh.temporary import claimed_directory

_HOUR = 3600
_TICK_SECONDS = 0.5
_LONGEST_TICK = 5.0
"""A longer one means that pgweigh was suspended, which is not the job's time."""
_SECONDS_TO_CLEAN_UP = 5
_ROOM_FOR_A_JOB = 5 << 30
_FAULTS: dict[str, Fault] = {"starting": "machine", "preparing its baseline": "baseline"}
"""By stage. In the others it is the build's."""


@dataclass(frozen=True)
class Limits:
    silence: float = _HOUR / 4
    building: float = 2 * _HOUR
    grace: float = _HOUR / 4
    """On top of twice --max-time."""
    longest: float = 6 * _HOUR
    """For a stage that has no other limit."""
    memory: float = 0.75
    """This share of the machine's."""
    disk: float = 0.9
    """This share of what was free when the job began."""


LIMITS = Limits()


def attempt(job: Job, progress: Progress, wanted: Deadline | None = None) -> Outcome:
    """It is given up when `wanted` ends."""
    with contextlib.ExitStack() as stack:
        cache_size()  # a bad one is refused before the work
        stack.callback(keep_cache_within_size)
        job.path.parent.mkdir(parents=True, exist_ok=True)
        # All that the child makes lies in these, so that it goes however the child ends.
        places = scratch_parent(), make_directory(cache_dir() / "jobs", 0o700), job.path.parent
        scratch, own, beside = (stack.enter_context(claimed_directory(p)) for p in places)
        scratch.chmod(0o755)
        ours, theirs = map(stack.enter_context, multiprocessing.Pipe())
        with (own / "log").open("wb") as log, theirs:
            child = process.spawn(
                [sys.executable, "-X", "utf8", "-Pm", "pgweigh.series.workers.child"],
                env=_environment(scratch),
                stdin=theirs.fileno(),
                stdout=log,
            )
        stack.callback(_end, child)
        watch = _Watch(job, child, own / "log", [scratch, own])
        try:
            task = dataclasses.replace(job, path=beside.absolute() / "run"), job.path, own
            watch.follow(ours, task, progress, wanted or Deadline())
        except PgweighError as error:
            return watch.outcome(error)
        (beside / "run").rename(job.path)
        return watch.outcome(None)


def _environment(scratch: Path) -> dict[str, str]:
    own = {name: value for name, value in os.environ.items() if name.startswith("PG")}
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    return own | {"PGWEIGH_SCRATCH": str(scratch), "TMPDIR": str(scratch), "PYTHONPATH": path}


def _family(child: process.Process) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        if child.poll() is None:
            top = psutil.Process(child.pid)
            return [top, *top.children(recursive=True)]
    return []


def _end(child: process.Process) -> None:
    family = _family(child)
    try:
        child.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_SECONDS_TO_CLEAN_UP)
    finally:
        process.kill(child)
        for each in family:
            with contextlib.suppress(psutil.Error):
                each.kill()


class _Watch:
    def __init__(self, job: Job, child: process.Process, log: Path, disks: list[Path]) -> None:
        self._job, self._child, self._log = job, child, log
        self._free = {path: shutil.disk_usage(path).free for path in disks}
        self._began = self._looked = time.monotonic()
        self._stage, self._silent = "starting", 0.0
        self._spent: dict[str, float] = defaultdict(float)
        self._fault: Fault | None = None

    def outcome(self, error: PgweighError | None) -> Outcome:
        fault = self._fault or _FAULTS.get(self._stage, "build")
        return Outcome(time.monotonic() - self._began, self._spent["measuring"], error, fault)

    def follow(self, line: Connection, task: object, progress: Progress, wanted: Deadline) -> None:
        """Until the job is done. Raises its error."""
        while True:
            message = messages.receive(line) if line.poll(_TICK_SECONDS) else []
            if message not in ([], None):
                self._silent = 0.0
            wanted.check("a job that was given up")
            self._look(at_once=not message or message[0] not in ("say", "status"))
            match message:
                case None:
                    detail = messages.printable(process.tail_of_file(self._log))
                    raise RunFailed(f"the review of {self._job.name} crashed", detail or None)
                case ["task"]:
                    line.send(task)
                case ["stage", stage]:
                    self._stage = stage
                case ["failed", fault, *fields]:
                    self._fault = fault
                    raise messages.error_of(fields)
                case ["done"]:
                    return
                case _:
                    messages.pass_on(message, progress)

    def _look(self, *, at_once: bool) -> None:
        now = time.monotonic()
        if not at_once and now - self._looked < _TICK_SECONDS:
            return
        tick, self._looked = min(now - self._looked, _LONGEST_TICK), now
        self._spent[self._stage] += tick
        self._silent += tick
        self._check_time()
        self._check_memory()
        for path, free in self._free.items():
            if (taken := free - shutil.disk_usage(path).free) >= LIMITS.disk * free:
                self._fault = "machine" if free < _ROOM_FOR_A_JOB else None
                detail = f"It took {describe_size(taken)} in {path.parent}."
                raise RunFailed(f"{self._job.name} was stopped before it filled the disk", detail)

    def _check_time(self) -> None:
        stage, study = self._stage, self._job.study
        limit, silence = LIMITS.longest, LIMITS.silence
        if stage == "building":
            limit = LIMITS.building
        elif stage == "measuring" and study.options.max_time and not study.checks:
            limit = 2 * study.options.max_time + LIMITS.grace
        # A wait for another pgweigh, a large restore and a test suite are rightly silent for long.
        if stage in _FAULTS or (stage == "measuring" and (study.options.setup or study.checks)):
            silence = math.inf
        if self._spent[stage] > limit:
            raise OutOfTime(f"{self._job.name} was stopped after {_said(limit)} of {stage}")
        if self._silent > silence:
            raise OutOfTime(f"{self._job.name} made no progress for {_said(silence)} of {stage}")

    def _check_memory(self) -> None:
        most, machine = LIMITS.memory * hardware.usable_memory(), psutil.virtual_memory()
        # Listing the machine's processes is too dear to be done all through a timing.
        if machine.total - machine.available > most:
            kilobytes = sum(procfs.status_number(p.pid, "RssAnon") for p in _family(self._child))
            if kilobytes << 10 > most:
                size = describe_size(kilobytes << 10)
                raise RunFailed(f"{self._job.name} was stopped when it held {size} of memory")


def _said(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:.0f} s"
