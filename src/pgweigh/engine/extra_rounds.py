"""The rounds that follow the timed ones: how much they run, and when they have run enough."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from pgweigh.engine.observe import TIMED, metrics_in
from pgweigh.model import Purpose, Round
from pgweigh.schedules import Slot
from pgweigh.workloads import Stage

_COUNTING: tuple[Purpose, ...] = ("resources", "counts", "instructions")
_COUNTED_SECONDS = 0.005
"""Enough work that the server's idle ticking vanishes beside it."""
_MOST_COUNTED = 100
_WARM_UP_SECONDS = 0.03
_MOST_WARM_UP = 6
"""A prepared statement changes its plan after five executions."""


def extra_purposes(stage: Stage) -> list[Purpose]:
    purposes: tuple[Purpose, ...] = ("output", *_COUNTING)
    return [purpose for purpose in purposes if metrics_in(stage, purpose)]


def slots_for(stage: Stage, slots: Sequence[Slot], purpose: Purpose) -> Sequence[Slot]:
    """The timed rounds' slots, made to suit another purpose."""
    if purpose == "counts" and stage.spec.kind in ("recovery", "upgrade"):
        slots = slots[-1:]  # until its end, the cluster has no data to ask about
    if purpose not in TIMED:
        slots = [dataclasses.replace(slot, sliced=False) for slot in slots]
    if purpose in _COUNTING:
        return [_for_counting(stage, slot) for slot in slots]
    if purpose == "output":
        return [_for_output(stage, slot) for slot in slots]
    return slots


def _for_output(stage: Stage, slot: Slot) -> Slot:
    """Times that the server prints are elapsed ones, which a duet would stretch."""
    return dataclasses.replace(
        slot,
        schedule="alternate" if slot.schedule == "duet" else slot.schedule,
        turns=slot.turns[:1] if stage.spec.kind == "pgbench" else slot.turns,
        filling="none",
    )


def _for_counting(stage: Stage, slot: Slot) -> Slot:
    """Counts need no shared CPU, so here a duet only saves time."""
    step = slot.step
    seconds = max((b.seconds - b.queued for b in step.behaviour.values()), default=1.0)

    def as_many_as_fit(budget: float, most: int) -> int:
        return max(1, min(most, int(budget / max(seconds, 1e-6))))

    turns: tuple[int, ...]
    if stage.spec.kind == "pgbench":
        turns = slot.turns[:1]  # one whole run
    elif step.singly:
        turns = (1,) * (step.repeat or 1)
    elif step.repeat or not step.repeatable:
        turns = (sum(slot.turns),)
    else:
        turns = (as_many_as_fit(_COUNTED_SECONDS, _MOST_COUNTED),)
    warmup = slot.warmup
    if warmup and step.warmup is None:
        warmup = 1 if step.singly else as_many_as_fit(_WARM_UP_SECONDS, _MOST_WARM_UP)
    return dataclasses.replace(slot, turns=turns, warmup=warmup, pinned=False, filling="none")


def repeat_exactly(rounds: Sequence[Round]) -> bool:
    """Whether counting rounds agree to the last digit, so that more of them would add nothing."""
    return (
        len(rounds) >= 2
        and rounds[0].spec.purpose in _COUNTING
        and len({frozenset(round_.samples) for round_ in rounds}) == 1
    )
