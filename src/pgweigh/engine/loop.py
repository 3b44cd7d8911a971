"""Work through a study's points on this machine."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence

from pgweigh.deadline import Deadline
from pgweigh.engine.lab import Lab
from pgweigh.engine.point import Assignment, measure_point
from pgweigh.model import Ending, Note, Outline, Point, Record, Round, RunData
from pgweigh.study import Study
from pgweigh.workloads.snapshots import setup_group


def unfinished(study: Study, data: RunData) -> list[Assignment]:
    """The points still to measure. Those with one set-up come together, to share its snapshot."""
    earlier: dict[Point, list[Record]] = defaultdict(list)
    endings = {}
    for record in data.records:
        if isinstance(record, Ending):
            endings[record.point] = record.reason
        elif isinstance(record, Outline):
            earlier[record.point].append(record)
        elif isinstance(record, Round):
            earlier[record.spec.point].append(record)
    groups: dict[Hashable, list[Assignment]] = defaultdict(list)
    for point in data.manifest.points:
        if endings.get(point, "failed") == "failed":
            groups[setup_group(study, point)].append(Assignment(point, tuple(earlier[point])))
    return [assignment for group in groups.values() for assignment in group]


def measure_here(lab: Lab, data: RunData, record: Callable[[Record], None]) -> None:
    assignments: Sequence[Assignment] = unfinished(lab.study, data)
    if assignments and lab.claim.shared:
        text = "Other pgweigh runs had claimed every CPU, so this one shared theirs."
        lab.progress.say(text)
        record(Note(text, level="warning"))
    limit = lab.study.options.max_time
    deadline = Deadline(limit)
    needed = Counter(setup_group(lab.study, each.point) for each in assignments)
    for number, each in enumerate(assignments):
        left = len(assignments) - number
        # A point overruns its share to get two rounds, so some is kept back for the last ones.
        share = None if limit is None else deadline.remaining() / (left + (left > 1))
        assignment = Assignment(each.point, each.earlier, share, left - 1)
        measure_point(lab, data.manifest, assignment, deadline, record)
        group = setup_group(lab.study, each.point)
        needed[group] -= 1
        if not needed[group]:
            del needed[group]
        lab.snapshots.keep_only(needed)
