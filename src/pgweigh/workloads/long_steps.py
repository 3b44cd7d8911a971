"""What recovery, upgrade and restore share: one long execution, alone, on a fresh copy."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from pgweigh.cluster.datadir import evict_tree, flush_tree
from pgweigh.errors import BadInput
from pgweigh.model import Point
from pgweigh.script import load_script
from pgweigh.study import Study, describe_size, workload_at
from pgweigh.workloads.base import Occasion, Rehearsal, Step, Workload
from pgweigh.workloads.stage import Stage

_SPARE_BYTES = 256 << 20
_USUAL_ROUNDS = 3
_seconds_to_make: dict[Path, float] = {}
"""By snapshot, since a later point finds its snapshot ready."""


class LongWorkload(Workload):
    """Nothing is rehearsed: the schedule is known, and a step may take many minutes."""

    labels: ClassVar[tuple[str, ...]]
    meaningless: ClassVar[tuple[str, ...]] = ("reset", "warmup", "background")

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._forecast_is_measured = False

    @classmethod
    def inspect(cls, study: Study, point: Point) -> list[str]:
        spec = workload_at(study, point)
        for schedule in (study.options.schedule, spec.schedule):
            if schedule not in ("auto", "solo"):
                raise BadInput(
                    f'workload "{point.workload}" cannot run under the schedule "{schedule}"',
                    detail=f'Kind "{spec.kind}" is one long step that waits for the disk.',
                    hint='Use "auto" or "solo".',
                )
        for key in cls.meaningless:
            if getattr(spec, key):
                raise BadInput(
                    f'"{key}" has no meaning in workload "{point.workload}"',
                    detail=f'Kind "{spec.kind}" runs once a round, on a fresh cluster.',
                    hint="Remove it.",
                )
        if spec.setup:
            load_script(spec.setup, dict(point.params))
        return [f"steps: {', '.join(cls.labels)}; one build at a time"]

    def rehearse(self) -> Rehearsal:
        return Rehearsal(
            tuple(Step(label, repeat=1, warmup=0, schedule="solo") for label in self.labels)
        )

    def require_room(self, needed_bytes: int, purpose: str) -> None:
        directory = self.stage.workspace.path.parent
        free = shutil.disk_usage(directory).free
        if needed_bytes + _SPARE_BYTES > free:
            raise BadInput(
                f"the disk cannot hold {purpose}",
                detail=f"That needs about {describe_size(needed_bytes + _SPARE_BYTES)}, and "
                f"{directory} has {describe_size(free)} free.",
                hint="Make the workload smaller, or set PGWEIGH_SCRATCH to a larger disk.",
            )

    def forecast(self, round_bytes: int, seconds: float, like: str) -> None:
        """Before the first round, guess that each build takes `seconds`, as `like` did."""
        self.require_room(round_bytes, "a round")
        self.stage.say(
            f"{self.stage.point}: a round needs about {describe_size(round_bytes)} of disk; "
            f"if a build takes as long as {like}, {self._rounds_take(seconds)}"
        )

    def revise_forecast(self, build: str, occasion: Occasion, seconds: float) -> None:
        """Once, when the first build has been timed; the round itself may be far from over."""
        if not self._forecast_is_measured and occasion.purpose in ("timing", "layout"):
            self._forecast_is_measured = True
            self.stage.say(
                f"{self.stage.point}: {build} took {_duration(seconds)}; "
                f"at that pace {self._rounds_take(seconds)}"
            )

    def _rounds_take(self, seconds: float) -> str:
        rounds = self.stage.study.options.rounds or _USUAL_ROUNDS
        total = _duration(seconds * len(self.stage.sides) * rounds)
        return f"{rounds} round{'s take' if rounds > 1 else ' takes'} {total}"


def timed_snapshot(get: Callable[[], Path]) -> tuple[Path, float]:
    """A snapshot, and the seconds that it took when it was made."""
    started = time.monotonic()
    path = get()
    return path, _seconds_to_make.setdefault(path, time.monotonic() - started)


def settle(datadir: Path, *, cold: bool) -> None:
    """Put a fresh copy on disk, so that the step's own fsyncs do not pay for the copying."""
    (evict_tree if cold else flush_tree)(datadir)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 0.1):.{0 if seconds >= 10 else 1}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
