"""Measure one point: set up, rehearse, then the rounds that the policy asks for."""

from __future__ import annotations

import functools
import socket
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from pgweigh.analysis import Result
from pgweigh.analysis.verdicts import NO_TIME
from pgweigh.deadline import Deadline
from pgweigh.engine import agreement, curing, planning, profiling, tracing
from pgweigh.engine.context import RunContext
from pgweigh.engine.observe import TIMED
from pgweigh.engine.policy import DEFAULT_SECONDS, Goal, NextRound, Reason, next_round
from pgweigh.engine.round import Performance, run_round
from pgweigh.errors import OutOfTime, PgweighError, RunFailed
from pgweigh.model import (
    CheckResult,
    Ending,
    Failure,
    Manifest,
    Note,
    Outline,
    Point,
    Purpose,
    Record,
    Round,
    RoundSpec,
)
from pgweigh.schedules import StepPlan, choose_plans
from pgweigh.study.kinds import workload_class
from pgweigh.workloads import Workload
from pgweigh.workloads.readiness import cold_in_memory

_LIKELY_ROUNDS = 8
_TRACED_SECONDS = 0.3


@dataclass(frozen=True)
class Assignment:
    point: Point
    earlier: tuple[Record, ...] = ()
    """What an interrupted run recorded of this point, and of all checks."""
    seconds: float | None = None
    """Its share of --max-time."""


def failed_ending(point: Point, error: PgweighError) -> Ending:
    message = f"{error.where}: {error.message}" if error.where else error.message
    return Ending(point, "failed", Failure(message, error.detail, error.hint, error.exit_status))


