"""Gathers the records of each point, and decides which of its rounds count."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from pgweigh import stats
from pgweigh.analysis.cells import manner
from pgweigh.model import (
    Ending,
    Manifest,
    MoreRounds,
    Note,
    Outline,
    Point,
    Profile,
    Round,
    RunData,
)

_PATIENCE = 3
"""By how many disturbed rounds must outnumber quiet ones to show that waiting is no use."""


@dataclass
class PointRecords:
    point: Point
    outline: Outline | None = None
    ending: Ending | None = None
    rounds: list[Round] = field(default_factory=list)
    profiles: list[Profile] = field(default_factory=list)
    host: str | None = None
    abandoned: int = 0
    """Rounds from another machine than the one that finished the point."""

    def notes(self) -> list[Note]:
        return [note for r in (self.outline, *self.rounds, self.ending) if r for note in r.notes]


def gather(data: RunData) -> list[PointRecords]:
    """In the order of the tables, planned points that have no record included."""
    points = {point: PointRecords(point) for point in data.manifest.points}

    def at(point: Point) -> PointRecords:
        return points.get(point) or points.setdefault(point, PointRecords(point))

    for record in data.records:
        match record:
            case Outline():
                at(record.point).outline = record
            case Ending():
                at(record.point).ending = record
            case MoreRounds():
                for each in points.values():
                    each.ending = None if goes_on(each.ending, record) else each.ending
            case Profile():
                at(record.point).profiles.append(record)
            case Round():
                at(record.spec.point).rounds.append(record)
    for records in points.values():
        _drop_superseded(records)
    return list(points.values())


def goes_on(ending: Ending | None, more: MoreRounds) -> bool:
    return not ending or ending.reason != "settled" or bool(more.rounds)


def counted_rounds(manifest: Manifest, rounds: Sequence[Round]) -> list[Round]:
    """Of one point's rounds, the quiet ones, and the disturbed ones that some cell needs."""
    usable = [round_ for round_ in rounds if not round_.suspended]
    troubled = {round_.spec.purpose for round_ in usable if round_.disturbance}
    # Rounds hold different rows, so each cell has a history of its own.
    histories: dict[tuple[str, ...], list[int]] = defaultdict(list)
    latest: dict[tuple[str, ...], object] = {}
    for place, round_ in enumerate(usable):
        if (purpose := round_.spec.purpose) in troubled:
            for sample in round_.samples:
                key, how = (purpose, sample.step, sample.metric, sample.build), manner(sample)
                if latest.get(key) != how:
                    latest[key], histories[key] = how, []
                histories[key].append(place)
    needed: set[int] = set()
    for history in set(map(tuple, histories.values())):
        disturbed = [place for place in history if usable[place].disturbance]
        quiet = len(history) - len(disturbed)
        needed.update(disturbed[: _disturbed_to_count(manifest, quiet, len(disturbed))])
    return [r for place, r in enumerate(usable) if not r.disturbance or place in needed]


def _disturbed_to_count(manifest: Manifest, quiet: int, disturbed: int) -> int:
    never_quiet = disturbed >= quiet + _PATIENCE
    if fixed := manifest.fixed_rounds:
        return max(0, (fixed if never_quiet else min(2, fixed)) - quiet)
    # Time may run out before patience does, and so few rounds would say little on their own.
    scarce = quiet < stats.MIN_ROUNDS and disturbed >= quiet
    return disturbed if never_quiet or scarce else 0


def _drop_superseded(records: PointRecords) -> None:
    """A ratio belongs to its hardware, and a round that was stored twice is still one round."""
    hosts = [r.host for r in (records.outline, *records.rounds) if r and r.host]
    records.host = hosts[-1] if hosts else None
    here = [r for r in records.rounds if r.host in (None, records.host)]
    records.abandoned = len(records.rounds) - len(here)
    # A disturbed round may be run again under its own index; both are listed.
    latest = {(r.spec.purpose, r.spec.index, r.started if r.disturbance else None): r for r in here}
    records.rounds = list(latest.values())
    records.profiles = list(
        {(p.step, p.server, p.build, p.index): p for p in records.profiles}.values()
    )
