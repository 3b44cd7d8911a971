"""Hand out points, one at a time to each machine, and take back those of a lost worker."""

from __future__ import annotations

import dataclasses
import pickle
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pgweigh.deadline import Deadline
from pgweigh.engine import preflight
from pgweigh.engine.loop import unfinished
from pgweigh.engine.point import Assignment, failed_ending
from pgweigh.engine.policy import Goal
from pgweigh.engine.progress import Progress
from pgweigh.engine.remote import tasks
from pgweigh.engine.remote.connection import (
    ATTEMPTS,
    POLL_SECONDS,
    Connection,
    result,
    was_lost,
    workers_lost,
)
from pgweigh.engine.remote.packed_study import pack
from pgweigh.errors import PgweighError
from pgweigh.model import CheckResult, Ending, Machine, Manifest, Point, Record, Round, RunData
from pgweigh.study import Study, points


@dataclass
class _Job:
    assignment: Assignment
    worker: str
    future: Any
    mailbox: Any


class Dispatcher(Connection):
    def __init__(self, address: str, study: Study, progress: Progress, goal: Goal) -> None:
        preflight.inspect_workloads(study, points(study))
        self._study = study
        self._goal = goal
        self._packed = pack(study, progress.say)
        super().__init__(address, progress)

    def describe(self, command: str) -> Manifest:
        """Have one worker make the builds, which also refuses bad ones before the others start."""
        self._progress.status("building on a worker")
        for _ in range(ATTEMPTS):
            worker = next(iter(self.await_workers()))
            future = self.submit(tasks.describe, worker, self._packed)
            while not future.done() and worker in self.workers():
                time.sleep(POLL_SECONDS)
            if future.done() and not was_lost(future):
                manifest: Manifest = result(future, worker)
                return dataclasses.replace(
                    manifest,
                    command=command,
                    study=self._study.model_dump(mode="json"),
                )
            future.cancel()
        raise workers_lost()

    def measure(self, data: RunData, record: Callable[[Record], None]) -> None:
        waiting = deque(unfinished(self._study, data))
        jobs: dict[str, _Job] = {}
        losses: Counter[Point] = Counter()
        machines = {each for each in data.records if isinstance(each, Machine)}
        deadline = Deadline(self._study.options.max_time)
        total = len(waiting)
        while waiting or jobs:
            workers = self.workers() if jobs else self.await_workers()
            for worker, host in workers.items():
                if waiting and host not in jobs:
                    # Each machine has the time that is left for its share of the points.
                    turns = max(1.0, len(waiting) / len(set(workers.values())))
                    jobs[host] = self._start(waiting.popleft(), worker, data, deadline, turns)
            self._progress.status(f"{total - len(waiting) - len(jobs)} of {total} points done")
            time.sleep(POLL_SECONDS)
            for host, job in list(jobs.items()):
                finished = job.future.done()
                ended = False
                for each in _collect(job):
                    ended = isinstance(each, Ending)
                    if not isinstance(each, Machine) or each not in machines:
                        record(each)
                    if isinstance(each, Machine):
                        machines.add(each)
                point = job.assignment.point
                if ended:
                    del jobs[host]
                elif finished and not was_lost(job.future):
                    try:
                        result(jobs.pop(host).future, job.worker)
                    except PgweighError as error:
                        record(failed_ending(point, error))
                elif finished or job.worker not in workers:
                    jobs.pop(host).future.cancel()
                    losses[point] += 1
                    if losses[point] == ATTEMPTS:
                        record(failed_ending(point, workers_lost()))
                    else:
                        self._progress.say(f"Worker {job.worker} was lost; {point} is run again.")
                        waiting.appendleft(job.assignment)

    def _start(
        self, assignment: Assignment, worker: str, data: RunData, deadline: Deadline, turns: float
    ) -> _Job:
        limit = None if self._study.options.max_time is None else deadline.remaining()
        assignment = dataclasses.replace(assignment, seconds=limit and limit / turns)
        mailbox = self.new_mailbox()
        arguments = (data.manifest, assignment, limit, mailbox.name, self._goal)
        future = self.submit(tasks.measure, worker, self._packed, *arguments)
        return _Job(assignment, worker, future, mailbox)


def _collect(job: _Job) -> list[Record]:
    """New records. The job keeps them too, so that another worker of the machine can go on."""
    records = [pickle.loads(each) for each in job.mailbox.get(batch=True)]
    kept = [each for each in records if isinstance(each, CheckResult | Round)]
    job.assignment = dataclasses.replace(job.assignment, earlier=(*job.assignment.earlier, *kept))
    return records
