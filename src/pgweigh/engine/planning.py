"""From a point's rehearsal to the plans of one round."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pgweigh.engine.observe import TIMED, gives_times, metrics_in
from pgweigh.engine.policy import Agenda, Goal, NextRound
from pgweigh.engine.round import any_relinkable
from pgweigh.model import Manifest, Purpose, Round
from pgweigh.schedules import Conditions, StepPlan, sized
from pgweigh.study import script_texts
from pgweigh.workloads import PointContext, Rehearsal, Step

_TIMEOUT = re.compile(
    r"""\b((?:statement|lock|transaction|idle_\w+)_timeout)["']?\s*(?:=|to\b|,)[\s"']*0*[1-9:$]"""
)
_OTHER_PURPOSES: tuple[Purpose, ...] = ("output", "resources", "counts", "instructions")
_LONG_ROUND_SECONDS = 5.0
"""Beside a round this long, linking the builds again costs little."""
_FIRST_ROUND_SHARE, _ROUND_SHARE = 0.5, 0.2
"""Of the time that is left."""
_STARVES = 2
"""A file does so if it costs this many times as much as all the cheaper ones together."""
_COUNTED_SECONDS = 0.005
"""Enough work that the server's idle ticking vanishes beside it."""
_MOST_COUNTED = 100
_WARM_UP_SECONDS = 0.03
_MOST_WARM_UP = 6
"""A prepared statement changes its plan after five executions."""


def conditions(
    context: PointContext,
    steps: Sequence[Step],
    earlier: Sequence[Round],
    apart: Mapping[str, str],
    solo: str | None,
) -> Conditions:
    """`apart` and `solo` are what this run's rounds have shown."""
    spec = context.spec
    timeouts = sorted(set(_timeouts(context)))
    if spec.cold:
        solo = "the workload is cold"
    elif any(group.script and group.loop for group in spec.background):
        solo = "background sessions are busy"
    elif context.crowded:
        solo = "their shared_buffers together pass half of the memory"
    elif waiting := [name for name in timeouts if name.startswith(("idle", "transaction"))]:
        solo = f"{waiting[0]} would run on while a build waits for its turn"
    elif timeouts:
        why = f"{timeouts[0]} would run on while another build has the CPU"
        apart = {**dict.fromkeys((step.label for step in steps), why), **apart}
    chosen = (each for each in (context.study.options.schedule, spec.schedule) if each != "auto")
    timed = (sample for r in earlier if r.spec.purpose in TIMED for sample in r.samples)
    schedules = {sample.step: sample.schedule for sample in timed}
    return Conditions(len(context.sides), next(chosen, None), spec.may_duet, solo, apart, schedules)


def _timeouts(context: PointContext) -> Iterator[str]:
    texts = [f"{name}={value}" for side in context.sides for name, value in side.settings.items()]
    texts += script_texts(context.spec)
    return (name for text in texts for name in _TIMEOUT.findall(text.lower()))


def agenda(context: PointContext, manifest: Manifest, rehearsal: Rehearsal, goal: Goal) -> Agenda:
    options, builds = context.study.options, [side.build for side in context.sides]
    layouts = options.layouts if any_relinkable(builds) else "off"
    if context.spec.links_own_code and options.layouts != "off":
        layouts = "on"
    if layouts == "auto" and len({build.info.identity for build in builds}) > 1:
        seconds = sum(b.seconds for step in rehearsal.steps for b in step.behaviour.values())
        if options.rounds or context.spec.once_a_round or seconds > _LONG_ROUND_SECONDS:
            layouts = "on"
    wanted: list[Purpose] = ["layout" if layouts == "on" else "timing", *_OTHER_PURPOSES]
    purposes = [purpose for purpose in wanted if metrics_in(context, purpose)]
    if options.profile:
        purposes.append("profile")
    relink = layouts == "auto"
    return Agenda(manifest, rehearsal.rows, tuple(purposes), relink, rehearsal.notes, goal)


def affordable(
    plans: Sequence[StepPlan], wanted: NextRound, seconds_left: float, *, first: bool
) -> NextRound:
    """A query set's round, less the few files that would starve all the others."""
    costs = {p.step.label: _cost(p.step) for p in plans if p.step.label in wanted.rows}
    if sum(costs.values()) <= seconds_left * (_FIRST_ROUND_SHARE if first else _ROUND_SHARE):
        return wanted
    rows, total = [], 0.0
    for row in sorted(costs, key=costs.__getitem__):
        if total and costs[row] > max(_STARVES * total, seconds_left * _ROUND_SHARE / 2):
            break
        rows.append(row)
        total += costs[row]
    return replace(wanted, rows=rows)


def _cost(step: Step) -> float:
    """Of its least share of a round, with a warm-up."""
    executions = (step.repeat or 1) + step.repeatable
    return executions * sum(behaviour.seconds for behaviour in step.behaviour.values())


def plans_for(
    context: PointContext, plans: Sequence[StepPlan], wanted: NextRound
) -> list[StepPlan]:
    purpose = wanted.purpose
    if not context.spec.once_a_round:
        last = max(n for n, plan in enumerate(plans) if plan.step.label in wanted.rows)
        plans = [p for p in plans[: last + 1] if p.step.label in wanted.rows or not p.step.optional]
    elif purpose == "counts" and context.spec.starts_its_server:
        plans = plans[-1:]  # until its end, the cluster has no data to ask about
    seconds = wanted.seconds / len(plans)
    if purpose in (*TIMED, "profile"):
        return [sized(plan, seconds) for plan in plans]
    plans = [sized(replace(plan, sliced=False), seconds) for plan in plans]
    if purpose == "output" or gives_times(context, purpose):
        # A time that the server takes is an elapsed one, which a duet would stretch.
        return [replace(p, schedule="alternate") if p.schedule == "duet" else p for p in plans]
    return [_for_counting(plan) for plan in plans]


def _for_counting(plan: StepPlan) -> StepPlan:
    """Counts need no shared CPU, so here a duet only saves time."""
    step = plan.step
    seconds = max((b.seconds - b.queued for b in step.behaviour.values()), default=1.0)

    def as_many_as_fit(budget: float, most: int) -> int:
        return max(1, min(most, int(budget / max(seconds, 1e-6))))

    turns: tuple[int, ...] = (as_many_as_fit(_COUNTED_SECONDS, _MOST_COUNTED),)
    if step.singly:
        turns = (1,) * (step.repeat or 1)
    elif step.repeat or not step.repeatable:
        turns = (sum(plan.turns),)
    warmup = plan.warmup
    if warmup and step.warmup is None:
        warmup = 1 if step.singly else as_many_as_fit(_WARM_UP_SECONDS, _MOST_WARM_UP)
    return replace(plan, turns=turns, warmup=warmup, pinned=False, filling="none")