class Measurement:
    """One point. If its time runs out, it can be given more later."""

    def __init__(
        self,
        run: RunContext,
        manifest: Manifest,
        assignment: Assignment,
        deadline: Deadline,
        record: Callable[[Record], None],
        goal: Goal,
    ) -> None:
        self.point = assignment.point
        self.workload: Workload[Any] | None = None
        self._run = run
        self._manifest = manifest
        self._deadline = deadline
        self._record = record
        self._options = run.study.options
        # A ratio belongs to its hardware, so another machine starts the point afresh.
        host = socket.gethostname()
        rounds = (r for r in assignment.earlier if isinstance(r, Round) and r.host == host)
        self._rounds = [r for r in rounds if not any(s.lower_bound for s in r.samples)]
        self._checks = {r for r in assignment.earlier if isinstance(r, CheckResult)}
        self._waiting: set[str] = set()
        """The files of a query set that no round has had time for yet."""
        self._solo: str | None = None
        self._apart: dict[str, str] = {}
        self._goal = goal
        self._compared = False
        self._traced = goal is Goal.CONFIRM  # whoever chose the point knows what it executes

    def advance(self, seconds: float | None, points_left: int = 0) -> Ending:
        """Record rounds for about so long, and an ending. A failure ends this point alone."""
        share = None if self._goal is Goal.CONFIRM else seconds
        self._share = Deadline(share, parent=self._deadline)
        self._points_left = points_left
        self._for_cures = curing.SHARE_OF_TIME * (seconds or 0)
        ending = Ending(self.point, "failed")
        try:
            if not self.workload:
                self._rehearse()
            ending = Ending(self.point, self._all_rounds())
            if regressions := self._regressions():
                self._status("looking for cures")
                search = curing.Search(self._workload, self._plans, self._run.claim.cpu)
                ending = search.conclude(ending, regressions)
            self._refuse_failed_steps()
        except PgweighError as error:
            ending = replace(
                ending, reason="failed", failure=failed_ending(self.point, error).failure
            )
            if isinstance(error, OutOfTime) and self._goal is Goal.CONFIRM:
                # It stays in doubt, and more time must begin with the set-up that was cut short.
                ending, self.workload = Ending(self.point, "time limit"), None
        self._record(ending)
        return ending

    def _rehearse(self) -> None:
        self._deadline.check("an earlier point")
        # A failure on one side cancels the context's deadline, which must not end other points.
        self._context = self._run.at(self.point, Deadline(parent=self._deadline))
        self._workload: Workload[Any] = workload_class(self._context.spec.kind)(self._context)
        self.workload = self._workload
        self._status("setting up")
        self._workload.set_up()
        self._status("rehearsing")
        self._rehearsal = self._workload.rehearse()
        steps = self._rehearsal.steps
        sound = self._context.spec.once_a_round or any(step.behaviour for step in steps)
        if sound or self._rehearsal.failed_steps:
            self._outline()
        if not sound:
            self._refuse_failed_steps()
            raise RunFailed(
                "the script ended before any step ran", hint="Check the script's \\if and \\q."
            )

    def _choose(self, apart: dict[str, str]) -> tuple[list[StepPlan], list[Note]]:
        steps = self._rehearsal.steps
        conditions = planning.conditions(self._context, steps, self._rounds, apart, self._solo)
        return choose_plans(steps, conditions)

    def _outline(self) -> None:
        self._plans, notes = self._choose(self._apart)
        found, host = self._rehearsal, socket.gethostname()
        notes = [*self._context.notes, *found.notes, *notes, *cold_in_memory(self._context)]
        outline = Outline(self.point, found.rows, tuple(notes), found.plans, host)
        outline = replace(outline, query_set=found.query_set, round_trips=found.round_trips)
        outline = replace(outline, application=found.application)
        self._record(
            replace(outline, metrics=self._context.metrics, titles=found.titles, sql=found.sql)
        )

    def _refuse_failed_steps(self) -> None:
        later = (line for round_ in self._rounds for line in round_.failed_steps)
        if failed := list(dict.fromkeys([*self._rehearsal.failed_steps, *later])):
            hint = "Correct the first thing that fails."
            raise RunFailed("a measured step failed", "\n".join(failed[:8]), hint)
        samples = (sample for round_ in self._rounds for sample in round_.samples)
        bounds = [(s.build, s.step, s.value) for s in samples if s.lower_bound]
        bounds += [(b, s.label, t) for s in self._rehearsal.steps for b, t in s.unfinished.items()]
        for build, row, seconds in bounds:
            raise OutOfTime(
                f'time ran out during "{row}" on build "{build}"',
                f"It had not finished after {seconds:.1f} s, so its time is only a lower bound.",
                "Give it more time with --max-time, or make the workload smaller.",
            )

    def _all_rounds(self) -> Reason:
        agenda = planning.agenda(self._context, self._manifest, self._rehearsal, self._goal)
        while True:
            if self._rounds and not self._traced:
                self._trace()
            left = self._share.remaining()
            if self._for_cures and self._regressions():
                left = max(0.0, left - self._for_cures)
            wanted = next_round(agenda, self._rounds, left)
            if self._rehearsal.query_set:
                wanted = self._fairly(wanted, agenda.purposes[0])
            if not isinstance(wanted, NextRound):
                return wanted
            earlier = [r.seconds for r in self._rounds if r.spec.purpose == wanted.purpose]
            self._announce(wanted, earlier)
            spec = RoundSpec(self.point, len(earlier), wanted.purpose, self._options.seed)
            if not (performance := self._try_round(wanted, spec)):
                continue
            finished = performance.round
            if performance.cut_by:
                if self._rounds:
                    return "time limit"
                if finished.samples:
                    measured = {sample.step for sample in finished.samples}
                    late = (
                        replace(NO_TIME, step=row) for row in wanted.rows if row not in measured
                    )
                    self._keep(replace(finished, notes=(*finished.notes, *late)))
                self._refuse_failed_steps()
                raise performance.cut_by
            self._learn_from(performance)
            if wanted.purpose in TIMED and not self._compared and not finished.suspended:
                finished = self._checked(performance, wanted)
            if finished.samples or not performance.round.samples:
                self._keep(finished)

    def _regressions(self) -> list[Result]:
        if not self._rehearsal.query_set:
            return []
        return curing.regressions(self._manifest, self.point, self._rehearsal, self._rounds)

    def _fairly(self, wanted: NextRound | Reason, purpose: Purpose) -> NextRound | Reason:
        """In a query set, a file that would take most of the time waits for the others."""
        if not isinstance(wanted, NextRound):
            if wanted == "time limit" or not self._waiting:
                return wanted
            wanted = NextRound(purpose, self._waiting, _TRACED_SECONDS)
        left, first = self._share.remaining(), not self._rounds
        fair = planning.affordable(self._plans, wanted, left, first=first)
        self._waiting = (set(wanted.rows) if first else self._waiting) - set(fair.rows)
        return fair

    def _trace(self) -> None:
        """After the first round, and not at the price of the second."""
        if len(self._rounds) == 1 and self._share.remaining() < 2 * self._rounds[0].seconds:
            return
        self._traced = True
        wanted = NextRound("timing", self._rehearsal.rows, _TRACED_SECONDS)
        if self._rehearsal.query_set:
            wanted = planning.affordable(self._plans, wanted, self._share.remaining(), first=False)
        plans = planning.plans_for(self._context, self._plans, wanted)
        for reach in tracing.trace_point(self._run, self._workload, plans):
            self._record(reach)

    def _try_round(self, wanted: NextRound, spec: RoundSpec) -> Performance | None:
        plans = planning.plans_for(self._context, self._plans, wanted)
        cpu = self._run.claim.cpu
        try:
            if spec.purpose == "profile":
                return profiling.run(self._workload, plans, spec, cpu, self._rounds, self._record)
            return run_round(self._workload, plans, spec, cpu)
        except RunFailed:
            # A program of the user's may need a file or a port to itself.
            if not (rows := [p.step.label for p in plans if p.sliced and p.step.foreign]):
                raise
        self._apart |= dict.fromkeys(rows, "the command failed when they ran it at once")
        self._outline()
        return None

    def _keep(self, finished: Round) -> None:
        self._record(finished)
        self._rounds.append(finished)

    def _learn_from(self, performance: Performance) -> None:
        runners = performance.runners
        for check in (check for runner in runners for check in runner.session.checks):
            known = [c for c in self._checks if (c.name, c.build) == (check.name, check.build)]
            if check not in known and all(each.passed for each in known):  # a failure stands
                self._checks.add(check)
                self._record(check)
        for number, plan in enumerate(self._plans):
            pace = {r.name: plan.pace.get(r.name, 0.0) + r.spent[id(plan.step)] for r in runners}
            self._plans[number] = replace(plan, pace=pace)

    def _checked(self, performance: Performance, wanted: NextRound) -> Round:
        """The first round, less the rows in which pairing misled. Those get another schedule."""
        first, baseline, self._compared = performance.round, self._context.sides[0].name, True
        if any(runner.checkpointed for runner in performance.runners):
            self._solo = "the disk would go on with a checkpoint's writes during pauses"
            self._outline()
            return replace(first, samples=()) if self._plans[0].schedule == "solo" else first
        gaps = functools.partial(agreement.disagreements, self._plans, first)
        alone = agreement.rehearsed_times(self._plans)
        suspects = set(gaps(alone, baseline, agreement.SUSPECT))
        if "duet" in (self._options.schedule, self._context.spec.schedule):
            return first
        looks: list[agreement.Times] = []
        while (rows := sorted({each.row for each in suspects})) and len(looks) < agreement.LOOKS:
            if (look := self._look_apart(rows, first, wanted)) is None:
                break
            looks.append(look)
            alone = agreement.pooled(looks)
            suspects &= set(gaps(alone, baseline, agreement.CONFIRMED))
        if not looks:
            doubts = (agreement.unchecked(row, first, alone) for row in rows)
            return replace(first, notes=(*first.notes, *doubts))
        for row in rows:
            self._apart[row] = f"{agreement.CONTRADICTED}: {agreement.both_ways(row, first, alone)}"
        if rows:
            self._outline()
        kept = tuple(sample for sample in first.samples if sample.step not in rows)
        return replace(first, samples=kept, dropped_rows=tuple(rows))

    def _look_apart(
        self, rows: list[str], first: Round, wanted: NextRound
    ) -> agreement.Times | None:
        """The first round again, in whole executions. None if there is no time for that."""
        if self._share.remaining() <= 3 * first.seconds:
            return None
        self._status("checking against each build alone")
        again = NextRound(wanted.purpose, rows, wanted.seconds * len(rows) / len(wanted.rows))
        apart = self._apart | dict.fromkeys(rows, agreement.CONTRADICTED)
        plans = planning.plans_for(self._context, self._choose(apart)[0], again)
        look = run_round(self._workload, plans, first.spec, self._run.claim.cpu)
        return None if look.cut_by else agreement.measured_times(look.round, rows)

    def _announce(self, wanted: NextRound, earlier: list[float]) -> None:
        fixed, done, estimate = self._options.rounds or 0, len(earlier), None
        if earlier:
            each = sum(earlier) / done
            typical = fixed or min(_LIKELY_ROUNDS, max(3, DEFAULT_SECONDS / each))
            here = min(self._share.remaining(), max(typical - done, 1) * each)
            later = self._points_left * (typical + 1) * each
            estimate = min(here + later, self._deadline.remaining())
        name = "round" if wanted.purpose == "timing" else f"{wanted.purpose} round"
        self._status(f"{name} {done + 1}" + f" of {fixed}" * (done < fixed), estimate)

    def _status(self, activity: str, seconds_left: float | None = None) -> None:
        self._run.progress.status(f"{self.point}: {activity}", seconds_left)
