"""Hands out jobs to a Dask cluster, one at a time to each machine."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import distributed

from pgweigh.builds import BuildPlan, plan_builds
from pgweigh.engine.progress import Progress
from pgweigh.engine.remote import connection, tasks
from pgweigh.engine.remote.connection import Connection
from pgweigh.engine.remote.packed_study import PackedStudy, pack
from pgweigh.errors import PgweighError, RunFailed
from pgweigh.series.workers import messages, run_files
from pgweigh.series.workers.handover import Handover, handing_over
from pgweigh.series.workers.jobs import Fault, Job, Outcome
from pgweigh.series.workers.sandbox import require_sandbox
from pgweigh.series.workers.watching import attempt
from pgweigh.temporary import claimed_directory


@dataclass
class _Errand:
    job: Job
    stack: contextlib.ExitStack
    began: float = field(default_factory=time.monotonic)
    handover: Handover = field(init=False)
    plans: list[BuildPlan] = field(init=False)
    packed: PackedStudy = field(init=False)
    worker: str = ""
    future: Any = None
    mailbox: Any = None
    losses: int = 0

    def prepare(self, progress: Progress) -> Outcome | None:
        """The outcome, if the sources alone tell it."""
        self.job.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.stack.enter_context(claimed_directory(self.job.path.parent)) / "run"
        try:
            job = dataclasses.replace(self.job, path=draft)
            self.handover = self.stack.enter_context(handing_over(job, progress))
            if self.handover.finish_if_no_code():
                return self._finished(Outcome(0, 0))
            self.plans = plan_builds(self.job.study.builds, say=progress.say, compiles_here=False)
            self.packed = pack(self.handover.study, progress.say, with_checks=True)
        except PgweighError as error:
            fault: Fault = "machine" if isinstance(error, RunFailed) else "build"
            return self._finished(Outcome(0, 0, error, fault))
        return None

    def start(self, cluster: Connection, worker: str) -> None:
        self.worker, self.mailbox = worker, cluster.new_mailbox()
        bare = dataclasses.replace(self.job, study=self.packed.study)
        self.future = cluster.submit(_carry_out, worker, self.packed, bare, self.mailbox.name)

    def finish(self, outcome: Outcome, files: run_files.Files) -> Outcome:
        try:
            if not outcome.error:
                self.handover.adopt(files, self.plans, self.job.path)
        except PgweighError as error:
            outcome = dataclasses.replace(outcome, error=error)
        return self._finished(outcome)

    def _finished(self, outcome: Outcome) -> Outcome:
        with self.stack:
            if not outcome.error:
                self.handover.job.path.rename(self.job.path)
        return dataclasses.replace(outcome, seconds=time.monotonic() - self.began)


def spread(
    first: Job, next_job: Callable[[], Job | None], address: str, progress: Progress
) -> Iterator[tuple[Job, Outcome]]:
    given: Job | None = first
    waiting: deque[_Errand] = deque()
    running: dict[str, _Errand] = {}
    unfit: set[str] = set()
    may_be_more = True
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(Connection(address, progress))
        while may_be_more or waiting or running:
            if not (running or waiting or (given := given or next_job())):
                return
            workers = cluster.workers() if running else cluster.await_workers()
            hosts = set(workers.values()) - unfit or set(workers.values())
            for worker, host in workers.items():
                while host in hosts and host not in running and (waiting or may_be_more):
                    if waiting:
                        (errand := waiting.popleft()).start(cluster, worker)
                        running[host] = errand
                    elif job := given or next_job():
                        given, errand = None, _Errand(job, contextlib.ExitStack())
                        stack.enter_context(errand.stack)
                        if outcome := errand.prepare(progress):
                            yield job, outcome
                        else:
                            waiting.append(errand)
                    else:
                        may_be_more = False
            time.sleep(connection.POLL_SECONDS * bool(running))
            for host, errand in list(running.items()):
                if not (ending := _ending(errand, workers, progress)):
                    continue
                del running[host]
                outcome, files = ending
                is_lost = files is None
                errand.losses += is_lost
                if is_lost and errand.losses < connection.ATTEMPTS:
                    progress.say(
                        f"Worker {errand.worker} was lost; {errand.job.name} is run again."
                    )
                    waiting.appendleft(errand)
                elif (
                    outcome.error and outcome.fault == "machine" and not is_lost and hosts - {host}
                ):
                    # It would fail every job at once, and so take them all.
                    progress.say(f"{host} gets no more work: {outcome.error.message}")
                    unfit.add(host)
                    waiting.appendleft(errand)
                else:
                    yield errand.job, errand.finish(outcome, files or {})
                    may_be_more = True


def _ending(
    errand: _Errand, workers: dict[str, str], progress: Progress
) -> tuple[Outcome, run_files.Files | None] | None:
    """None while it runs. There are no files if its worker was lost."""
    is_done = errand.future.done()
    for kind, text, *rest in errand.mailbox.get(batch=True):
        messages.pass_on([kind, f"{errand.job.name}: {text}", *rest], progress)
    if is_done and not connection.was_lost(errand.future):
        try:
            outcome, files = pickle.loads(connection.result(errand.future, errand.worker))
        except PgweighError as error:
            return Outcome(0, 0, error, "machine"), {}
        return outcome, files
    if is_done or errand.worker not in workers:
        errand.future.cancel()
        return Outcome(0, 0, connection.workers_lost(), "machine"), None
    return None


class _Mailed(Progress):
    def __init__(self, mailbox: str) -> None:
        self._queue, self._last = distributed.Queue(mailbox), 0.0

    def say(self, text: str) -> None:
        self._queue.put(["say", text])

    def status(self, text: str, seconds_left: float | None = None) -> None:
        if time.monotonic() - self._last > 5:
            self._last = time.monotonic()
            self._queue.put(["status", text, seconds_left])


def _carry_out(packed: PackedStudy, job: Job, mailbox: str) -> bytes:
    """On a worker. It gives the outcome and the files, with the paths of the job's own machine."""
    if job.sandboxed:
        require_sandbox()
    with tasks.machine_to_ourselves() as (folder, wanted):
        root, run = folder / "files", folder / "run"
        own = dataclasses.replace(job, study=packed.unpack(root), path=run)
        outcome = attempt(own, _Mailed(mailbox), wanted)
        files = {n: text.replace(os.fsencode(root), b"") for n, text in run_files.read(run).items()}
    if outcome.error:
        fields = [(each or "").replace(str(root), "") for each in messages.fields_of(outcome.error)]
        outcome = dataclasses.replace(outcome, error=messages.error_of(fields))
    return pickle.dumps((outcome, files))
