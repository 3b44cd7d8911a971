"""`instructions` from the processor's own counter."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from pgweigh import process
from pgweigh.cluster import Workspace
from pgweigh.errors import RunFailed
from pgweigh.probes.base import Probe, Reading, Subject, Unreadable
from pgweigh.probes.new_backends import new_backends_awaited
from pgweigh.probes.perf import Attachment, Commands, who_may_run

EVENT = "instructions:u"
_WHOLE_TIME = 99.9


def _commands() -> Commands:
    # Scaling would take the time on a hybrid CPU's other kind of core for time not counted.
    return [["stat", "--no-scale", "--field-separator=;", f"--event={EVENT}"]]


def read_count(text: str) -> float:
    """The sum of perf's lines: a hybrid CPU has one for each kind of core."""
    lines = [line.split(";") for line in text.splitlines() if line.count(";") >= 4]
    lines = [fields for fields in lines if fields[0] not in ("", "<not supported>")]
    if not lines:
        raise Unreadable("this machine has no such counter")
    if sum(float(fields[4]) for fields in lines) < _WHOLE_TIME:
        raise Unreadable("the processor's counters were shared with another program")
    return sum(float(fields[0]) for fields in lines if fields[0] != "<not counted>")


def counting_user() -> process.User | None:
    """Who can count a server's instructions. Raises RunFailed if nobody can."""

    def check(output: Path) -> None:
        try:
            if not read_count(output.read_text()):
                raise Unreadable("the counter stands still")
        except Unreadable as error:
            raise RunFailed(str(error)) from None

    return who_may_run(_commands(), check)


class PerfStatProbe(Probe):
    def __init__(self, workspace: Workspace, user: process.User | None) -> None:
        super().__init__()
        self._perf = Attachment(workspace, user)
        self.launcher = self._perf.launcher

    @contextlib.contextmanager
    def watch(self, subject: Subject, step: str) -> Iterator[list[Reading]]:
        readings: list[Reading] = []
        self._perf.attach(_commands(), [subject.server.pid], subject.server.deadline)
        with self._perf.switched_on(), new_backends_awaited(subject):
            yield readings
        with self._perf.detached() as outputs:
            try:
                if not outputs:
                    raise Unreadable("no server ran")
                count = sum(read_count(output.read_text()) for output in outputs)
                readings.append(Reading("instructions", count))
            except Unreadable as error:
                self.explain_gap(subject, step, ["instructions"], str(error))

    def close(self) -> None:
        self._perf.close()
