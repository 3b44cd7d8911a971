"""Several files as one script, with a row for each that is named after it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from pgweigh.errors import BadInput
from pgweigh.script.limits import MAX_ROWS
from pgweigh.script.rows import find_rows
from pgweigh.script.statement import Category, Script, Statement, Step


def join_queries(files: Sequence[Script]) -> Script:
    """A file's row reaches from the first to the last statement that would be a row on its own."""
    if len(files) > MAX_ROWS:
        message = f"the query set has {len(files):,} files, and the limit is {MAX_ROWS}"
        raise BadInput(message, hint="Measure it in parts.")
    statements: list[Statement] = []
    steps, parts = [], []
    for name, file in zip(_names([file.path for file in files]), files, strict=True):
        rows = find_rows(file)
        spans = [span for row in rows for span in row.spans]
        start = len(statements)
        first, last = min(span.start for span in spans), max(span.stop for span in spans)
        steps.append(Step(name, range(start + first, start + last), rows[0].repeat))
        statements += map(_without_exit, file.statements)
        if not all(statement.is_query for statement in file.statements):
            # Its settings, or a transaction that it leaves open, must not reach the next file.
            statements.append(_meta("connect", file.statements[-1]))
        parts.append(range(start, len(statements)))
    return Script(
        files[0].path,
        tuple(statements),
        notes=tuple(note for file in files for note in file.notes),
        files=tuple(path for file in files for path in file.files),
        steps=tuple(steps),
        parts=tuple(parts),
    )


def _names(paths: Sequence[Path]) -> list[str]:
    if len({path.stem for path in paths}) == len(paths):
        return [path.stem for path in paths]
    folder = os.path.commonpath([path.parent for path in paths])
    return [str(path.relative_to(folder)) for path in paths]


def _without_exit(statement: Statement) -> Statement:
    """Otherwise one failure would end psql, and with it the later files."""
    stops = statement.command == "set" and statement.argument.startswith("ON_ERROR_STOP")
    return _meta("echo", statement) if stops else statement


def _meta(command: str, near: Statement) -> Statement:
    text = f"\\{command}"
    return Statement("meta", text, near.path, near.line, command, Category.OTHER, text)
