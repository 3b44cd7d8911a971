"""What recovery, upgrade and restore share: one long execution on a fresh copy."""

from __future__ import annotations

import shutil
from typing import ClassVar

from pgweigh import hardware
from pgweigh.errors import BadInput
from pgweigh.model import Point
from pgweigh.study import Study, describe_size
from pgweigh.workloads.base import Rehearsal, S, Step, Workload, inspect_setup

_SPARE_BYTES = 256 << 20
_MEMORY_SHARE = 0.75


class LongWorkload(Workload[S]):
    """Nothing is rehearsed, since a step may take many minutes."""

    labels: ClassVar[tuple[str, ...]]
    flushing: ClassVar[tuple[str, ...]] = ()
    """Steps that mostly write to disk, which would go on with that during a pause."""
    meaningless: ClassVar[tuple[str, ...]] = ("reset", "warmup", "background")
    round_bytes: int
    """The disk that one build needs in a round; known after the set-up."""
    serial = True
    """One process works at a time."""

    @classmethod
    def inspect(cls, spec: S, study: Study, point: Point) -> list[str]:
        for key in cls.meaningless:
            if getattr(spec, key):
                raise BadInput(
                    f'"{key}" has no meaning in workload "{point.workload}"',
                    detail=f'Kind "{spec.kind}" runs once a round, on a fresh cluster.',
                    hint="Remove it.",
                )
        inspect_setup(spec, point)
        return [f"steps: {', '.join(filter(None, cls.labels))}"]

    def rehearse(self) -> Rehearsal:
        context, solo = self.context, None
        self.require_room(self.round_bytes, "a round")
        needed = self.round_bytes * len(context.sides)
        if needed + _SPARE_BYTES > shutil.disk_usage(context.workspace.path).free:
            solo = "the disk cannot hold their clusters together"
        elif needed + context.buffer_bytes > _MEMORY_SHARE * hardware.usable_memory():
            solo = "their clusters do not fit in memory together"
        context.say(
            f"{context.point}: a round needs about {describe_size(self.round_bytes)} of disk "
            "for each build"
        )
        steps = (
            Step(label, pinned=self.serial, pausable=label not in self.flushing, solo=solo)
            for label in self.labels
        )
        return Rehearsal(tuple(steps))

    def require_room(self, needed_bytes: int, purpose: str) -> None:
        directory = self.context.workspace.path.parent
        free = shutil.disk_usage(directory).free
        if needed_bytes + _SPARE_BYTES > free:
            raise BadInput(
                f"the disk cannot hold {purpose}",
                detail=f"That needs about {describe_size(needed_bytes + _SPARE_BYTES)}, and "
                f"{directory} has {describe_size(free)} free.",
                hint="Make the workload smaller, or set PGWEIGH_SCRATCH to a larger disk.",
            )
