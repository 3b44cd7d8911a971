"""Groups a review's changed rows by their cause."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from pgweigh.analysis.values import Cause, Finding, FunctionChange, ProfileDifference, Result
from pgweigh.model import Blame, Case, FindingKind, Suspect

_KINDS: dict[str, FindingKind] = {
    "time": "time",
    "kept_bytes": "leak",
    "memory": "memory",
    "wal_bytes": "wal",
    "locks": "locks",
    "lwlocks": "locks",
}
"""The metrics of which a change is a finding, the weightiest first. Any other only explains."""
_KEPT = "select sum(used_bytes) from pg_backend_memory_contexts;"
_WAL = "select pg_current_wal_insert_lsn()"
_GAUGES = {
    "time": ("\\timing on", ""),
    "memory": ("set log_statement_stats = on; set client_min_messages = log;", ""),
    "kept_bytes": (_KEPT, _KEPT),
    "wal_bytes": (f"{_WAL} as start \\gset", f"{_WAL} - :'start';"),
}
_FAR = 3
_GROSS = math.log(10)
_LEADING_SHARE = 0.3
"""Of a case's change in time, for a profile to name a function as its cause."""


@dataclass(frozen=True)
class Evidence:
    """All that is known of one suspect."""

    suspect: Suspect
    timed: list[Result]
    counted: list[Result]
    profile: ProfileDifference | None

    @property
    def leader(self) -> Result | None:
        """The row that makes it a finding: a regression before a gain."""
        order = {metric: number for number, metric in enumerate(_KINDS)}
        rows = [r for r in self.timed if r.changed]
        rows += [r for r in self.counted if r.changed and r.metric in _KINDS]
        if leaks := [r for r in rows if r.metric == "kept_bytes" and r.verdict == "worse"]:
            return leaks[0]
        # What a plan saves in time it may well spend in memory, so time has the last word, unless
        # it only follows a count that has changed far more.
        time = next((row for row in rows if row.metric == "time"), None)
        far = (
            r for r in rows if time and r.verdict == time.verdict and size(r) > _FAR * size(time)
        )
        if time and not (rows := [r for r in far if not r.metric.endswith("locks")]):
            return time
        return min(rows, key=lambda r: (r.verdict != "worse", order.get(r.metric, 9)), default=None)

    @property
    def kind(self) -> FindingKind:
        assert self.leader
        kind = _KINDS.get(self.leader.metric, "time")
        if self.suspect.plans:
            return "plan"
        return "leak" if self.suspect.leak and self.leader.verdict == "worse" else kind

    @property
    def cause(self) -> Cause | None:
        blame, leader = self.suspect.blame, self.leader
        if blame and leader and leader.metric == "time":
            has_grown = blame.instructions > blame.baseline_instructions
            blame = blame if has_grown == (leader.verdict == "worse") else None
        if blame and _has_only_moved(blame, self.suspect):
            blame = None
        counted = asdict(blame) if blame else {}
        changed, places = self.suspect.changed_functions, self.suspect.places
        # A profile also has the C library's functions, which no patch can mend.
        own = [blame.name] if blame else [*changed, *places]
        sampled = self.profile and leader and _leading_function(self.profile, leader, own, changed)
        if sampled:
            cause = Cause(**counted | asdict(sampled))
            place = places.get(cause.name)
            return replace(cause, file=place[0], line=place[1]) if place else cause
        return Cause(**counted) if counted else None


def _has_only_moved(blame: Blame, suspect: Suspect) -> bool:
    """A function that was renamed, split or inlined has far more work than the case gained."""
    own = blame.baseline_instructions, blame.instructions
    before, after = suspect.counts.get("instructions", own)
    return min(own) == 0 and max(own) > 2 * abs(after - before)


def findings(evidence: Sequence[Evidence]) -> Iterator[Finding]:
    """Regressions first, and first those that are large on an ordinary input."""
    leaders = {id(each): leader for each in evidence if (leader := each.leader)}

    def reason(each: Evidence) -> object:
        suspect, kind = each.suspect, each.kind.replace("plan", "time")
        return suspect.build, leaders[id(each)].verdict, suspect.cause or suspect.name, kind

    def rank(each: Evidence) -> tuple[bool, bool, float, float]:
        leader = leaders[id(each)]
        weight = min(_GROSS, size(leader)) * each.suspect.commonness
        return leader.verdict != "worse", leader.kind != "time", -weight, -size(leader)

    groups: dict[object, list[Evidence]] = {}
    for each in sorted((each for each in evidence if id(each) in leaders), key=rank):
        groups.setdefault(reason(each), []).append(each)
    for first, *others in groups.values():
        leader, suspect = leaders[id(first)], first.suspect
        rows = [leader, *(r for e in (first, *others) for r in (*e.timed, *e.counted) if r.changed)]
        yield Finding(
            build=suspect.build,
            verdict=leader.verdict,
            kind=first.kind,
            title=suspect.case.title,
            results=tuple({id(row): row for row in rows}.values()),
            sql=suspect.case.sql,
            script=script_for(suspect.case, leader.metric),
            function=first.cause,
            changed_functions=suspect.changed_functions,
            growth=suspect.growth,
            leak=suspect.leak,
            plans=suspect.plans,
            explained=suspect.explained,
            way=suspect.cause if suspect.explained else None,
            alike=tuple(title for each in (first, *others) for title in each.suspect.alike),
        )


def script_for(case: Case, metric: str) -> str:
    """With its set-up, and with what makes psql show this metric."""
    before, after = _GAUGES.get(metric, ("", ""))
    return "\n".join(filter(None, [*_needs(case), *case.setup, before, case.sql, after])) + "\n"


def _needs(case: Case) -> Iterator[str]:
    """Of its settings, those that it cannot do without. The others only keep timing quiet."""
    if case.needs_data:
        yield "-- This needs the database on which the review was run."
    for name, value in case.settings.items():
        if name not in ("autovacuum", "fsync", "jit", "max_parallel_workers_per_gather"):
            yield f"-- The server needs {name} = '{value}'."
        elif name.startswith("max"):
            yield f"set {name} = {value};"


def size(result: Result) -> float:
    return abs(math.log(result.ratio)) if result.ratio else math.inf


def _leading_function(
    profile: ProfileDifference, result: Result, own: Collection[str], changed: Collection[str]
) -> FunctionChange | None:
    """Of `own`, a changed one that accounts for much of the change, or else the innermost."""
    sign = 1 if result.verdict == "worse" else -1
    whole = abs((result.value or 0) - (result.baseline_value or 0))
    # The profile's own list leaves out a function through which most of the work passes.
    named = {function.name: function for function in profile.functions}
    leading = [
        named.get(function.name, function)
        for function in (_totals(profile, set(own)) if named else ())
        if sign * (function.total - function.baseline_total) > _LEADING_SHARE * whole
    ]
    return min(
        leading, key=lambda f: (f.name not in changed, max(f.total, f.baseline_total)), default=None
    )


def _totals(profile: ProfileDifference, names: Collection[str]) -> list[FunctionChange]:
    """Callees before their callers."""
    seconds: dict[str, list[float]] = {}
    for side, stacks in enumerate((profile.baseline_stacks, profile.stacks)):
        for stack, spent in stacks.items():
            frames = dict.fromkeys(reversed(stack.split(";")))
            for depth, name in enumerate(frames):
                own = seconds.setdefault(name, [0.0] * 4)
                own[side] += spent * (depth == 0)
                own[2 + side] += spent
    return [
        FunctionChange(name, old, new, old_total, new_total, ())
        for name, (old, new, old_total, new_total) in seconds.items()
        if name in names
    ]
