"""What a rehearsal shows about a script that its author should know."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from textwrap import shorten

from pgweigh.analysis.notes import listed
from pgweigh.model import Note
from pgweigh.script import Script, Statement
from pgweigh.script.classify import outer_words
from pgweigh.workloads.base import Step
from pgweigh.workloads.sql.rehearsal import ScriptTrial

_MUCH_OF_THE_TIME = 1 / 3
_LEAST_SECONDS = 0.05
_SHOWN_CHARACTERS = 40
_TIMING_HINT = "To measure a statement that was taken for set-up, put \\timing on before it."


def statement_seconds(findings: Mapping[str, ScriptTrial]) -> dict[int, float]:
    """By index, on the build where it took longest."""
    seconds: dict[int, float] = {}
    for found in findings.values():
        tried = found.by_span | found.unfinished
        own = found.seconds | {span.start: each.behaviour.seconds for span, each in tried.items()}
        for index, value in own.items():
            seconds[index] = max(seconds.get(index, 0.0), value)
    return seconds


def passed_over(
    script: Script, steps: Sequence[Step], seconds: Mapping[int, float]
) -> Iterator[Note]:
    """Only where the author has not said what to measure."""
    if script.steps or any(statement.argument != "off" for statement in _timings(script)):
        return
    total = sum(seconds.values())
    queries = []
    for index in sorted(seconds.keys() - {step.span.start for step in steps}):
        statement = script.statements[index]
        text = shorten(statement.template, _SHOWN_CHARACTERS, placeholder=" ...")
        named = f'"{text}" ({statement.path.name}:{statement.line})'
        if seconds[index] > max(_LEAST_SECONDS, _MUCH_OF_THE_TIME * total):
            yield Note(
                f"{named} took much of the script's time, but was not measured.",
                hint=_TIMING_HINT,
            )
        elif statement.is_query and statement.terminator == ";" and _has_from(statement):
            queries.append(named)
    if queries:
        yield Note(
            f"Some queries were taken for set-up and were not measured: {listed(queries, most=3)}.",
            hint=_TIMING_HINT,
        )


def _has_from(statement: Statement) -> bool:
    words = set(outer_words(statement.body, statement.standard_strings))
    return bool(words & {"FROM", "TABLE"}) and "INTO" not in words


def _timings(script: Script) -> Iterator[Statement]:
    return (statement for statement in script.statements if statement.command == "timing")


def on_steps(steps: Sequence[Step], findings: Mapping[str, ScriptTrial]) -> Iterator[Note]:
    for step in steps:
        for finding in filter(None, (found.of(step.span) for found in findings.values())):
            if finding.reads_nothing:
                text = "Every table that it reads is empty."
                hint = "To fill the empty tables, give a dump or a script with --setup."
                yield Note(text, step.label, level="voids", hint=hint)
            if finding.unread:
                yield Note("Its result was too large to compare in the time given.", step.label)
            yield from (Note(text, step.label, level="warning") for text in finding.warnings)
            if finding.differs_again and (step.warmup or (step.repeat or 1) > 1):
                text = "Its later executions do different work from the first."
                yield Note(text, step.label, level="warning")
            elif finding.differs_again:
                text = "A second execution would do different work, so only the first is timed."
                yield Note(text, step.label)
