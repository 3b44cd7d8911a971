"""Notes on plans and results that differ between builds, with chance ruled out first."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence

from pgweigh.compare import (
    Answer,
    Difference,
    Shape,
    describe_change,
    difference,
    float_tolerance,
    is_ordered,
    leaves_choice,
    shape,
)
from pgweigh.model import Note
from pgweigh.script import Script
from pgweigh.workloads.base import Step
from pgweigh.workloads.context import Side
from pgweigh.workloads.sql import plans
from pgweigh.workloads.sql.rehearsal import ScriptTrial
from pgweigh.workloads.sql.session import SqlSession

_NEW_SAMPLES = 5


def _random_stream(side: Side) -> int:
    return sum(side.build.major >= release for release in (12, 15))


class Comparer:
    """`scripts` are the measured one and then any set-up.

    `rehearse` runs these steps of the baseline again; if told so, with other random numbers.
    """

    def __init__(
        self,
        sides: Sequence[Side],
        scripts: Sequence[Script],
        findings: Mapping[str, ScriptTrial],
        rehearse: Callable[[frozenset[range], bool], ScriptTrial],
        open_session: Callable[[Side], SqlSession],
        *,
        from_snapshot: bool,
    ) -> None:
        self._from_snapshot = from_snapshot
        self._baseline, *self._others = sides
        self._scripts = scripts
        self._findings = findings
        self._open_session = open_session
        self._baseline_again = functools.cache(rehearse)

    def notes(self, steps: Sequence[Step]) -> Iterator[Note]:
        first_occurrences = list({step.label: step for step in reversed(steps)}.values())[::-1]
        yield from self._plan_notes(first_occurrences)
        for first in first_occurrences:
            shapes = {self._shape(s, self._baseline) for s in steps if s.label == first.label}
            if len(shapes - {()}) > 1:
                yield Note(
                    "This is the mean of executions with different plans.",
                    hint="To time executions apart, mark each with: -- pgweigh: step NAME",
                    step=first.label,
                    level="warning",
                )
        for side in self._others:
            yield from self._result_notes(steps, side)

    def _result_notes(self, steps: Sequence[Step], side: Side) -> Iterator[Note]:
        base, scripts = self._baseline, self._scripts
        other_data = _random_stream(side) != _random_stream(base) and any(
            script.mentions("random", "random_normal") for script in scripts
        )
        # Another seed shows which results depend on random(), unless the script chooses its own.
        seeded = other_data and any(script.mentions("setseed", "seed") for script in scripts)
        if other_data:
            which = "Their results" if seeded else "Results that depend on it"
            yield Note(
                f"random() gives {side.name} other data than {base.name}, since its generator "
                f"changed between them. {which} were not compared.",
                build=side.name,
            )
        # First as if a second run showed nothing, to learn which steps need one.
        spans = frozenset(s.span for s in steps if self._result_note(s, side, ScriptTrial))
        for step in steps:
            if step.span in spans and not seeded:
                again = functools.partial(self._baseline_again, spans, other_data)
                yield from filter(None, [self._result_note(step, side, again)])

    def _shape(self, step: Step, side: Side) -> Shape:
        finding = self._findings[side.name].of(step.span)
        return shape(finding.plan) if finding and finding.plan else ()

    def _plan_notes(self, steps: Sequence[Step]) -> Iterator[Note]:
        base = self._baseline
        changed = [
            (step, side)
            for step in steps
            for side in self._others
            if (old := self._shape(step, base)) and self._shape(step, side) not in (old, ())
        ]
        suspects = [step for step in steps if any(step is each for each, _ in changed)]
        involved = {side.name: side for _, each in changed for side in (base, each)}
        possible = {name: self._resample(suspects, side) for name, side in involved.items()}
        for step, side in changed:
            change = describe_change(self._shape(step, base), self._shape(step, side))
            if possible[base.name][step.span.start].isdisjoint(
                possible[side.name][step.span.start]
            ):
                yield Note(f"The plan differs: {change}.", step=step.label, build=side.name)
            else:
                yield Note(
                    f"The plan differs ({change}), but the build is not the cause: another "
                    "ANALYZE sample can give both the same plan.",
                    hint="For plans that no sample changes, raise the statistics target.",
                    step=step.label,
                    build=side.name,
                    # A snapshot holds one sample for all rounds, so no interval shows the chance.
                    level="voids" if self._from_snapshot else "warning",
                )

    def _resample(self, steps: Sequence[Step], side: Side) -> dict[int, set[Shape]]:
        """The plans that each step can get on a build, over several ANALYZE samples."""
        shapes = {step.span.start: {self._shape(step, side)} for step in steps}
        script = self._scripts[0]
        # One ANALYZE serves the files of a query set, until one of them gets a new server.
        batches = [steps] if script.parts else [[step] for step in steps]
        with self._open_session(side) as session:
            for batch, _ in itertools.product(batches, range(_NEW_SAMPLES)):
                analyzed = None
                for step in batch:
                    session.prepare(step)
                    psql = session.psql
                    if psql and (session.server is analyzed or plans.analyze_again(psql)):
                        analyzed = session.server
                        statements = script.statements[step.span.start : step.span.stop]
                        plan = plans.explain(psql, statements)
                        shapes[step.span.start].add(shape(plan))
        return shapes

    def _result_note(self, step: Step, side: Side, again: Callable[[], ScriptTrial]) -> Note | None:
        base = self._baseline
        old, new = (_answer(self._findings[each.name], step) for each in (base, side))
        if old is None or new is None:
            return None
        text = "\n".join(
            s.body for s in self._scripts[0].statements[step.span.start : step.span.stop]
        )
        found = difference(
            old,
            new,
            lambda: _answer(again(), step),
            ordered=is_ordered(text),
            tolerance=float_tolerance(base.build.major, side.build.major),
        )
        seen = f"{base.name} gave {old.summary} and {side.name} gave {new.summary}"
        if found in (Difference.NONE, Difference.CHANCE):
            return None
        if found is Difference.NOTATION:
            remark = f"The numbers are equal, but of another type or scale: {seen}."
            return Note(remark, step.label, build=side.name)
        if found is Difference.ORDER:
            message = "The same rows come in another order; only ties in ORDER BY may explain it."
            return Note(message, step=step.label, build=side.name, level="warning")
        if old.rows == new.rows and leaves_choice(text):
            remark = f"{seen}; without ORDER BY, either may be right."
            return Note(remark, step=step.label, build=side.name)
        return Note(f"The results differ: {seen}.", step.label, build=side.name, level="warning")


def _answer(findings: ScriptTrial, step: Step) -> Answer | None:
    finding = findings.by_span.get(step.span)
    return finding.answer if finding else None
