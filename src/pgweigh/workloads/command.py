"""The `command` kind: any program, pointed at the side under test."""

from __future__ import annotations

import os
import select
import shlex
import time
from pathlib import Path

from pgweigh import process
from pgweigh.cluster import procfs
from pgweigh.deadline import POLL_SECONDS
from pgweigh.errors import BadInput, RunFailed
from pgweigh.model import Point
from pgweigh.probes.behaviour import Behaviour
from pgweigh.study import Study, workload_at
from pgweigh.study.model import CommandWorkload
from pgweigh.workloads.base import Occasion, Rehearsal, Step, Work, Workload
from pgweigh.workloads.programs import NEXT_XID, ProgramSession
from pgweigh.workloads.stage import Side, Stage

_KEPT_BYTES = 1 << 20
_WRITTEN = f"{NEXT_XID}, pg_catalog.pg_current_wal_insert_lsn()"


class CommandSession(ProgramSession):
    def __init__(self, stage: Stage, side: Side, occasion: Occasion, snapshot: Path) -> None:
        super().__init__(stage, side, occasion, snapshot)
        assert isinstance(stage.spec, CommandWorkload)
        self._argv = stage.spec.run
        self._output = stage.workspace.new_path("command-output")
        self.stack.callback(self._output.unlink, missing_ok=True)
        self._own_cpu = 0.0

    def prepare(self, step: Step) -> None:
        self.background.attend(self.server)

    def before_turn(self, step: Step) -> None:
        self.start_afresh()

    def run(self, step: Step, executions: int) -> Work:
        return Work(executions, sum(self._execute() for _ in range(executions)))

    def _execute(self) -> float:
        name = Path(self._argv[0]).name
        self._output.touch(mode=0o600)
        with self._output.open("wb") as output:
            program = process.spawn(
                self._argv, env=self._environment(), cwd=self.stage.study.directory, stdout=output
            )
        started = time.perf_counter()
        try:
            self._wait(program.pid, name)
            seconds = time.perf_counter() - started
            # It is not yet reaped, so its clocks can be read and its process group ended.
            self._own_cpu += procfs.cpu_seconds(program.pid)
            self._own_cpu += procfs.reaped_cpu_seconds(program.pid)
        finally:
            process.kill(program)
        if status := program.returncode:
            self.server.check_alive(grace_seconds=0.3)
            how = f"exit status {status}" if status > 0 else f"signal {-status}"
            raise RunFailed(
                f'{name} failed on build "{self.side.name}" with {how}',
                detail=process.tail_of_file(self._output) or "It printed nothing.",
                hint=f"It was: {shlex.join(self._argv)[:300]}",
            )
        return seconds

    def _wait(self, pid: int, name: str) -> None:
        """Popen.wait with a time limit polls, which would round the time up."""
        descriptor = os.pidfd_open(pid)
        try:
            poller = select.poll()
            poller.register(descriptor, select.POLLIN)
            self.occasion.deadline.check(name)
            while not poller.poll(POLL_SECONDS * 1000):
                self.occasion.deadline.check(name)
        finally:
            os.close(descriptor)

    def _environment(self) -> dict[str, str]:
        build = self.side.build
        rest = build.env.get("PATH") or os.environ.get("PATH", os.defpath)
        return {
            **build.env,
            **self.server.client_environment(),
            "PGDATA": str(self.server.datadir),
            "PATH": f"{build.bindir}:{rest}",
        }

    def cpu_seconds(self) -> float:
        """With the program's own, since that may be what a patch changes."""
        return super().cpu_seconds() + self._own_cpu

    def printed(self) -> str:
        with self._output.open("rb") as file:
            file.seek(max(0, self._output.stat().st_size - _KEPT_BYTES))
            return file.read().decode(errors="surrogateescape")


class Command(Workload):
    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        assert isinstance(stage.spec, CommandWorkload)
        self._spec = stage.spec
        self._snapshots: dict[str, Path] = {}

    @classmethod
    def inspect(cls, study: Study, point: Point) -> list[str]:
        spec = workload_at(study, point)
        assert isinstance(spec, CommandWorkload)
        if any("\0" in word for word in spec.run):
            raise BadInput('"run" may not hold a zero byte')
        program = spec.run[0]
        # A bare name may be one of a build's programs, which are not there yet.
        if "/" in program and not os.access(study.directory / program, os.X_OK):
            raise BadInput(
                f'program "{program}" does not exist or is not executable',
                hint=f"A relative path starts from {study.directory}.",
            )
        return [shlex.join(spec.run)]

    def set_up(self) -> None:
        self._snapshots = self.stage.on_all_sides(self.stage.set_up)

    def rehearse(self) -> Rehearsal:
        spec = self._spec
        # With variables as written, so that all points of a sweep share it.
        written = self.stage.study.workloads[self.stage.point.workload]
        assert isinstance(written, CommandWorkload)
        label = " ".join(" ".join(written.run).split())
        trials = {side.name: self._try_out(side, Step(label)) for side in self.stage.sides}
        step = Step(
            label,
            behaviour={name: behaviour for name, (behaviour, _) in trials.items()},
            repeatable=all(repeatable for _, repeatable in trials.values()) and not spec.cold,
            warmup=None if spec.warmup is None else int(spec.warmup),
            singly=bool(spec.reset or spec.cold),
            after_restart=True,
            schedule="alternate",
            pinned=False,
        )
        return Rehearsal((step,))

    def _try_out(self, side: Side, step: Step) -> tuple[Behaviour, bool]:
        """Also whether it may be repeated: it wrote nothing, or `reset` undoes what it wrote."""
        with self.open(side, Occasion(self.stage.deadline)) as session:
            if self._spec.warmup:
                session.before_turn(step)
                session.run(step, 1)
            session.before_turn(step)
            session.monitor().ask(_WRITTEN)  # a first use reads catalogs, which can write
            written, cpu = session.monitor().ask(_WRITTEN), session.cpu_seconds()
            seconds = session.run(step, 1).seconds
            behaviour = Behaviour(seconds, session.cpu_seconds() - cpu)
            session.check_alive()
            wrote = session.monitor().ask(_WRITTEN) != written
            return behaviour, bool(self._spec.reset) or not wrote

    def open(self, side: Side, occasion: Occasion) -> CommandSession:
        return CommandSession(self.stage, side, occasion, self._snapshots[side.name])
