"""Plans every shape on every build, and chooses those to time."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pgweigh import compare
from pgweigh.deadline import Deadline
from pgweigh.logs import Shape
from pgweigh.logs.shapes import PLANNED
from pgweigh.workloads.application.parameters import Binder, Bound
from pgweigh.workloads.application.refusals import why_not_of_its_kind, why_not_safe
from pgweigh.workloads.context import PointContext
from pgweigh.workloads.sql.connection import CANCELLED, Connection, Outcome

_TRIAL_SECONDS = 2.0
"""A statement that takes longer is left to the rehearsal, which has more patience."""
_SLOW_SECONDS = 0.5
_RANKING_SECONDS = 20.0
_RANKING_SHARE = 0.1
_READ_ONLY = "25006"


@dataclass(eq=False)
class Candidate:
    shape: Shape
    statements: list[Bound] = field(default_factory=list)
    origin: str = ""
    """Of the values."""
    reason: str = ""
    """Why it cannot be run."""
    error: str = ""
    fails_on: tuple[str, ...] = ()
    """The builds, if another can run it."""
    plan_changed: bool = False
    writes: bool = False
    seconds: list[float] = field(default_factory=list)
    """On each build, of one execution of all its statements."""

    @property
    def stake(self) -> float:
        """A first guess at the time that the application gains or loses by it."""
        spread = max(self.seconds) - min(self.seconds) if self.seconds else 0.0
        return self.shape.calls * spread / len(self.statements)


class _Connection(Connection):
    def plans(self, candidate: Candidate) -> list[Outcome]:
        explained = (f"EXPLAIN (COSTS OFF) {each.sql}\n;" for each in candidate.statements)
        return [self.attempt(text, reads=True) for text in explained]

    def execute(self, sql: str, writes: bool) -> Outcome:
        begin = "BEGIN" if writes else "BEGIN READ ONLY"
        limit = f"SET LOCAL statement_timeout = {_TRIAL_SECONDS * 1000:.0f}"
        outcome = self.attempt(f"{begin};\n{limit};\n{sql}\n;\nROLLBACK;")
        return Outcome(seconds=outcome.seconds) if outcome.state == CANCELLED else outcome


def survey(
    context: PointContext, shapes: Sequence[Shape], most: int
) -> tuple[list[Candidate], list[Candidate]]:
    """All shapes, and those to time: the `most` heaviest, and as many whose plan changed."""
    candidates = [Candidate(shape, reason=why_not_of_its_kind(shape) or "") for shape in shapes]
    with contextlib.ExitStack() as stack:
        by_name = {
            side.name: _Connection(context, side, context.set_up(side), stack)
            for side in context.sides
        }
        context.on_all_sides(lambda side: by_name[side.name].open())
        connections = list(by_name.values())
        _bind(connections, _sound(candidates))
        planned = [each for each in _sound(candidates) if each.shape.command in PLANNED]
        plans = context.on_all_sides(lambda side: [*map(by_name[side.name].plans, planned)])
        for candidate, *outcomes in zip(planned, *plans.values(), strict=True):
            if _keep_sound(candidate, connections, outcomes):
                candidate.plan_changed = any(
                    len({compare.shape(each.output) for each in same}) > 1
                    for same in zip(*outcomes, strict=True)
                )
        ranking = Deadline(min(_RANKING_SECONDS, _RANKING_SHARE * context.deadline.remaining()))
        changed: list[Candidate] = []
        for candidate in (each for each in _sound(candidates) if each.plan_changed):
            if len(changed) < most or ranking.remaining() > 0:
                changed += [candidate] * _try(candidate, connections)
        chosen = sorted(changed, key=lambda candidate: -candidate.stake)[:most]
        heaviest = (each for each in _sound(candidates) if each.seconds or _try(each, connections))
        chosen += [
            each for _, each in zip(range(most), heaviest, strict=False) if each not in chosen
        ]
    return candidates, chosen


def _sound(candidates: Sequence[Candidate]) -> Iterator[Candidate]:
    return (candidate for candidate in candidates if not candidate.reason)


def _bind(connections: Sequence[_Connection], candidates: Iterator[Candidate]) -> None:
    modes = {
        each.psql.ask_value("SHOW standard_conforming_strings") == "on" for each in connections
    }
    binder = Binder(connections[0].psql)

    def refusal(texts: Sequence[str]) -> str:
        return next(filter(None, (why_not_safe(sql, m) for sql in texts for m in modes)), "")

    for candidate in candidates:
        candidate.reason = refusal([example.sql for example in candidate.shape.examples])
        if not candidate.reason:
            candidate.statements, candidate.origin = binder.bind(candidate.shape.examples)
            candidate.reason = refusal([statement.sql for statement in candidate.statements])


def _keep_sound(
    candidate: Candidate, connections: Sequence[_Connection], outcomes: Sequence[list[Outcome]]
) -> bool:
    """Drop the values that fail everywhere, as a logged key that the dump already has does."""
    names = [connection.side.name for connection in connections]
    by_statement = list(zip(*outcomes, strict=True))
    for same in by_statement:
        failed = {name: each.error for name, each in zip(names, same, strict=True) if each.error}
        if 0 < len(failed) < len(names):
            candidate.fails_on, candidate.error = tuple(failed), next(iter(failed.values()))
            candidate.reason = f"it fails only on {', '.join(failed)}"
            return False
    pairs = zip(candidate.statements, by_statement, strict=True)
    if sound := [statement for statement, same in pairs if not same[0].error]:
        candidate.statements = sound
    else:
        candidate.reason, candidate.error = "it fails", by_statement[0][0].error
    return bool(sound)


def _try(candidate: Candidate, connections: Sequence[_Connection]) -> bool:
    """Execute it once on each build. The server tells whether it writes, also in a function."""
    outcomes: list[list[Outcome]] = [[] for _ in connections]
    for count, statement in enumerate(candidate.statements, 1):
        for connection, own in zip(connections, outcomes, strict=True):
            outcome = connection.execute(statement.sql, candidate.writes)
            if outcome.state == _READ_ONLY and not candidate.writes:
                candidate.writes = True
                outcome = connection.execute(statement.sql, True)
            own.append(outcome)
        if count > 1 and max(own[-1].seconds for own in outcomes) > _SLOW_SECONDS:
            break
    del candidate.statements[len(outcomes[0]) :]
    if sound := _keep_sound(candidate, connections, outcomes):
        candidate.seconds = [sum(each.seconds for each in own) for own in outcomes]
    return sound
