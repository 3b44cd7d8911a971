"""A run's records without the values that came from a log or from the data."""

from __future__ import annotations

import re
from dataclasses import replace

from pgweigh.model import CORPUS, Ending, Note, Outline, Problem, Record, Round, RunData, Suspect

_CONDITION = re.compile(r"^( *(?!-> )[A-Z][\w -]*: ).*", re.MULTILINE)
"""A plan's nodes only name things. The lines below them hold expressions."""
_QUOTATION = re.compile(r"(\bgave|failed[^:]*|stopped at|:\d+):? .*", re.DOTALL)
"""Notes quote answers and the server's errors after these."""
_LITERAL = re.compile(r"""("[^"]*")|'(?:[^']|'')*'|\b\d+\b""")


def has_data(data: RunData) -> bool:
    """Whether it is a review whose corpus was generated from the user's data."""
    return bool(data.manifest.study.get("options", {}).get("setup"))


def without_logged_values(data: RunData) -> RunData:
    workloads = data.manifest.study.get("workloads", {})
    private = {name for name, keys in workloads.items() if keys.get("log")}
    private |= {r.name for r in data.records if isinstance(r, Suspect) and r.case.needs_data}

    def cleaned(record: Record) -> Record:
        if isinstance(record, Suspect) and record.case.needs_data:
            plans = record.explained and (_plan(record.explained[0]), _plan(record.explained[1]))
            case = replace(record.case, sql=_LITERAL.sub(_blank, record.case.sql))
            return replace(record, case=case, explained=plans)
        if isinstance(record, Problem) and record.point.workload == CORPUS and has_data(data):
            return replace(record, detail="(left out)", case=None)
        if isinstance(record, Outline) and record.point.workload in private:
            return _outline(record)
        if isinstance(record, Round) and record.spec.point.workload in private:
            failed = tuple(map(_unquoted, record.failed_steps))
            return replace(record, notes=_notes(record.notes), failed_steps=failed)
        if isinstance(record, Ending) and record.point.workload in private and record.failure:
            return replace(record, failure=replace(record.failure, detail=None))
        return record

    return replace(data, records=tuple(map(cleaned, data.records)))


def _outline(outline: Outline) -> Outline:
    return replace(
        outline,
        notes=_notes(outline.notes),
        plans=tuple(replace(each, text=_plan(each.text)) for each in outline.plans),
        sql={usage.step: usage.shape for usage in outline.application if usage.step},
        application=tuple(replace(usage, error=None, values=()) for usage in outline.application),
    )


def _plan(text: str) -> str:
    return _CONDITION.sub(r"\1...", _on_lines(text))


def _blank(found: re.Match[str]) -> str:
    return found[1] or "?"


def _on_lines(plan: str) -> str:
    """A string may hold line ends."""
    return re.sub(r""""[^"]*"|('[^']*')""", lambda found: "''" if found[1] else found[0], plan)


def _notes(notes: tuple[Note, ...]) -> tuple[Note, ...]:
    return tuple(replace(note, text=_unquoted(note.text)) for note in notes)


def _unquoted(text: str) -> str:
    return _QUOTATION.sub(r"\1 (left out).", text)
