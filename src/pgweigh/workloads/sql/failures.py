"""Turn a script's failed statements into notes on the rows that they spoil."""

from __future__ import annotations

from collections.abc import Sequence

from pgweigh.cluster import StatementFailure
from pgweigh.model import Note
from pgweigh.script import Script
from pgweigh.workloads.base import Step

_SHOWN = 3


def describe(failure: StatementFailure) -> str:
    return f"{failure.statement.path.name}:{failure.statement.line}: {failure.message}"


def spoils(failure: StatementFailure, span: range) -> bool:
    """A DROP may find nothing to drop, unless it is all that the step does."""
    return failure.index in span and (not failure.harmless or len(span) == 1)


def failed_steps(
    failures: Sequence[StatementFailure], steps: Sequence[Step], build: str
) -> list[str]:
    own = (next((f for f in failures if spoils(f, step.span)), None) for step in steps)
    return [f"{build}: {describe(failure)}" for failure in own if failure]


def failure_notes(
    script: Script, failures: Sequence[StatementFailure], steps: Sequence[Step], build: str
) -> list[Note]:
    notes = []
    for part in dict.fromkeys(script.part_at(failure.index) for failure in failures):
        own = [step for step in steps if step.span.start in part]
        failed = [failure for failure in failures if failure.index in part]
        if script.parts and part.stop <= (script.snapshot_at or 0):
            serious = [describe(failure) for failure in failed if not failure.harmless]
            texts = (f"A definition failed on {build}: {text}" for text in serious[:1])
            notes += [Note(text, level="warning") for text in texts]
        else:
            notes += _notes(failed, own, build)
    return notes


def _notes(failures: Sequence[StatementFailure], steps: Sequence[Step], build: str) -> list[Note]:
    serious = [f for f in failures if not f.harmless or any(spoils(f, s.span) for s in steps)]
    harmless = dict.fromkeys(describe(f) for f in failures if f.harmless and f not in serious)
    notes = [Note(f"A DROP found nothing to drop: {text}") for text in list(harmless)[:_SHOWN]]
    if not serious:
        return notes
    first = serious[0]
    if all(step.span.stop <= first.index for step in steps):
        return [*notes, Note(f"A statement after the last step failed: {describe(first)}")]
    for step in steps:
        if first.index in step.span:
            text = f"The step failed: {describe(first)}"
        elif first.index < step.span.start:
            text = f"An earlier statement failed, so the data may be missing: {describe(first)}"
        else:
            continue
        failed = first.index in step.span
        notes.append(Note(text, step=step.label, build=build, level="voids", failed=failed))
    return notes
