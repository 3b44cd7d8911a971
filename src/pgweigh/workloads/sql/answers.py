"""Read what a step returned, to compare it between builds."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence

from pgweigh.cluster import Psql, StatementFailed
from pgweigh.compare import Answer, digest
from pgweigh.deadline import Deadline
from pgweigh.errors import OutOfTime
from pgweigh.script import Statement

_SHARE_OF_TIME_LEFT = 0.1
_BATCH_BYTES = 1 << 20


def column_types(psql: Psql, statements: Sequence[Statement]) -> list[str]:
    """Empty where the output is not that of one query."""
    if len(statements) == 1 and statements[0].is_query and statements[0].terminator == ";":
        with contextlib.suppress(StatementFailed), psql.aside():
            psql.command(f"{statements[0].body}\n\\gdesc")
            return [line.rpartition("|")[2] for line in psql.printed().splitlines() if "|" in line]
    return []


def read(psql: Psql, types: Sequence[str]) -> Answer | None:
    """None if there are more rows than there is time for."""
    whole = psql.server.deadline
    deadline = Deadline(_SHARE_OF_TIME_LEFT * whole.remaining(), whole)

    def batches() -> Iterator[list[bytes]]:
        with psql.output.open("rb") as output:
            while lines := output.readlines(_BATCH_BYTES):
                deadline.check("the reading of a result")
                yield lines

    with contextlib.suppress(OutOfTime):
        return digest(itertools.chain.from_iterable(batches()), types)
    return None
