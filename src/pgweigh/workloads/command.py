"""The `command` kind: any program, pointed at the side under test."""

from __future__ import annotations

import os
import shlex
from collections.abc import Hashable
from pathlib import Path

from pgweigh import process
from pgweigh.cluster.clock import Span
from pgweigh.errors import BadInput, RunFailed
from pgweigh.model import Point
from pgweigh.probes.behaviour import Behaviour, observe, write_marks
from pgweigh.study import BaseWorkload, Study, fields
from pgweigh.workloads.base import Rehearsal, RoundContext, Session, Step, Work, Workload
from pgweigh.workloads.context import Side
from pgweigh.workloads.patience import NeverEnds, Patience


class CommandSpec(BaseWorkload):
    prints = True
    runs_own_programs = True

    run: fields.Arguments

    def other_files(self, directory: Path) -> list[Path]:
        relative = (directory / word for word in self.run if not word.startswith("/"))
        return list(filter(os.path.isfile, relative))


class Command(Workload[CommandSpec]):
    Spec = CommandSpec
    writes = True

    @classmethod
    def inspect(cls, spec: CommandSpec, study: Study, point: Point) -> list[str]:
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
        self.snapshots = self.context.on_all_sides(self.context.set_up)

    def rehearse(self) -> Rehearsal:
        spec, label = self.spec, " ".join(" ".join(self.written.run).split())
        behaviours, unfinished, wrote = {}, {}, {}
        quickest: dict[Hashable, float] = {}
        for side in self.context.sides:
            patience = Patience(self.context.deadline, quickest)
            try:
                behaviours[side.name], wrote[side.name] = self._try_out(side, Step(label), patience)
            except NeverEnds as endless:
                unfinished[side.name] = endless.seconds
        self.writes = any(wrote.values())
        step = Step(
            label,
            behaviour=behaviours,
            unfinished=unfinished,
            repeatable=bool(spec.reset or not self.writes) and not spec.cold,
            warmup=None if spec.warmup is None else int(spec.warmup),
            singly=bool(spec.reset or spec.cold),
            pinned=False,
            foreign=True,
        )
        return Rehearsal((step,))

    def _try_out(self, side: Side, step: Step, patience: Patience) -> tuple[Behaviour, bool]:
        """Also whether it wrote anything."""
        with self.open(side, RoundContext(patience)) as session:

            def execute() -> float:
                with patience.trying(step.label):
                    return session.group.clock.seconds(session.run(step, 1).spans)

            if self.spec.warmup:
                session.before_turn(step)
                execute()
            session.before_turn(step)
            write_marks(session)  # a first use reads catalogs, which can write
            marks, behaviour = write_marks(session), observe(session, execute)
            session.finish(step)
            return behaviour, write_marks(session) != marks

    def open(self, side: Side, round_: RoundContext) -> CommandSession:
        return CommandSession(self, side, round_)


class CommandSession(Session):
    def __init__(self, workload: Command, side: Side, round_: RoundContext) -> None:
        super().__init__(workload.context, side, round_)
        self._argv = workload.spec.run
        self._writes = workload.writes
        self._snapshot = workload.snapshots[side.name]

    def begin(self) -> None:
        self.server = self.copy_of(self._snapshot, flush=self._writes)
        self.server.start()

    def prepare(self, step: Step) -> None:
        self.background.attend(self.server)

    def run(self, step: Step, executions: int) -> Work:
        return Work(executions, [self._execute() for _ in range(executions)])

    def _execute(self) -> Span:
        name, build = Path(self._argv[0]).name, self.side.build
        rest = build.env.get("PATH") or os.environ.get("PATH", os.defpath)
        paths = {"PGDATA": str(self.server.datadir), "PATH": f"{build.bindir}:{rest}"}
        status, span = self.run_client(self._argv, {**build.env, **paths})
        if status:
            how = f"exit status {status}" if status > 0 else f"signal {-status}"
            raise RunFailed(
                f'{name} failed on build "{build.name}" with {how}',
                detail=process.tail(self.printed()) or "It printed nothing.",
                hint=f"It was: {shlex.join(self._argv)[:300]}",
            )
        return span

    def cpu_seconds(self) -> float:
        """With the program's own, since that may be what a patch changes."""
        return super().cpu_seconds() + self.group.client_cpu_seconds()
