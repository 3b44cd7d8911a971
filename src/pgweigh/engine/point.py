"""Measure one point: set up, rehearse, then rounds until its verdicts are settled."""

from __future__ import annotations

import dataclasses
import math
import socket
import statistics
import time
from collections.abc import Callable, Collection, Sequence
from typing import Literal

from pydantic import TypeAdapter

from pgweigh.analysis import is_settled, wants_layouts
from pgweigh.deadline import Deadline
from pgweigh.engine import agreement, extra_rounds, profiling
from pgweigh.engine.lab import Lab
from pgweigh.engine.observe import TIMED, metrics_in
from pgweigh.engine.rounds import any_relinkable, run_round
from pgweigh.errors import OutOfTime, PgweighError, RunFailed
from pgweigh.model import (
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
    ScheduleName,
)
from pgweigh.schedules import Slot, choose_slots, paced
from pgweigh.stats import MIN_ROUNDS
from pgweigh.workloads import KINDS, Rehearsal

Reason = Literal["settled", "fixed", "round limit", "time limit"]

MOST_ROUNDS = 40
DEFAULT_SECONDS = 60.0
_LEAST_ROUNDS = 3
"""Before the default minute may end a point: fewer give no useful interval."""
_LIKELY_ROUNDS = 8
_PATIENCE = 3
"""How far disturbed rounds may outnumber quiet ones before they are counted after all."""
_REHEARSAL = TypeAdapter(Rehearsal)


@dataclasses.dataclass(frozen=True)
class Assignment:
    point: Point
    earlier: tuple[Record, ...] = ()
    """What an interrupted run recorded of this point."""
    seconds: float | None = None
    """Its share of --max-time."""
    points_left: int = 0


def measure_point(
    lab: Lab,
    manifest: Manifest,
    assignment: Assignment,
    deadline: Deadline,
    record: Callable[[Record], None],
) -> None:
    """Record the point's outline, rounds and ending. A failure ends this point alone."""
    try:
        ending = _Measurement(lab, manifest, assignment, deadline, record).run()
    except PgweighError as error:
        ending = failed_ending(assignment.point, error)
    record(ending)


def failed_ending(point: Point, error: PgweighError) -> Ending:
    message = f"{error.where}: {error.message}" if error.where else error.message
    return Ending(point, "failed", Failure(message, error.detail, error.hint, error.exit_status))


