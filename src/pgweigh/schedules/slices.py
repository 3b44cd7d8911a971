"""Under `alternate`, a long execution is cut into slices, between which the other builds run."""

from __future__ import annotations

import dataclasses
import functools
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, TypeVar, cast

from pgweigh.deadline import POLL_SECONDS, Deadline
from pgweigh.together import together
from pgweigh.workloads import Work

T = TypeVar("T")

_GLANCE_SECONDS = 0.002


class Pausable(Protocol):
    def pause(self) -> bool:
        """Refuses while the work waits for something, since that would go on during the pause."""

    def resume(self) -> None:
        """Does nothing unless paused."""


class Gate:
    """Holds one build's timed work back until its first slice, and takes the pauses out."""

    def __init__(self, deadline: Deadline) -> None:
        self.arrived = threading.Event()
        self.done = threading.Event()
        self.given = 0.0
        """The seconds of its slices so far."""
        self._deadline = deadline
        self._opened = threading.Event()
        self._pausable: Pausable | None = None
        self._lock = threading.Lock()
        self._paused_at: float | None = None
        self._paused = 0.0

    def run(self, work: Callable[[], Work], pausable: Pausable) -> Work:
        self._pausable = pausable
        self.arrived.set()
        _wait(self._opened, self._deadline)
        try:
            result = work()
        finally:
            with self._lock:
                self.done.set()
                self._resume()
        return dataclasses.replace(result, seconds=max(0.0, result.seconds - self._paused))

    def give_slice(self, seconds: float) -> None:
        with self._lock:
            self._resume()
        self._opened.set()
        started = time.perf_counter()
        while not self.done.wait(seconds) and not self._pause():
            self._deadline.check("a turn")
            seconds = _GLANCE_SECONDS
        self.given += time.perf_counter() - started

    def _pause(self) -> bool:
        with self._lock:
            if self._pausable and not self.done.is_set() and self._pausable.pause():
                self._paused_at = time.perf_counter()
            return self._paused_at is not None

    def _resume(self) -> None:
        if self._paused_at is not None:
            self._paused += time.perf_counter() - self._paused_at
            self._paused_at = None
        if self._pausable:  # also after a pause that failed half-way
            self._pausable.resume()


def in_slices(
    sides: Sequence[Callable[[int, Gate], T]],
    turns: Sequence[int],
    pace: Sequence[float],
    slice_seconds: float,
    deadline: Deadline,
) -> list[list[T]]:
    """Like `alternate`, but each side passes the timed part of its turn through its gate.

    `pace` is how long they are expected to take, in any unit. A slower side gets more slices, so
    that all sides' values cover the same stretch of time.
    """
    results: list[list[T]] = [[] for _ in sides]
    order = list(range(len(sides)))
    spent = [0.0] * len(sides)
    for executions in turns:
        gates = [Gate(deadline) for _ in sides]
        calls: list[Callable[[], T | None]] = [
            functools.partial(side, executions, gate)
            for side, gate in zip(sides, gates, strict=True)
        ]
        paces = {gates[index]: spent[index] if all(spent) else pace[index] for index in order}
        calls.append(functools.partial(_conduct, paces, slice_seconds, deadline))
        turn = together(calls, deadline)[:-1]
        for own, result in zip(results, turn, strict=True):
            own.append(cast(T, result))
        spent = [seconds + gate.given for seconds, gate in zip(spent, gates, strict=True)]
        order.reverse()
    return results


def _conduct(paces: Mapping[Gate, float], slice_seconds: float, deadline: Deadline) -> None:
    for gate in paces:
        _wait(gate.arrived, deadline)
    while unfinished := [gate for gate in paces if not gate.done.is_set()]:
        deadline.check("a turn")
        min(unfinished, key=lambda gate: gate.given / paces[gate]).give_slice(slice_seconds)


def _wait(event: threading.Event, deadline: Deadline) -> None:
    while not event.wait(POLL_SECONDS):
        deadline.check("a turn")
