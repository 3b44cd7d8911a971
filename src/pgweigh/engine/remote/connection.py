"""The scheduler of a Dask cluster, and its workers."""

from __future__ import annotations

import pickle
import socket
import time
import uuid
from collections.abc import Callable
from typing import Any, Self

import distributed

from pgweigh.deadline import Deadline
from pgweigh.engine.progress import Progress
from pgweigh.engine.remote.packed_study import PackedStudy
from pgweigh.errors import BadInput, PgweighError, RunFailed

POLL_SECONDS = 0.5
_WORKER_WAIT_SECONDS = 120
ATTEMPTS = 3


class Connection:
    def __init__(self, address: str, progress: Progress) -> None:
        self._progress = progress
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

    def new_mailbox(self) -> Any:
        return distributed.Queue(client=self._client)

    def submit(
        self, task: Callable[..., Any], worker: str, study: PackedStudy, *arguments: Any
    ) -> Any:
        # As bytes, since Dask would look inside the values for work of its own.
        packed = self._client.scatter([pickle.dumps(study)], workers=[worker], hash=False)[0]
        return self._client.submit(
            _unpickled,
            task,
            packed,
            pickle.dumps(arguments),
            workers=[worker],
            key=f"pgweigh-{uuid.uuid4().hex}",
        )

    def workers(self) -> dict[str, str]:
        """Each worker's host name, by its address."""
        addresses = list(self._client.nthreads())
        if unknown := [address for address in addresses if address not in self._hosts]:
            self._hosts |= self._client.run(socket.gethostname, workers=unknown, on_error="ignore")
        return {address: self._hosts[address] for address in addresses if address in self._hosts}

    def await_workers(self) -> dict[str, str]:
        patience = Deadline(_WORKER_WAIT_SECONDS)
        while not (workers := self.workers()):
            if patience.remaining() < 0:
                raise RunFailed(
                    "the scheduler has no workers",
                    hint="Start one with `dask worker ADDRESS`. A begun run can be resumed.",
                )
            self._progress.status("waiting for a worker")
            time.sleep(POLL_SECONDS)
        return workers


def _unpickled(task: Callable[..., Any], packed: bytes, arguments: bytes) -> Any:
    return task(pickle.loads(packed), *pickle.loads(arguments))


def was_lost(future: Any) -> bool:
    return future.cancelled() or isinstance(future.exception(), distributed.KilledWorker)


def result(future: Any, worker: str) -> Any:
    error = future.exception()
    if error and not isinstance(error, PgweighError):
        raise RunFailed(
            f"worker {worker} failed",
            detail=repr(error),
            hint="Check that it has the same pgweigh as this machine.",
        )
    return future.result()


def workers_lost() -> RunFailed:
    return RunFailed(f"{ATTEMPTS} workers were lost on this work", hint="See the workers' logs.")
