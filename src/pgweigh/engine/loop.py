"""Work through a study's points on this machine."""

from __future__ import annotations

import shutil
from collections import defaultdict
from collections.abc import Callable, Hashable

from pgweigh.analysis.points import goes_on
from pgweigh.deadline import Deadline
from pgweigh.engine.context import RunContext
from pgweigh.engine.point import Assignment, Measurement
from pgweigh.engine.policy import Goal
from pgweigh.model import CheckResult, Ending, MoreRounds, Note, Point, Record, Round, RunData
from pgweigh.study import Study
from pgweigh.workloads.snapshots import setup_group


def unfinished(study: Study, data: RunData) -> list[Assignment]:
    """The points still to measure. Those with one set-up come together, to share its snapshot."""
    checks = [record for record in data.records if isinstance(record, CheckResult)]
    rounds: dict[Point, list[Record]] = defaultdict(list)
    endings: dict[Point, Ending] = {}
    for record in data.records:
        if isinstance(record, Ending):
            endings[record.point] = record
        elif isinstance(record, MoreRounds):
            endings = {point: each for point, each in endings.items() if not goes_on(each, record)}
        elif isinstance(record, Round):
            rounds[record.spec.point].append(record)
    groups: dict[Hashable, list[Assignment]] = defaultdict(list)
    for point in data.manifest.points:
        if point not in endings or endings[point].reason == "failed":
            groups[setup_group(study, point)].append(Assignment(point, (*checks, *rounds[point])))
    return [assignment for group in groups.values() for assignment in group]


def measure_here(
    run: RunContext,
    data: RunData,
    record: Callable[[Record], None],
    goal: Goal = Goal.ESTIMATE,
) -> None:
    assignments = unfinished(run.study, data)
    if assignments and run.claim.shared:
        text = "Other pgweigh runs had claimed every CPU, so this one shared theirs."
        run.progress.say(text)
        record(Note(text, level="warning"))
    limit = run.study.options.max_time
    deadline = Deadline(limit)
    waiting = [
        Measurement(run, data.manifest, each, deadline, record, goal) for each in assignments
    ]
    groups = {each: setup_group(run.study, each.point) for each in waiting}
    free_bytes = shutil.disk_usage(run.workspace.path).free
    suspended: list[Measurement] = []
    while waiting:
        measurement, left = waiting.pop(0), len(waiting)
        # A point overruns its share to get two rounds, so some is kept back for the last ones.
        share = limit and deadline.remaining() / (1 + left + bool(left))
        if measurement.advance(share, left).reason == "time limit" and limit and left:
            suspended.append(measurement)
        if shutil.disk_usage(run.workspace.path).free < free_bytes / 2:
            suspended.clear()
        kept = {groups[each] for each in (*waiting, *suspended)}
        run.snapshots.keep_only({*kept, *(each.workload for each in suspended)})
    # What the settled points have left goes to those that were still in doubt.
    while suspended:
        suspended.pop(0).advance(deadline.remaining() / (1 + len(suspended)))
    run.snapshots.keep_only(())
