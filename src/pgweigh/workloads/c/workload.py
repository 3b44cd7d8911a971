"""A microbenchmark's steps, and how many calls of each make one execution."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pgweigh.builds.installation import new_directory
from pgweigh.errors import BadInput
from pgweigh.model import Note, Point
from pgweigh.probes.behaviour import Behaviour, observe
from pgweigh.study import BaseWorkload, Study, fields
from pgweigh.workloads.base import Rehearsal, RoundContext, Step, Workload, inspect_setup
from pgweigh.workloads.c.module import compile_module, included_files, written_steps
from pgweigh.workloads.c.session import CSession, StepFailed
from pgweigh.workloads.context import Side
from pgweigh.workloads.patience import NeverEnds, Patience

_BATCH_SECONDS = 0.005
"""Beside so much work, the round trip that starts it vanishes."""
_TRIAL_SECONDS = 0.02
_NEARLY_EMPTY = 1.3
_NO_STEP = "Write one as PGWEIGH_STEP(name) { pgweigh_keep(f(x)); }."


class MicrobenchmarkSpec(BaseWorkload):
    in_one_backend = links_own_code = True

    source: fields.File

    def other_files(self, directory: Path) -> list[Path]:
        return included_files(self.source) if self.source.is_file() else []


@dataclass
class _Trial:
    """One build alone."""

    names: list[str] = field(default_factory=list)
    per_call: dict[str, Behaviour] = field(default_factory=dict)
    """By step; the empty loop has no name."""
    failed: dict[str, str] = field(default_factory=dict)
    unfinished: dict[str, float] = field(default_factory=dict)


class Microbenchmark(Workload[MicrobenchmarkSpec]):
    Spec = MicrobenchmarkSpec

    @classmethod
    def inspect(cls, spec: MicrobenchmarkSpec, study: Study, point: Point) -> list[str]:
        for key in ("reset", "cold"):
            if getattr(spec, key):
                raise BadInput(f'"{key}" has no meaning for steps in C', hint="Remove it.")
        inspect_setup(spec, point)
        files = [spec.source, *included_files(spec.source)]
        if not (names := [name for file in files for name in written_steps(file)]):
            raise BadInput("the C file has no step", hint=_NO_STEP, where=str(spec.source))
        return [f"steps: {', '.join(names)}"]

    def set_up(self) -> None:
        context, variables = self.context, dict(self.context.point.params)
        self._links = context.on_all_sides(
            lambda side: compile_module(
                self.spec.source, variables, side.build, new_directory(context.workspace.path, "c")
            )
        )
        self._snapshots = context.on_all_sides(context.set_up)
        self._batches: dict[str, dict[str, int]] = {side.name: {} for side in context.sides}
        self._quickest: dict[Hashable, float] = {}

    def rehearse(self) -> Rehearsal:
        trials = self.context.on_all_sides(self._try_out)
        names = list(dict.fromkeys(name for trial in trials.values() for name in trial.names))
        if not names:
            raise BadInput("the C file has no step", hint=_NO_STEP, where=str(self.spec.source))
        failed = [
            f"{build}: {name} {what}"
            for build, trial in trials.items()
            for name, what in trial.failed.items()
        ]
        steps = tuple(self._step(name, trials) for name in names)
        return Rehearsal(steps, tuple(_notes(names, trials)), (), tuple(failed), round_trips=False)

    def _step(self, name: str, trials: dict[str, _Trial]) -> Step:
        alone = {b: trial.per_call[name] for b, trial in trials.items() if name in trial.per_call}
        slowest = max((each.seconds for each in alone.values()), default=1.0)
        calls = max(1, round(_BATCH_SECONDS / slowest))
        for build in alone:
            self._batches[build][name] = calls
        return Step(
            name,
            behaviour={build: _times(each, calls) for build, each in alone.items()},
            unfinished={b: t.unfinished[name] for b, t in trials.items() if name in t.unfinished},
            repeatable=bool(alone),
            optional=True,
            warmup=None if self.spec.warmup is None else int(self.spec.warmup),
        )

    def _try_out(self, side: Side) -> _Trial:
        """A step that fails may take its backend along, so the next one gets another."""
        trial = _Trial()
        while True:
            patience = Patience(self.context.deadline, self._quickest, others_wait=True)
            with self.open(side, RoundContext(patience)) as session:
                trial.names = session.names
                done = {*trial.per_call, *trial.failed, *trial.unfinished}
                for name in (each for each in ("", *trial.names) if each not in done):
                    try:
                        with patience.trying(name):
                            trial.per_call[name] = _one_call(session, name)
                    except StepFailed as error:
                        trial.failed[name] = error.summary
                        break
                    except NeverEnds as endless:
                        trial.unfinished[name] = endless.seconds
                        break
                else:
                    return trial

    def open(self, side: Side, round_: RoundContext) -> CSession:
        own = (self._snapshots[side.name], self._links[side.name], self._batches[side.name])
        return CSession(self.context, side, round_, *own)


def _one_call(session: CSession, name: str) -> Behaviour:
    calls = 1

    def run() -> float:
        return session.group.clock.seconds([session.loop(name, calls)])

    run()
    while (
        (seen := observe(session, run, calls)).cpu * calls < _TRIAL_SECONDS > seen.waiting * calls
    ):
        calls *= 4
    return seen


def _times(one: Behaviour, calls: int) -> Behaviour:
    amounts = ("seconds", "cpu", "waiting", "queued", "disk_bytes", "read_bytes")
    return dataclasses.replace(one, **{name: calls * getattr(one, name) for name in amounts})


def _notes(names: list[str], trials: dict[str, _Trial]) -> Iterator[Note]:
    empty = min((t.per_call[""].cpu for t in trials.values() if "" in t.per_call), default=0.0)
    text = f"Times are per call, and include the empty loop's {empty * 1e9:.1f} ns."
    yield Note(text, metric="time")
    for build, trial in trials.items():
        for name in names:
            if name in trial.failed:
                yield Note(
                    f"The step {trial.failed[name]}", name, None, build, "voids", failed=True
                )
            elif name not in trial.names:
                yield Note(f"The C file has no such step on {build}.", name, None, build, "voids")
            elif name in trial.per_call and trial.per_call[name].cpu < _NEARLY_EMPTY * empty:
                text = (
                    "This step costs little more than the empty loop, so the compiler may have "
                    "dropped it. Pass results to pgweigh_keep(), and constants through "
                    "pgweigh_opaque()."
                )
                yield Note(text, name, level="warning")
