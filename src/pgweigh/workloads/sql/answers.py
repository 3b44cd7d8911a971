"""Read what a step returned, to compare it between builds."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from pgweigh.cluster import Psql, StatementFailed
from pgweigh.script import Statement


def column_types(psql: Psql, statements: Sequence[Statement]) -> list[str]:
    """Empty where the output is not that of one query."""
    if len(statements) == 1 and statements[0].is_query and statements[0].terminator == ";":
        with contextlib.suppress(StatementFailed), psql.aside():
            psql.command(f"{statements[0].body}\n\\gdesc")
            return [line.rpartition("|")[2] for line in psql.printed().splitlines() if "|" in line]
    return []
