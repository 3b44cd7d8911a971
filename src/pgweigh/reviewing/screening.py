"""One cheap look at each step of a topic, and a few more at those that seem to have changed."""

from __future__ import annotations

import contextlib
import functools
import math
import socket
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from pgweigh.analysis.screening import MOST_LOOKS, seems_changed, wants_another_look
from pgweigh.deadline import Deadline
from pgweigh.engine.point import Measurement, failed_ending
from pgweigh.engine.round import in_another_layout
from pgweigh.errors import OutOfTime, PgweighError, RunFailed
from pgweigh.model import Ending, Problem, Purpose, Round, RoundSpec, Sample
from pgweigh.probes.wal import wal_bytes_between
from pgweigh.reviewing.screened_build import IN_SETUP, FirstExecution, ScreenedBuild, WentWrong
from pgweigh.reviewing.traced import SETUP_SECONDS
from pgweigh.together import together
from pgweigh.workloads import RoundContext, Side, Step
from pgweigh.workloads.sql.workload import Sql

T = TypeVar("T")
_DUET_SECONDS = 0.01
_SLOW_SECONDS = 0.5
_FEW_TOPICS = (16, 6)
"""With no more than these, there is time to look two or three times as long and as often."""


class _Abandoned(Exception):
    """Too few builds can run the step for it to be compared."""


