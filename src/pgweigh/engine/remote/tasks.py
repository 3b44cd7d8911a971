"""What runs on a worker."""

from __future__ import annotations

import contextlib
import dataclasses
import pickle
import socket
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

import distributed

from pgweigh.deadline import Deadline
from pgweigh.engine.context import RunContext, open_run
from pgweigh.engine.manifest import describe_run, this_machine
from pgweigh.engine.point import Assignment, Measurement
from pgweigh.engine.policy import Goal
from pgweigh.engine.progress import Progress
from pgweigh.engine.remote.packed_study import PackedStudy
from pgweigh.model import Manifest, Note, Outline, Record

_MACHINE_LOCK = "\0pgweigh-worker"


def describe(packed: PackedStudy) -> Manifest:
    with _run(packed, None) as (run, _):
        manifest = describe_run(run, "")
        builds = tuple(
            dataclasses.replace(build.info, commit=packed.commits.get(build.spec.source.text))
            for build in run.builds
        )
    return dataclasses.replace(manifest, builds=builds)


def measure(
    packed: PackedStudy,
    manifest: Manifest,
    assignment: Assignment,
    limit: float | None,
    mailbox: str,
    goal: Goal,
) -> None:
    """Each record goes to the queue `mailbox` as it is made, so that none is lost with us."""
    queue = distributed.Queue(mailbox)
    with _run(packed, limit) as (run, deadline):
        notes = _other_builds(manifest, run)

        def send(record: Record) -> None:
            if isinstance(record, Outline):
                record = dataclasses.replace(record, notes=(*record.notes, *notes))
            queue.put(pickle.dumps(record))

        send(this_machine(run.claim.cpu))
        Measurement(run, manifest, assignment, deadline, send, goal).advance(assignment.seconds)


def _other_builds(manifest: Manifest, run: RunContext) -> list[Note]:
    return [
        Note(
            f"{socket.gethostname()} has another build of {build.name} than the report lists: "
            f"PostgreSQL {build.info.version}, {build.info.compiler}.",
            build=build.name,
            level="warning",
        )
        for build, listed in zip(run.builds, manifest.builds, strict=True)
        if build.info.identity != listed.identity
    ]


@contextlib.contextmanager
def _run(packed: PackedStudy, limit: float | None) -> Iterator[tuple[RunContext, Deadline]]:
    with machine_to_ourselves() as (root, wanted), open_run(packed.unpack(root), Progress()) as run:
        yield run, Deadline(limit, parent=wanted)


@contextlib.contextmanager
def machine_to_ourselves() -> Iterator[tuple[Path, Deadline]]:
    """A temporary folder, and a deadline that ends when the task is no longer wanted."""
    with (
        _until_abandoned() as wanted,
        _our_turn(wanted),
        tempfile.TemporaryDirectory(dir=distributed.get_worker().local_directory) as folder,
    ):
        yield Path(folder), wanted


@contextlib.contextmanager
def _until_abandoned() -> Iterator[Deadline]:
    """Dask cannot stop a running task, so watch for the client giving it up or going away."""
    worker = distributed.get_worker()
    key = worker.get_current_task()
    wanted, finished = Deadline(), threading.Event()

    def watch() -> None:
        while not finished.wait(1.0):
            task = worker.state.tasks.get(key)
            if task is None or task.state == "cancelled":
                wanted.cancel()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield wanted
    finally:
        finished.set()


@contextlib.contextmanager
def _our_turn(deadline: Deadline) -> Iterator[None]:
    """Several workers, or several studies, may share one machine."""
    with socket.socket(socket.AF_UNIX) as lock:
        while True:
            try:
                lock.bind(_MACHINE_LOCK)
                break
            except OSError:
                deadline.sleep(1.0, "the wait for another measurement")
        yield
