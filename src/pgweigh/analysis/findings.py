"""Groups a review's changed rows by their cause."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence

from pgweigh.analysis.values import Finding, FunctionChange, ProfileDifference, Result
from pgweigh.model import TopicStep

StepKey = tuple[str, str]
"""A topic, and a step's name."""
_LEADING_SHARE = 0.3
"""Of a step's change, for a function to be named as its cause."""


def findings(
    results: Sequence[Result],
    steps: Mapping[StepKey, TopicStep],
    profiles: Sequence[ProfileDifference],
    unedited: Collection[str] = (),
) -> Iterator[Finding]:
    """Regressions first, and the largest first."""
    by_step = {(p.point.workload, p.step, p.build): p for p in profiles}

    def reached(result: Result) -> set[str]:
        return set(steps[result.workload, result.step].reaches.get(result.build, ()))

    def function(result: Result) -> FunctionChange | None:
        profile = by_step.get((result.workload, result.step, result.build))
        timed = profile and result.kind == "time"
        return _leading_function(profile, result, reached(result)) if profile and timed else None

    def causes(functions: set[str]) -> set[str]:
        return {"a header" if name in unedited else name for name in functions}

    def shares_cause(leader: Result, other: Result) -> bool:
        if (leader.build, leader.verdict) != (other.build, other.verdict):
            return False
        if (leader.workload, leader.step) == (other.workload, other.step):
            return True
        own, theirs = function(leader), function(other)
        if own and theirs and own.name == theirs.name:
            return True
        suspects = {own.name} & reached(leader) if own else set()
        return bool(reached(leader)) and causes(suspects or reached(leader)) <= causes(
            reached(other)
        )

    left = sorted(
        (result for result in results if result.changed),
        key=lambda result: (result.verdict != "worse", result.kind != "time", -size(result)),
    )
    while left:
        leader = left[0]
        members = [result for result in left if shares_cause(leader, result)]
        left = [result for result in left if result not in members]
        sql = steps[leader.workload, leader.step].sql
        changed = tuple(sorted(reached(leader)))
        yield Finding(leader.build, leader.verdict, tuple(members), sql, function(leader), changed)


def size(result: Result) -> float:
    return abs(math.log(result.ratio)) if result.ratio else math.inf


def _leading_function(
    profile: ProfileDifference, result: Result, changed: Collection[str]
) -> FunctionChange | None:
    """A changed function if one accounts for much of the change, else the innermost that does."""
    sign = 1 if result.verdict == "worse" else -1
    whole = abs((result.value or 0) - (result.baseline_value or 0))
    # The profile's own list leaves out a function through which most of the work passes.
    named = {function.name for function in profile.functions}
    own = [_totals(profile, name) for name in changed if name not in named] if named else []
    leading = [
        function
        for function in (*profile.functions, *own)
        if sign * (function.total - function.baseline_total) > _LEADING_SHARE * whole
    ]
    return min(
        leading, key=lambda f: (f.name not in changed, max(f.total, f.baseline_total)), default=None
    )


def _totals(profile: ProfileDifference, name: str) -> FunctionChange:
    sides = [
        [(stack.split(";"), seconds) for stack, seconds in stacks.items()]
        for stacks in (profile.baseline_stacks, profile.stacks)
    ]
    old, new = (sum(s for frames, s in side if frames[-1] == name) for side in sides)
    old_total, new_total = (sum(s for frames, s in side if name in frames) for side in sides)
    return FunctionChange(name, old, new, old_total, new_total, ())