class Screening(Measurement):
    """Each look has fresh servers, and after the first a link order that no verdict will use."""

    def advance(self, seconds: float | None, points_left: int = 0) -> Ending:
        self._baseline = self._run.builds[0].name
        self._thoroughness = 1 + sum(len(self._manifest.points) <= few for few in _FEW_TOPICS)
        self._threshold = self._manifest.threshold or 0.0
        self._samples: dict[tuple[Purpose, int], list[Sample]] = defaultdict(list)
        self._logs: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self._troubled: set[tuple[str, str]] = set()
        started = time.time()
        try:
            self._deadline.check("the screening")
            self._status(f"screening, with {points_left} more to go")
            self._screen()
            ending = Ending(self.point, "fixed")
        except PgweighError as error:
            ending = failed_ending(self.point, error)
        for (purpose, index), samples in self._samples.items():
            spec = RoundSpec(self.point, index, purpose, self._options.seed)
            self._record(Round(spec, tuple(samples), started, host=socket.gethostname()))
        self._record(ending)
        return ending

    def _screen(self) -> None:
        context = self._run.at(self.point, Deadline(SETUP_SECONDS, parent=self._deadline))
        workload = Sql(context)
        steps = [Step(each.name, each.span) for each in workload.spec.load(context.load).steps]
        try:
            workload.set_up()
        except RunFailed as error:
            self._deadline.check("the screening")
            if not (names := [s.name for s in context.sides if f'"{s.name}"' in error.message]):
                raise
            detail = f"{IN_SETUP}{error.detail or error.message}"
            trouble = WentWrong("endless" if isinstance(error, OutOfTime) else "crash", detail)
            for step in steps:
                self._report(step, names[0], trouble)
            return
        for look in range(MOST_LOOKS):
            self._stop = Deadline(parent=self._deadline)
            with self._servers(workload, look) as builds:
                steps = [step for step in steps if self._is_open_after(look, step, builds)]
            if not steps:
                return

    @contextlib.contextmanager
    def _servers(self, workload: Sql, look: int) -> Iterator[list[ScreenedBuild]]:
        stacks = [contextlib.ExitStack() for _ in workload.context.sides]

        def prepare(side: Side, stack: contextlib.ExitStack) -> ScreenedBuild:
            if look and self._options.layouts != "off":
                seed = f"{self._options.seed} screening {look}"
                side = stack.enter_context(in_another_layout(workload, side, seed))
            open_ = functools.partial(workload.open, side, RoundContext(self._stop))
            build = ScreenedBuild(side.name, open_, self._stop)
            return stack.enter_context(contextlib.closing(build))

        try:
            pairs = zip(workload.context.sides, stacks, strict=True)
            builds = together([functools.partial(prepare, *pair) for pair in pairs], self._stop)
            yield builds[::-1] if look % 2 else builds
        finally:
            together([stack.close for stack in stacks], Deadline())

    def _report(self, step: Step, build: str, trouble: WentWrong) -> None:
        """What the baseline cannot run, or another release, is no fault of a patch."""
        majors = {each.name: each.major for each in self._run.builds}
        refused = trouble.kind == "error" or trouble.detail.startswith(IN_SETUP)
        lacks_it = refused and majors[build] != majors[self._baseline]
        problem = Problem(self.point, step.label, build, trouble.kind, trouble.detail)
        self._record(
            replace(problem, kind="skipped") if lacks_it or build == self._baseline else problem
        )
        self._troubled.add((step.label, build))

    def _on_all(
        self, step: Step, builds: Sequence[ScreenedBuild], action: Callable[[ScreenedBuild], T]
    ) -> dict[str, T]:
        """At once, on the builds on which the step has not gone wrong."""

        def attempt(build: ScreenedBuild) -> T | WentWrong:
            try:
                return action(build)
            except WentWrong as trouble:
                return trouble

        sound = [build for build in builds if (step.label, build.name) not in self._troubled]
        outcomes = together([functools.partial(attempt, build) for build in sound], self._stop)
        by_name = {build.name: outcome for build, outcome in zip(sound, outcomes, strict=True)}
        values = {}
        for name in sorted(by_name, key=lambda name: name != self._baseline):
            if not isinstance(outcome := by_name[name], WentWrong):
                values[name] = outcome
            elif name == self._baseline or values:
                self._report(step, name, outcome)
        if self._baseline not in values or len(values) < 2:
            raise _Abandoned
        return values

    def _is_open_after(self, look: int, step: Step, builds: Sequence[ScreenedBuild]) -> bool:
        try:
            slowest = self._look(look, step, builds)
        except _Abandoned:
            return False
        return slowest < _SLOW_SECONDS and any(
            wants_another_look(logs, self._threshold, self._thoroughness)
            for logs in self._logs[step.label].values()
        )

    def _look(self, look: int, step: Step, builds: Sequence[ScreenedBuild]) -> float:
        """Returns the seconds of an execution on the slowest build."""
        first = self._on_all(step, builds, lambda build: build.first(step))
        slowest = max(each.seconds for each in first.values())
        executions = max(1, round(_DUET_SECONDS * self._thoroughness / slowest))
        builds = [build for build in builds if build.name in first]
        start = {} if look else {build.name: build.wal_position() for build in builds}
        for build in builds:
            build.session.group.pin({self._run.claim.cpu})

        def duet() -> dict[str, float]:
            return self._on_all(step, builds, lambda build: build.cpu_seconds(step, executions))

        duets = [duet()]
        ratios = (seconds / duets[0][self._baseline] for seconds in duets[0].values())
        if slowest < _SLOW_SECONDS and any(seems_changed(r, self._threshold) for r in ratios):
            duets.append(duet())
        times = {name: statistics.fmean(each[name] for each in duets) for name in duets[-1]}
        for name, seconds in times.items():
            self._samples["timing", look].append(
                Sample(name, step.label, "time", seconds, "duet", "cpu")
            )
            if name != self._baseline:
                self._logs[step.label][name].append(math.log(seconds / times[self._baseline]))
        for build in (build for build in builds if build.name in times and not look):
            written = wal_bytes_between(start[build.name], build.wal_position())
            memory = max(first[build.name].memory, build.memory(step))
            self._samples["resources", 0] += [
                Sample(
                    build.name, step.label, "wal_bytes", written / executions / len(duets), "duet"
                ),
                Sample(build.name, step.label, "memory", memory, "duet"),
            ]
        if not look and any(each.lines != first[self._baseline].lines for each in first.values()):
            self._compare(step, first, self._on_all(step, builds, lambda build: build.first(step)))
        return slowest

    def _compare(
        self, step: Step, first: dict[str, FirstExecution], again: dict[str, FirstExecution]
    ) -> None:
        expected = first[self._baseline].lines
        if again[self._baseline].lines != expected:
            return
        for name, repeated in again.items():
            lines = first[name].lines
            if expected not in (lines, repeated.lines):
                shown = [
                    f"{build}: {next((x for x in own if x not in other), 'fewer rows')[:200]}"
                    for build, own, other in (
                        (self._baseline, expected, lines),
                        (name, lines, expected),
                    )
                ]
                self._record(Problem(self.point, step.label, name, "different", "\n".join(shown)))
