"""Hand out points, one at a time to each machine, and take back those of a lost worker."""

from __future__ import annotations

import dataclasses
import pickle
import socket
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import distributed

from pgweigh.deadline import Deadline
from pgweigh.engine import preflight
from pgweigh.engine.loop import unfinished
from pgweigh.engine.point import Assignment, failed_ending
from pgweigh.engine.policy import Goal
from pgweigh.engine.progress import Progress
from pgweigh.engine.remote import tasks
from pgweigh.engine.remote.packed_study import pack
from pgweigh.errors import BadInput, PgweighError, RunFailed
from pgweigh.model import CheckResult, Ending, Machine, Manifest, Point, Record, Round, RunData
from pgweigh.study import Study, points

_POLL_SECONDS = 0.5
_WORKER_WAIT_SECONDS = 120
_ATTEMPTS = 3


@dataclass
class _Job:
    assignment: Assignment
    worker: str
    future: Any
    mailbox: Any


class Dispatcher:
    def __init__(self, address: str, study: Study, progress: Progress, goal: Goal) -> None:
        preflight.inspect_workloads(study, points(study))
        self._study = study
        self._goal = goal
        self._progress = progress
        self._packed = pack(study, progress.say)
        self._hosts: dict[str, str] = {}
        try:
            self._client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise BadInput(
                f"no Dask scheduler answers at {address}",
                detail=str(error),
                hint="Start one with `dask scheduler`, and give the address that it prints.",
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def describe(self, command: str) -> Manifest:
        """Have one worker make the builds, which also refuses bad ones before the others start."""
        self._progress.status("building on a worker")
        for _ in range(_ATTEMPTS):
            worker = next(iter(self._await_workers()))
            future = self._submit(tasks.describe, worker)
            while not future.done() and worker in self._workers():
                time.sleep(_POLL_SECONDS)
            if future.done() and not _was_lost(future):
                manifest: Manifest = _result(future, worker)
                return dataclasses.replace(
                    manifest,
                    command=command,
                    study=self._study.model_dump(mode="json"),
                )
            future.cancel()
        raise _workers_lost()

    def measure(self, data: RunData, record: Callable[[Record], None]) -> None:
        waiting = deque(unfinished(self._study, data))
        jobs: dict[str, _Job] = {}
        losses: Counter[Point] = Counter()
        machines = {each for each in data.records if isinstance(each, Machine)}
        deadline = Deadline(self._study.options.max_time)
        total = len(waiting)
        while waiting or jobs:
            workers = self._workers() if jobs else self._await_workers()
            for worker, host in workers.items():
                if waiting and host not in jobs:
                    # Each machine has the time that is left for its share of the points.
                    turns = max(1.0, len(waiting) / len(set(workers.values())))
                    jobs[host] = self._start(waiting.popleft(), worker, data, deadline, turns)
            self._progress.status(f"{total - len(waiting) - len(jobs)} of {total} points done")
            time.sleep(_POLL_SECONDS)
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
                elif finished and not _was_lost(job.future):
                    try:
                        _result(jobs.pop(host).future, job.worker)
                    except PgweighError as error:
                        record(failed_ending(point, error))
                elif finished or job.worker not in workers:
                    jobs.pop(host).future.cancel()
                    losses[point] += 1
                    if losses[point] == _ATTEMPTS:
                        record(failed_ending(point, _workers_lost()))
                    else:
                        self._progress.say(f"Worker {job.worker} was lost; {point} is run again.")
                        waiting.appendleft(job.assignment)

    def _start(
        self, assignment: Assignment, worker: str, data: RunData, deadline: Deadline, turns: float
    ) -> _Job:
        limit = None if self._study.options.max_time is None else deadline.remaining()
        assignment = dataclasses.replace(assignment, seconds=limit and limit / turns)
        mailbox = distributed.Queue(client=self._client)
        arguments = (data.manifest, assignment, limit, mailbox.name, self._goal)
        future = self._submit(tasks.measure, worker, *arguments)
        return _Job(assignment, worker, future, mailbox)

    def _submit(self, task: Callable[..., Any], worker: str, *arguments: Any) -> Any:
        # As bytes, since Dask would look inside the values for work of its own.
        packed = self._client.scatter([pickle.dumps(self._packed)], workers=[worker], hash=False)[0]
        return self._client.submit(
            _unpickled,
            task,
            packed,
            pickle.dumps(arguments),
            workers=[worker],
            key=f"pgweigh-{uuid.uuid4().hex}",
        )

    def _workers(self) -> dict[str, str]:
        """Each worker's host name, by its address."""
        addresses = list(self._client.nthreads())
        if unknown := [address for address in addresses if address not in self._hosts]:
            self._hosts |= self._client.run(socket.gethostname, workers=unknown, on_error="ignore")
        return {address: self._hosts[address] for address in addresses if address in self._hosts}

    def _await_workers(self) -> dict[str, str]:
        patience = Deadline(_WORKER_WAIT_SECONDS)
        while not (workers := self._workers()):
            if patience.remaining() < 0:
                raise RunFailed(
                    "the scheduler has no workers",
                    hint="Start one with `dask worker ADDRESS`. A begun run can be resumed.",
                )
            self._progress.status("waiting for a worker")
            time.sleep(_POLL_SECONDS)
        return workers


def _unpickled(task: Callable[..., Any], packed: bytes, arguments: bytes) -> Any:
    return task(pickle.loads(packed), *pickle.loads(arguments))


def _collect(job: _Job) -> list[Record]:
    """New records. The job keeps them too, so that another worker of the machine can go on."""
    records = [pickle.loads(each) for each in job.mailbox.get(batch=True)]
    kept = [each for each in records if isinstance(each, CheckResult | Round)]
    job.assignment = dataclasses.replace(job.assignment, earlier=(*job.assignment.earlier, *kept))
    return records


def _was_lost(future: Any) -> bool:
    return future.cancelled() or isinstance(future.exception(), distributed.KilledWorker)


def _result(future: Any, worker: str) -> Any:
    error = future.exception()
    if error and not isinstance(error, PgweighError):
        raise RunFailed(
            f"worker {worker} failed",
            detail=repr(error),
            hint="Check that it has the same pgweigh as this machine.",
        )
    return future.result()


def _workers_lost() -> RunFailed:
    return RunFailed(f"{_ATTEMPTS} workers were lost on this work", hint="See the workers' logs.")
