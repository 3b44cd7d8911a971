"""The `command` kind: any program, pointed at the side under test."""

from __future__ import annotations

import dataclasses
import os
import shlex
from collections.abc import Hashable, Iterator
from pathlib import Path

from pgweigh import process
from pgweigh.cluster.clock import Span
from pgweigh.errors import BadInput, RunFailed
from pgweigh.model import Note, Point
from pgweigh.probes.behaviour import Behaviour, observe, write_marks
from pgweigh.study import BaseWorkload, Study, fields
from pgweigh.workloads.base import Rehearsal, RoundContext, Session, Step, Work, Workload
from pgweigh.workloads.context import Side
from pgweigh.workloads.patience import NeverEnds, Patience
from pgweigh.workloads.throughput import Done, Tally, is_unequal

_NO_TOTALS = ("tps", "memory")


class CommandSpec(BaseWorkload):
    gives = ("tps", *BaseWorkload.gives)
    prints = True
    runs_own_programs = True

    run: fields.Arguments

    def other_files(self, directory: Path) -> list[Path]:
        relative = (directory / word for word in self.run if not word.startswith("/"))
        return list(filter(os.path.isfile, relative))


class Command(Workload[CommandSpec]):
    Spec = CommandSpec
    writes = True
    counts_work = True
    """The sessions find out how many transactions each execution did."""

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
        self._done: dict[str, Done] = {}
        quickest: dict[Hashable, float] = {}
        for side in self.context.sides:
            patience = Patience(self.context.deadline, quickest)
            try:
                behaviours[side.name], wrote[side.name] = self._try_out(side, Step(label), patience)
            except NeverEnds as endless:
                unfinished[side.name] = endless.seconds
        self.writes = any(wrote.values())
        unequal = is_unequal(self._done.values())
        if unequal and {"time", "cpu"} & set(self.context.metrics):
            metrics = tuple(dict.fromkeys(["tps", *self.context.metrics]))
            self.context = dataclasses.replace(self.context, metrics=metrics)
        self.counts_work = "tps" in self.context.metrics
        repeatable = bool(spec.reset or not self.writes) and not spec.cold
        warmup = None if spec.warmup is None else int(spec.warmup)
        step = Step(
            label,
            behaviour=behaviours,
            unfinished=unfinished,
            repeatable=repeatable,
            # A session must know which executions to leave out of its rate.
            warmup=int(repeatable) if warmup is None and self.counts_work else warmup,
            singly=bool(spec.reset or spec.cold),
            pinned=False,
            pausable=not (unequal or self.counts_work),  # its own clock would run on
            foreign=True,
        )
        return Rehearsal((step,), tuple(self._unequal_work(label)) if unequal else ())

    def _unequal_work(self, label: str) -> Iterator[Note]:
        text = (
            "The program does not do a fixed number of transactions, so only tps compares the "
            "builds."
        )
        for name in self.context.metrics if len(self.context.sides) > 1 else ():
            own = self.context.study.metrics.get(name)
            if own.read == "delta" if own else name not in _NO_TOTALS:
                yield Note(text, label, name, level="voids")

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
            wrote = write_marks(session) != marks
            session.finish(step)
            if session.tally and (done := session.tally.of_last_turn()):
                self._done[side.name] = done
            return behaviour, wrote

    def open(self, side: Side, round_: RoundContext) -> CommandSession:
        return CommandSession(self, side, round_)


class CommandSession(Session):
    def __init__(self, workload: Command, side: Side, round_: RoundContext) -> None:
        super().__init__(workload.context, side, round_)
        self._argv = workload.spec.run
        self._writes = workload.writes
        self._snapshot = workload.snapshots[side.name]
        timed = round_.purpose in ("timing", "layout")
        self.tally = Tally(self) if workload.counts_work and timed else None

    def begin(self) -> None:
        self.server = self.copy_of(self._snapshot, flush=self._writes)
        self.server.start()

    def prepare(self, step: Step) -> None:
        self.background.attend(self.server)

    def before_turn(self, step: Step) -> None:
        if self.tally:
            self.tally.end_turn()
        super().before_turn(step)
        if self.tally:
            self.tally.begin_turn()

    def finish(self, step: Step) -> dict[str, float]:
        self.server.check_alive()
        if not self.tally:
            return {}
        self.tally.end_turn()
        done = self.tally.after(step.warmup or 0)
        return {"tps": done.transactions / done.seconds} if done else {}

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
        if self.tally:
            self.tally.add(self.group.clock.seconds([span]))
        return span

    def cpu_seconds(self) -> float:
        """With the program's own, since that may be what a patch changes."""
        return super().cpu_seconds() + self.group.client_cpu_seconds()
