"""Several files as one script, with a row for each query that is named after its file."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from pgweigh.errors import BadInput
from pgweigh.script.classify import outer_words
from pgweigh.script.rows import find_rows
from pgweigh.script.statement import Category, Script, Statement, Step

_DECLARING = ("COMMENT", "GRANT", "REVOKE")
_HOLDING_DATA = {"TABLE", "MATERIALIZED", "INDEX", "SEQUENCE", "SCHEMA", "DATABASE", "OWNED"}


def join_queries(files: Sequence[Script]) -> Script:
    """A file's row reaches from the first to the last statement that would be a row on its own.

    Files that only define things come first, and go into the snapshot.
    """
    names = dict(zip(map(id, files), _names([file.path for file in files]), strict=True))
    definitions = [file for file in files if _only_defines(file)]
    queries = [file for file in files if not _only_defines(file)]
    if not queries:
        raise BadInput(
            "the query set has no query",
            detail="Its files only define functions, views and the like.",
            hint="Add a file with a statement to measure.",
            where=str(files[0].path.parent),
        )
    statements: list[Statement] = []
    steps: list[Step] = []
    parts: list[range] = []
    for file in (*definitions, *queries):
        start = len(statements)
        statements += map(_without_exit, file.statements)
        if len(parts) >= len(definitions):
            rows = find_rows(file)
            spans = [span for row in rows for span in row.spans]
            first, last = min(span.start for span in spans), max(span.stop for span in spans)
            steps.append(Step(names[id(file)], range(start + first, start + last), rows[0].repeat))
        elif file.statements:
            # Its settings must not reach the snapshot.
            statements.append(_meta("connect", file.statements[-1]))
        parts.append(range(start, len(statements)))
    notes = [note for file in files for note in file.notes]
    if definitions:
        listed = ", ".join(names[id(file)] for file in definitions)
        notes.append(f"These files hold no query, so they ran first, as set-up: {listed}.")
    return Script(
        files[0].path,
        tuple(statements),
        notes=tuple(notes),
        snapshot_at=parts[len(definitions)].start or None,
        files=tuple(path for file in files for path in file.files),
        steps=tuple(steps),
        parts=tuple(parts),
    )


def _only_defines(file: Script) -> bool:
    """It neither reads nor changes data, and its author has not asked to time it."""
    if file.steps or any(s.command in ("timing", "quit") for s in file.statements):
        return False
    creates = False
    for statement in file.statements:
        words = set(islice(outer_words(statement.body, statement.standard_strings), 3))
        if statement.category is Category.HOUSEKEEPING and statement.command == "CREATE":
            creates = True
        elif statement.command in ("DROP", "ALTER"):
            if words & _HOLDING_DATA or words & {"SYSTEM", "ROLE", "USER"}:
                return False
        elif statement.command == "CREATE" and "INDEX" in words:
            if not any("TABLE" in outer_words(s.body) for s in file.statements):
                return False
        elif statement.does_work and statement.command not in _DECLARING:
            return False
    return creates or not any(s.command in ("DROP", "ALTER") for s in file.statements)


def _names(paths: Sequence[Path]) -> list[str]:
    folder = os.path.commonpath([path.absolute().parent for path in paths])
    whole = [path.absolute().relative_to(folder) for path in paths]
    uses = Counter(path.with_suffix("") for path in whole)
    return [str(p.with_suffix("") if uses[p.with_suffix("")] == 1 else p) for p in whole]


def _without_exit(statement: Statement) -> Statement:
    """Otherwise a failure would end psql before it could be laid to the file's row."""
    stops = statement.command == "set" and statement.argument.startswith("ON_ERROR_STOP")
    return _meta("echo", statement) if stops else statement


def _meta(command: str, near: Statement) -> Statement:
    text = f"\\{command}"
    return Statement("meta", text, near.path, near.line, command, Category.OTHER, text)
