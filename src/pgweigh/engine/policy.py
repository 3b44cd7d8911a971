"""What to run next at a point, from its rounds so far and the time that is left; pure."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from pgweigh.analysis import open_rows, promising_rows, rounds_by_row, rows_for_layouts
from pgweigh.model import Manifest, Note, Purpose, Round
from pgweigh.stats import MIN_ROUNDS

Reason = Literal["settled", "fixed", "round limit", "time limit"]

DEFAULT_SECONDS = 60.0
MOST_ROUNDS = 100
"""These two hold for each purpose, without --max-time."""
_LONG_ROUND_SECONDS = 20.0
_FIRST_ROUND_SECONDS = 0.4
_FIXED_ROUND_SECONDS = 2.0
_ENOUGH_SECONDS = 0.5
"""Timing one server for so long leaves about as much noise as there is between servers."""
_ROW_SECONDS = 0.06
_PROFILE_ROUNDS, _PROFILE_ROUND_SECONDS = 3, 1.0
_MOST_CONFIRMING_ROUNDS = 30
_LONG_PROFILE_SECONDS = 120.0


class Goal(Enum):
    ESTIMATE = auto()
    """A verdict for every row. The points share the time."""
    CONFIRM = auto()
    """Only a change is of interest, so nothing is spent on showing that there is none. The points
    come in order of importance, and each takes the time that it needs."""


@dataclass(frozen=True)
class Agenda:
    """What is to be measured at a point."""

    manifest: Manifest
    rows: Collection[str]
    purposes: tuple[Purpose, ...]
    """In order of importance."""
    may_relink: bool = False
    """`timing` rounds may give way to `layout` rounds."""
    notes: Sequence[Note] = ()
    goal: Goal = Goal.ESTIMATE


@dataclass(frozen=True)
class NextRound:
    purpose: Purpose
    rows: Collection[str]
    seconds: float
    """For the steps whose number of executions is ours to choose, together."""


def next_round(agenda: Agenda, rounds: Sequence[Round], seconds_left: float) -> NextRound | Reason:
    """Or else why the first purpose gets no more rounds."""
    needs = [_Need(agenda, purpose, rounds, seconds_left) for purpose in agenda.purposes]
    wanting = [need for need in needs if not need.reason]
    # Each gets an equal share in turn, and at least the two rounds that an interval takes.
    share = (seconds_left + sum(need.spent for need in wanting)) / max(1, len(wanting))
    for need in wanting:
        if need.usable < 2 or need.spent + need.cost <= share:
            return need.round(min(seconds_left, share - need.spent))
    if fitting := [need for need in wanting if need.cost <= seconds_left]:
        return min(fitting, key=lambda need: need.spent).round(seconds_left)
    return "time limit" if wanting else needs[0].reason or "settled"


class _Need:
    """One purpose's call for more rounds."""

    def __init__(
        self, agenda: Agenda, purpose: Purpose, rounds: Sequence[Round], seconds_left: float
    ) -> None:
        self._agenda = agenda
        self._unlimited = math.isinf(seconds_left)
        if purpose == "timing" and _layouts_decide(agenda, rounds, seconds_left):
            purpose = "layout"
        self._purpose = purpose
        own = [round_ for round_ in rounds if round_.spec.purpose == purpose]
        self.usable = sum(not round_.suspended for round_ in own)
        self.spent = sum(round_.seconds for round_ in own)
        self.cost = min((round_.seconds for round_ in own), default=0.0)
        self._overhead = min((round_.overhead_seconds for round_ in own), default=0.0)
        self._rows: Collection[str] = agenda.rows
        self.reason: Reason | None = None
        if purpose == "profile":
            enough = 2 if self.spent > _LONG_PROFILE_SECONDS else _PROFILE_ROUNDS
            if own and (len(own) >= enough or self.cost > seconds_left):
                self.reason = "fixed"
        elif fixed := agenda.manifest.fixed_rounds:
            counted = [*rounds_by_row(agenda.manifest, rounds, purpose).values()]
            if len(own) == 1 and (dropped := own[0].dropped_rows):
                counted.append(0)
                self._rows = dropped if fixed == 1 else agenda.rows
            # A row may fail in every further round.
            in_vain = sum(not r.disturbance for r in own) > fixed or self.usable > 2 * fixed + 2
            if min(counted, default=self.usable) >= fixed or in_vain:
                self.reason = "fixed"
        elif self.usable > 1:  # the first round may lack some rows
            self._rows = open_rows(agenda.manifest, rounds, purpose, agenda.notes)
            if agenda.goal is Goal.CONFIRM:
                self._rows &= promising_rows(agenda.manifest, rounds, purpose)
            self.reason = self._default_limit() if self._rows else "settled"

    def _default_limit(self) -> Reason | None:
        if self._agenda.goal is Goal.CONFIRM and self.usable >= _MOST_CONFIRMING_ROUNDS:
            return "round limit"
        least = 3 if self.cost > _LONG_ROUND_SECONDS else MIN_ROUNDS
        if not self._unlimited or self.usable < least:
            return None
        rotated = self.usable % len(self._agenda.manifest.builds) == 0
        if self.spent >= DEFAULT_SECONDS and (rotated or self.cost > DEFAULT_SECONDS):
            return "time limit"
        return "round limit" if self.usable >= MOST_ROUNDS else None

    def round(self, seconds_left: float) -> NextRound:
        # This length gives the narrowest interval for the time spent.
        seconds = max(_FIRST_ROUND_SECONDS, math.sqrt(self._overhead * _ENOUGH_SECONDS))
        if self._agenda.manifest.fixed_rounds and self._unlimited:
            seconds = _FIXED_ROUND_SECONDS
        elif self._purpose == "profile":
            seconds = _PROFILE_ROUND_SECONDS
        for_all_rows = min(
            _ROW_SECONDS * len(self._rows), (self.spent + seconds_left) / 8, seconds_left / 2
        )
        return NextRound(self._purpose, self._rows, max(seconds, for_all_rows))


def _layouts_decide(agenda: Agenda, rounds: Sequence[Round], seconds_left: float) -> bool:
    purposes = [round_.spec.purpose for round_ in rounds if not round_.suspended]
    if "layout" in purposes:
        return True
    enough = purposes.count("timing") >= 2 and seconds_left > 3 * rounds[-1].seconds
    return (
        agenda.may_relink
        and enough
        and bool(rows_for_layouts(agenda.manifest, rounds, agenda.notes))
    )
