"""Ask the server for a step's plans."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence

from pgweigh.cluster import Psql, StatementFailed
from pgweigh.probes.base import Unreadable
from pgweigh.probes.uncounted_queries import rolled_back
from pgweigh.script import Statement
from pgweigh.script.classify import outer_words

_EXPLAINED_PER_STEP = 10
_SAMPLED_TABLES = """
    SELECT DISTINCT c.oid::pg_catalog.regclass FROM pg_catalog.pg_class c
      JOIN pg_catalog.pg_statistic s ON s.starelid = c.oid
     WHERE c.oid >= 16384 AND c.relkind IN ('r', 'm', 'p') AND c.reltuples > 300
"""


def explain(psql: Psql, statements: Sequence[Statement], *, verbose: bool = False) -> str:
    """Plain EXPLAIN runs nothing, so a statement's effects still happen once."""
    plans = []
    for statement, settings in itertools.islice(with_settings(statements), _EXPLAINED_PER_STEP):
        block = rolled_back(psql) if settings else contextlib.nullcontext()
        # It may need what an earlier statement of its step creates.
        with contextlib.suppress(StatementFailed, Unreadable), block:
            for setting in settings:
                with psql.aside():
                    psql.command(f"{setting.body}\n;")
            rows = psql.ask(f"EXPLAIN (COSTS OFF, VERBOSE {verbose}) {statement.explained_body}")
            plans.append("\n".join(row[0] for row in rows))
    return "\n\n".join(plans)


def with_settings(statements: Sequence[Statement]) -> Iterator[tuple[Statement, list[Statement]]]:
    """Each statement that has a plan, with its step's SETs and RESETs that are then in force."""
    settings: list[Statement] = []
    at_begin = 0
    for each in statements:
        if each.is_explainable:
            yield each, settings
        elif each.command in ("SET", "RESET") and (each.changes or each.settings_reset):
            settings = [*settings, each]
        elif each.command in ("BEGIN", "START"):
            at_begin = len(settings)
        elif each.command in ("COMMIT", "END"):
            settings = [s for s in settings if all(c.scope == "session" for c in s.changes)]
        elif each.command in ("ROLLBACK", "ABORT") and "TO" not in outer_words(each.body):
            settings = settings[:at_begin]


def analyze_again(psql: Psql) -> bool:
    """Draw new samples of the tables that have statistics. False if there are none."""
    try:
        tables = psql.ask(_SAMPLED_TABLES)
    except StatementFailed:
        return False
    for (table,) in tables:
        psql.ask(f"ANALYZE {table}")
    return bool(tables)