class _Measurement:
    def __init__(
        self,
        lab: Lab,
        manifest: Manifest,
        assignment: Assignment,
        deadline: Deadline,
        record: Callable[[Record], None],
    ) -> None:
        self._lab = lab
        self._manifest = manifest
        self._assignment = assignment
        self._point = assignment.point
        self._record = record
        self._options = lab.study.options
        self._share = Deadline(assignment.seconds, parent=deadline)
        # A failure on one side cancels the stage's deadline, which must not end other points.
        self._stage = lab.stage(assignment.point, Deadline(parent=deadline))
        self._workload = KINDS[self._stage.spec.kind](self._stage)
        # A ratio belongs to its hardware, so another machine starts the point afresh.
        host = socket.gethostname()
        self._rounds = [r for r in assignment.earlier if isinstance(r, Round) and r.host == host]
        self._apart: list[str] = []

    def run(self) -> Ending:
        self._stage.deadline.check("an earlier point")
        self._rehearse()
        if not any(step.behaviour or step.schedule for step in self._rehearsal.steps):
            raise self._failed_steps()
        self._workload.adopt(self._rehearsal)
        try:
            reason = self._all_rounds()
        except OutOfTime:
            if not self._rounds:
                raise
            reason = "time limit"
        if self._rehearsal.failed_steps:
            raise self._failed_steps()
        return Ending(self._point, reason)

    def _failed_steps(self) -> RunFailed:
        return RunFailed(
            "a measured step failed",
            detail="\n".join(self._rehearsal.failed_steps[:8]),
            hint="Correct the first statement that fails.",
        )

    def _rehearse(self) -> None:
        self._status("setting up")
        self._workload.set_up()
        outlines = [r for r in self._assignment.earlier if isinstance(r, Outline)]
        if outlines and self._rounds:
            stored = outlines[-1].rehearsal
            self._rehearsal = _REHEARSAL.validate_python(stored["found"])
            self._apart = stored["no_duet"]
            self._slots = self._choose_slots(self._apart)
        else:
            self._status("rehearsing")
            self._rehearsal = self._workload.rehearse()
            self._outline()

    def _requested(self) -> ScheduleName | None:
        for schedule in (self._options.schedule, self._stage.spec.schedule):
            if schedule != "auto":
                return schedule
        return None

    def _choose_slots(self, apart: Collection[str]) -> tuple[Slot, ...]:
        spec = self._stage.spec
        busy = any(background.script for background in spec.background)
        return choose_slots(
            self._rehearsal.steps,
            len(self._stage.sides),
            self._requested(),
            needs_solo=spec.cold or busy or self._stage.crowded,
            apart=apart,
        )

    def _outline(self) -> None:
        self._slots = self._choose_slots(self._apart)
        stored = dataclasses.replace(self._rehearsal, plans=())
        self._record(
            Outline(
                self._point,
                tuple(dict.fromkeys(step.label for step in self._rehearsal.steps)),
                (
                    *self._rehearsal.notes,
                    *(Note(agreement.KEPT_APART, step=label) for label in self._apart),
                ),
                self._rehearsal.plans,
                socket.gethostname(),
                {"found": _REHEARSAL.dump_python(stored, mode="json"), "no_duet": self._apart},
            )
        )

    def _all_rounds(self) -> Reason:
        relinkable = any_relinkable([side.build for side in self._stage.sides])
        layouts = self._options.layouts if relinkable else "off"
        phases: list[Purpose] = []
        if metrics_in(self._stage, "timing"):
            phases += ["layout"] if layouts == "on" else ["timing"]
            phases += ["layout"] if layouts == "auto" else []
        phases += extra_rounds.extra_purposes(self._stage)
        reasons: list[Reason] = []
        for number, purpose in enumerate(phases):
            if purpose == "layout" and layouts == "auto":
                if not wants_layouts(self._manifest, self._of("timing"), self._comparisons()):
                    continue
                reasons.clear()
            seconds = self._share.remaining() / (len(phases) - number + self._options.profile)
            reasons.append(self._phase(purpose, seconds))
        if self._options.profile:
            self._profile()
        return reasons[0]

    def _profile(self) -> None:
        while profiling.wants_more(done := self._of("profile"), self._share.remaining()):
            self._status(f"profile round {len(done) + 1}")
            spec = RoundSpec(self._point, len(done), "profile", self._options.seed)
            finished, profiles = profiling.profile_round(
                self._workload, self._slots, spec, self._lab.claim.cpu, self._rounds
            )
            for profile in profiles:
                self._record(profile)
            self._record(finished)
            self._rounds.append(finished)

    def _of(self, purpose: Purpose) -> list[Round]:
        return [round_ for round_ in self._rounds if round_.spec.purpose == purpose]

    def _comparisons(self) -> int:
        """For the whole study, taking its other points to be like this one."""
        rows = len({step.label for step in self._rehearsal.steps})
        others = max(1, len(self._stage.sides) - 1)
        return rows * len(self._stage.metrics) * others * len(self._manifest.points)

    def _phase(self, purpose: Purpose, seconds: float) -> Reason:
        started = time.monotonic()
        while True:
            rounds = self._of(purpose)
            counted = [round_ for round_ in rounds if not round_.disturbance]
            each = statistics.median(r.seconds for r in rounds) if rounds else None
            left = seconds - (time.monotonic() - started)
            if reason := self._reason_to_stop(purpose, counted, each or 0.0, left):
                return reason
            self._announce(purpose, len(counted), each, left)
            # A repeat keeps the rotation of the disturbed round, so that orders stay balanced.
            spec = RoundSpec(self._point, len(counted), purpose, self._options.seed)
            slots = extra_rounds.slots_for(self._stage, self._slots, purpose)
            finished = self._perform(slots, spec)
            if not self._rounds and purpose in TIMED:
                if not (checked := self._checked_against_turns(finished)):
                    continue
                finished = checked
            finished = self._weigh_disturbance(finished, rounds)
            self._record(finished)
            self._rounds.append(finished)
            for check in self._workload.checks(self._rounds):
                self._record(check)

    def _perform(self, slots: Sequence[Slot], spec: RoundSpec) -> Round:
        slots = paced(slots, self._rounds)
        return run_round(self._workload, slots, spec, self._lab.claim.cpu).round

    def _reason_to_stop(
        self, purpose: Purpose, counted: Sequence[Round], each: float, left: float
    ) -> Reason | None:
        if self._options.rounds is not None:
            if len(counted) >= self._options.rounds:
                return "fixed"
        elif extra_rounds.repeat_exactly(counted) or is_settled(
            self._manifest, counted, self._comparisons(), self._rehearsal.notes
        ):
            return "settled"
        elif len(counted) >= MOST_ROUNDS:
            return "round limit"
        elif math.isinf(left) and len(counted) >= (_LEAST_ROUNDS if each > 20 else MIN_ROUNDS):
            rotated_fully = len(counted) % len(self._stage.sides) == 0 or each > DEFAULT_SECONDS
            if rotated_fully and sum(round_.seconds for round_ in counted) >= DEFAULT_SECONDS:
                return "time limit"
        return "time limit" if len(counted) >= 2 and each > left else None

    def _weigh_disturbance(self, finished: Round, earlier: Sequence[Round]) -> Round:
        if not finished.disturbance:
            self._lab.patient = True
            return finished
        disturbed = sum(bool(round_.disturbance) for round_ in earlier)
        if disturbed >= len(earlier) - disturbed + _PATIENCE:
            self._lab.patient = False
        if self._lab.patient and self._share.remaining() > _LEAST_ROUNDS * 2 * finished.seconds:
            return finished
        return dataclasses.replace(finished, disturbance=None, tolerated=finished.disturbance)

    def _checked_against_turns(self, first: Round) -> Round | None:
        """None if running at once misled; those rows then go over to whole turns."""
        if self._requested() == "duet":
            return first
        baseline = self._stage.sides[0].name
        overlapping = {slot.step.label for slot in self._slots if slot.at_once}
        at_once = agreement.measured_times(first, overlapping)
        rehearsed = agreement.rehearsed_times(self._slots)
        suspects = agreement.disagreements(at_once, rehearsed, baseline, agreement.SUSPECT)
        if not (rows := {suspect.row for suspect in suspects}):
            return first
        if self._share.remaining() < _LEAST_ROUNDS * first.seconds:
            notes = (Note(agreement.UNCHECKED, step=row) for row in sorted(rows))
            return dataclasses.replace(first, notes=(*first.notes, *notes))
        self._status("checking against each build alone")
        second = self._perform(self._choose_slots({*self._apart, *rows}), first.spec)
        elapsed = agreement.measured_times(second, rows)
        suspects &= agreement.disagreements(at_once, elapsed, baseline, agreement.CONFIRMED)
        if not suspects:
            return first
        self._apart = sorted({*self._apart, *(suspect.row for suspect in suspects)})
        self._outline()
        return None

    def _announce(self, purpose: Purpose, done: int, each: float | None, left: float) -> None:
        fixed = self._options.rounds
        name = "round" if purpose == "timing" else f"{purpose} round"
        estimate = None
        if each is not None:
            typical = fixed or min(_LIKELY_ROUNDS, max(_LEAST_ROUNDS, DEFAULT_SECONDS / each))
            here = min(left, max(typical - done, 1 if fixed else 2) * each)
            estimate = here + self._assignment.points_left * (typical + 1) * each
            estimate = min(estimate, self._stage.deadline.remaining())
        self._status(f"{name} {done + 1}" + (f" of {fixed}" if fixed else ""), estimate)

    def _status(self, activity: str, seconds_left: float | None = None) -> None:
        self._lab.progress.status(f"{self._point}: {activity}", seconds_left)
