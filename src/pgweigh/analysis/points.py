"""Gathers the records of each point, and decides which of its rounds count."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from pgweigh import stats
from pgweigh.model import Ending, Manifest, Note, Outline, Point, Profile, Round, RunData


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
            case Profile():
                at(record.point).profiles.append(record)
            case Round():
                at(record.spec.point).rounds.append(record)
    for records in points.values():
        _drop_superseded(records)
    return list(points.values())


def enough_rounds(manifest: Manifest) -> int:
    return min(stats.MIN_ROUNDS, manifest.fixed_rounds or stats.MIN_ROUNDS)


def counted_rounds(manifest: Manifest, rounds: Sequence[Round]) -> list[Round]:
    """The quiet rounds of each purpose; all of them where those are too few and no majority."""
    total = Counter(r.spec.purpose for r in rounds)
    quiet = Counter(r.spec.purpose for r in rounds if r.disturbance is None)
    enough = enough_rounds(manifest)
    noisy = {p for p in total if quiet[p] < enough and quiet[p] <= total[p] / 2}
    return [r for r in rounds if r.disturbance is None or r.spec.purpose in noisy]


def _drop_superseded(records: PointRecords) -> None:
    """A ratio belongs to its hardware, and a round that was stored twice is still one round."""
    hosts = [r.host for r in (records.outline, *records.rounds) if r and r.host]
    records.host = hosts[-1] if hosts else None
    here = [r for r in records.rounds if r.host in (None, records.host)]
    records.abandoned = len(records.rounds) - len(here)
    # A disturbed round may be run again under its own index; both are listed.
    latest = {(r.spec.purpose, r.spec.index, r.started if r.disturbance else None): r for r in here}
    records.rounds = list(latest.values())
    records.profiles = list({(p.step, p.build, p.index): p for p in records.profiles}.values())
