"""After a query set's rounds: what changed in each regression, and a setting that cures it."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pgweigh import stats
from pgweigh.analysis import Result
from pgweigh.analysis.assemble import analyse_points
from pgweigh.analysis.notes import listed
from pgweigh.engine import planning
from pgweigh.engine.policy import NextRound
from pgweigh.engine.round import run_round
from pgweigh.errors import RunFailed
from pgweigh.model import Cure, Ending, Manifest, Note, Outline, Point, Round, RoundSpec, RunData
from pgweigh.schedules import StepPlan
from pgweigh.workloads import Rehearsal, RoundContext, Workload
from pgweigh.workloads.sql.diagnosis import Diagnosis, Setting, diagnose
from pgweigh.workloads.sql.session import SqlSession

SHARE_OF_TIME = 0.3
"""Of --max-time, kept for this once there is a regression."""
_MOST_REGRESSIONS = 50
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 6
_ROW_SECONDS = 0.15
_MOST_LEFT = 1.5
_SHARE_LEFT = 0.25
"""A cure leaves at most this factor, and this share of the regression on a log scale."""
_Row = tuple[str, str]
"""A step and a build."""


def regressions(
    manifest: Manifest, point: Point, rehearsal: Rehearsal, rounds: Sequence[Round]
) -> list[Result]:
    """The largest first."""
    outline = Outline(point, rehearsal.rows, rehearsal.notes)
    results = analyse_points(RunData(replace(manifest, points=()), (outline, *rounds))).results
    worse = (r for r in results if r.metric == "time" and r.verdict == "worse" and r.ratio)
    return sorted(worse, key=lambda result: -(result.ratio or 0))


class Search:
    """Its rounds are not stored, since they measure other settings than the builds' own."""

    def __init__(self, workload: Workload[Any], plans: Sequence[StepPlan], cpu: int) -> None:
        self._workload, self._context, self._cpu = workload, workload.context, cpu
        self._plans = {plan.step.label: plan for plan in plans}
        self._diagnoses: dict[_Row, Diagnosis] = {}
        self._cured: dict[_Row, tuple[Setting, float]] = {}
        self._waiting: dict[_Row, list[Setting]] = {}

    def conclude(self, ending: Ending, found: Sequence[Result]) -> Ending:
        self._results = {(result.step, result.build): result for result in found}
        # What has been measured stands, even if time runs out here or a setting crashes a build.
        with contextlib.suppress(RunFailed):
            self._diagnose(found[:_MOST_REGRESSIONS])
            while self._waiting:
                self._confirm({row: hopes[0] for row, hopes in self._waiting.items()})
        notes = (Note(self._words(row), row[0], "time", row[1]) for row in self._results)
        cures = (Cure(*row, "=".join(setting)) for row, (setting, _) in self._cured.items())
        return replace(ending, notes=tuple(notes), cures=tuple(cures))

    def _diagnose(self, found: Sequence[Result]) -> None:
        baseline, *others = self._context.sides
        round_ = RoundContext(self._context.deadline)
        spare = self._context.deadline.remaining() / 2
        for side in (side for side in others if any(r.build == side.name for r in found)):
            with (
                self._workload.open(baseline, round_) as old,
                self._workload.open(side, round_) as new,
            ):
                assert isinstance(old, SqlSession) and isinstance(new, SqlSession)
                for result in (result for result in found if result.build == side.name):
                    if self._waiting and self._context.deadline.remaining() < spare:
                        return
                    row, step = (result.step, side.name), self._plans[result.step].step
                    before, after = (step.calls * (each.value or 0) for each in result.sides)
                    diagnosis = self._diagnoses[row] = diagnose(step, old, new, (before, after))
                    if diagnosis.hopes:
                        self._waiting[row] = diagnosis.hopes[:2]

    def _confirm(self, tried: dict[_Row, Setting]) -> None:
        """In fresh rounds against the baseline, since the choice among many settings was lucky."""
        pairs: dict[_Row, list[tuple[float, float]]] = {row: [] for row in tried}
        baseline = self._context.sides[0].name
        for index in range(_MOST_ROUNDS):
            times = self._round(tried, index)
            for row, setting in list(tried.items()):
                if (row[0], baseline) in times and row in times:
                    pairs[row].append((times[row[0], baseline], times[row]))
                left = self._left_of(self._results[row], pairs[row])
                if left is None and index + 1 < _MOST_ROUNDS:
                    continue
                del tried[row], self._waiting[row][0]
                if left:
                    self._cured[row] = setting, left
                if left or not self._waiting[row]:
                    del self._waiting[row]
            if not tried:
                return

    def _left_of(self, result: Result, pairs: Sequence[tuple[float, float]]) -> float | None:
        """The ratio with the setting, if that is a cure; 0 if it is none; None if in doubt."""
        if len(pairs) < _FEWEST_ROUNDS:
            return None
        change = stats.compare(*zip(*pairs, strict=True)).change
        size = math.log(result.ratio or 1)
        allowed = max(math.log1p(result.threshold), min(_SHARE_LEFT * size, math.log(_MOST_LEFT)))
        if change.mean <= allowed and change.mean + change.half_width < max(allowed, size / 2):
            return math.exp(change.mean)
        return 0.0 if change.mean - change.half_width > allowed else None

    def _round(self, tried: Mapping[_Row, Setting], index: int) -> dict[_Row, float]:
        baseline, plans = self._context.sides[0].name, []
        for label, plan in self._plans.items():
            if own := {build: dict([s]) for (step, build), s in tried.items() if step == label}:
                # Executions are counted for the speed that is hoped for.
                step = plan.step
                behaviour = step.behaviour | dict.fromkeys(own, step.behaviour[baseline])
                unfinished = {b: s for b, s in step.unfinished.items() if b not in own}
                step = replace(step, settings=own, behaviour=behaviour, unfinished=unfinished)
                plans.append(replace(plan, step=step, sliced=False, pace={}))
        rows = [plan.step.label for plan in plans]
        wanted = NextRound("timing", rows, _ROW_SECONDS * len(rows))
        plans = planning.plans_for(self._context, plans, wanted)
        spec = RoundSpec(self._context.point, index, "timing", self._context.study.options.seed)
        performance = run_round(self._workload, plans, spec, self._cpu)
        if performance.cut_by:
            raise performance.cut_by
        samples = (s for s in performance.round.samples if s.metric == "time" and not s.lower_bound)
        return {(sample.step, sample.build): sample.value for sample in samples}

    def _words(self, row: _Row) -> str:
        build, baseline = row[1], self._context.sides[0].name
        if not (diagnosis := self._diagnoses.get(row)):
            return f"There was no time to look for its cause on {build}."
        if diagnosis.causes:
            cause = f"On {build}, {listed(diagnosis.causes)}."
        elif diagnosis.causes is None:
            cause = f"EXPLAIN cannot show what changed on {build}."
        else:
            cause = f"On {build}, its plan, estimates, spills and JIT show no cause."
        if row in self._cured:
            setting, left = self._cured[row]
            speed = f"{left:.2f} times as long as on {baseline}"
            return f"{cause} Cure: with {'='.join(setting)} it takes {speed}."
        if row in self._waiting:
            hope = "=".join(self._waiting[row][0])
            return f"{cause} There was no time to confirm that {hope} cures it."
        return f"{cause} No setting was found that cures it."
