"""Call stacks of a whole server, sampled by perf."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pgweigh import process
from pgweigh.cluster import Workspace
from pgweigh.deadline import Deadline
from pgweigh.errors import BadInput, RunFailed
from pgweigh.model import Note, Point, Profile
from pgweigh.probes.base import Probe, Reading, Subject
from pgweigh.probes.folding import Samples
from pgweigh.probes.perf import ENVIRONMENT, Attachment, Commands, who_may_run
from pgweigh.probes.perf_buffers import buffer_sizes

_SAMPLES = 1500
"""Aimed at for each step, build and round. Each holds a copy of the stack."""
_SHORTEST_PERIOD = 0.00025
_STACK_BYTES = 32768
_MOST_BYTES = 1 << 30
_TRIAL_BUFFER_BYTES = 128 << 10
_WORTH_A_NOTE = 0.05
_WITH_KERNEL = ("--event=cpu-clock:uk",)
_USER_SPACE = ("--event=cpu-clock:u", "--user-callchains")


def period_for(cpu_seconds: float) -> float:
    return max(_SHORTEST_PERIOD, cpu_seconds / _SAMPLES)


def _commands(period: float, scope: tuple[str, ...], sizes: Sequence[int]) -> Commands:
    record = [
        *("record", *scope, f"--count={round(period * 1e9)}"),
        *(f"--call-graph=dwarf,{_STACK_BYTES}", f"--max-size={_MOST_BYTES}B"),
        *("--no-buildid", "--no-buildid-cache", "--no-bpf-event"),
    ]
    return [[*record, f"--mmap-pages={size >> 10}K"] for size in sizes]


def _script(data: Path, user: process.User | None, deadline: Deadline | None) -> str:
    options = ["--fields=pid,ip,sym,dso", "--no-inline", "--max-stack=2048", "--show-lost-events"]
    argv = ["perf", "script", "--force", *options, f"--input={data}"]
    return process.run(argv, env=ENVIRONMENT, user=user, deadline=deadline).text


@dataclass(frozen=True)
class _Permission:
    user: process.User | None
    scope: tuple[str, ...]


@functools.cache
def permission_to_sample() -> _Permission:
    """Who can sample a server, and how much of it. Raises BadInput if nobody can."""
    if not shutil.which("perf"):
        raise BadInput(
            "--profile needs perf, which was not found",
            hint="Install it: linux-perf on Debian, linux-tools-generic on Ubuntu, perf elsewhere.",
        )
    for scope in (_WITH_KERNEL, _USER_SPACE):
        try:
            commands = _commands(_SHORTEST_PERIOD, scope, [_TRIAL_BUFFER_BYTES])
            return _Permission(who_may_run(commands, Path.stat), scope)
        except RunFailed as error:
            reason = error.detail or error.message
    raise BadInput(
        "--profile needs perf, which cannot sample here",
        detail=reason,
        hint="It takes perf 5.10 or later, and `sysctl kernel.perf_event_paranoid=2` or less. "
        "A container must also allow perf_event_open, as with --cap-add PERFMON.",
    )


def buffers_for(builds: int) -> list[int]:
    """Raises BadInput if so many builds cannot be sampled at once."""
    as_ourselves = permission_to_sample().user is None
    if sizes := buffer_sizes(builds, os.cpu_count() or 1, as_ourselves=as_ourselves):
        return sizes
    raise BadInput(
        f"--profile cannot lock enough memory for perf's buffers on {builds} builds",
        hint="Profile fewer builds, or raise `ulimit -l` or kernel.perf_event_mlock_kb.",
    )


class ProfileProbe(Probe):
    def __init__(self, workspace: Workspace, periods: Mapping[str, float], builds: int) -> None:
        """`periods` are the CPU seconds between samples, by step."""
        super().__init__()
        self._periods = periods
        self._sizes = buffers_for(builds)
        self._permission = permission_to_sample()
        self._perf = Attachment(workspace, self._permission.user)
        self.launcher = self._perf.launcher
        self._samples: dict[tuple[str, str], Samples] = defaultdict(Samples)
        self._overflowed: set[str] = set()

    def prepare(self, subject: Subject, step: str) -> None:
        commands = _commands(self._periods[step], self._permission.scope, self._sizes)
        roots = [subject.server.pid, subject.follower.server.pid if subject.follower else None]
        self._perf.attach(commands, roots, subject.server.deadline)

    @contextlib.contextmanager
    def watch(self, subject: Subject, step: str) -> Iterator[list[Reading]]:
        with self._perf.switched_on():
            yield []
            subject.settle()

    def finish(self, subject: Subject, step: str) -> None:
        with self._perf.detached() as outputs:
            for data in outputs:
                if data.stat().st_size >= _MOST_BYTES:
                    self._overflowed.add(step)
                else:
                    script = _script(data, self._permission.user, subject.server.deadline)
                    self._samples[step, _role(subject, int(data.stem))].add(
                        script, subject.group.bystanders
                    )

    def close(self) -> None:
        self._perf.close()

    def profile(
        self, point: Point, step: str, build: str, index: int, executions: int, server: str = ""
    ) -> Profile:
        samples = Samples() if step in self._overflowed else self._samples[step, server]
        kept = samples.stacks.total()
        remarks = {
            "perf's data passed 1 GB, so a round is left out.": step in self._overflowed,
            "perf lost samples; the rest stand for them.": samples.lost > _WORTH_A_NOTE * kept,
            "Its postgres has too few symbols: time in unnamed functions is shown as [postgres]. "
            "Compile it for a full profile.": samples.share_in("[postgres]") > _WORTH_A_NOTE,
            "Some stacks were too deep or could not be unwound, so the time with callees of "
            "outer functions may read low.": samples.share_truncated() > _WORTH_A_NOTE,
        }
        notes = [Note(text, step, build=build) for text, applies in remarks.items() if applies]
        if self._permission.scope == _USER_SPACE:
            notes.append(Note("Time in the kernel is left out: perf may sample only user space."))
        return Profile(
            point,
            step,
            build,
            index,
            0 if step in self._overflowed else executions,
            self._periods[step] * (1 + samples.lost / (kept or 1)),
            samples.folded(),
            tuple(notes),
            server,
        )


def _role(subject: Subject, postmaster: int) -> str:
    if not subject.follower:
        return ""
    return "follower" if postmaster == subject.follower.server.pid else "primary"
