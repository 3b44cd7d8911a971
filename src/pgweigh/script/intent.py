"""What the author of a script with neither marks nor `\\timing` meant to measure."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence

from pgweigh.script.classify import outer_words
from pgweigh.script.statement import Category, Script, Statement

_MEASURABLE = (Category.QUERY, Category.WORK, Category.HOUSEKEEPING)
_ANALYZE = re.compile(r"\banaly[sz]e\b(?!\s+'?(?:false|off|0)\b)", re.IGNORECASE)
_REPORTED = (
    r"'[^']*+'(?:::regclass)?|current_time\w*|(?:pg_catalog\.)?(?:now|clock_timestamp|timeofday"
    r"|version|pg_size_pretty|pg_\w+_size|pg_current_wal\w+|pg_stat_reset\w*|pg_reload_conf)(?=\s*\()"
)
_REMARK = re.compile(
    rf"""select(?>{_REPORTED}|[\s,()]|\|\||as\s++(?:\w++|"[^"]*+"))++""", re.IGNORECASE
)


def meant_statements(script: Script, ran: Sequence[int]) -> list[int]:
    """Each EXPLAIN ANALYZE, else the final run of queries, else the last statement that works."""
    measurable = [index for index in ran if is_measurable(script, index)]
    if explained := [index for index in measurable if _is_analyzed(script.statements[index])]:
        return explained
    queries: list[int] = []
    fetches: list[int] = []
    cleanups: list[int] = []
    remarks: list[int] = []
    for index in reversed(measurable):
        statement = script.statements[index]
        if _is_remark(statement):
            remarks.append(index)
        elif statement.terminator == "gset":
            fetches.append(index)
        elif _is_plain_query(statement):
            queries.append(index)
        elif queries:
            break
        elif _is_cleanup(statement):
            cleanups.append(index)
        else:
            return fetches[:1] or [index]
    return queries or fetches[:1] or cleanups[:1] or remarks


def could_be_meant(script: Script, certain: Container[int]) -> set[int]:
    """All that `meant_statements` can give, whichever of the statements not `certain` run."""
    statements = script.statements
    ends = [index for index, statement in enumerate(statements) if statement.command == "quit"]
    ends.append(len(statements))
    found = {i for i, s in enumerate(statements) if is_measurable(script, i) and _is_analyzed(s)}
    if any(index in certain and index < ends[0] for index in found):
        return found
    visited = set()
    for end in ends:
        seen_query = False
        for index in reversed(range(end)):
            statement = statements[index]
            if (index, seen_query) in visited:
                break
            visited.add((index, seen_query))
            if not is_measurable(script, index):
                continue
            found.add(index)
            if index in certain and not _is_remark(statement) and statement.terminator != "gset":
                if _is_plain_query(statement):
                    seen_query = True
                elif seen_query or not _is_cleanup(statement):
                    break
    return found


def is_measurable(script: Script, index: int) -> bool:
    return script.statements[index].category in _MEASURABLE and index >= (script.snapshot_at or 0)


def is_settling(statement: Statement) -> bool:
    """Whether it pays for earlier statements, as COMMIT and SET CONSTRAINTS do for triggers."""
    opens = statement.command in ("BEGIN", "START", "SAVEPOINT", "RELEASE")
    return statement.is_transaction_control and not opens


def _is_analyzed(statement: Statement) -> bool:
    options = statement.body[: statement.explain_from]
    return statement.command == "EXPLAIN" and _ANALYZE.search(options) is not None


def _is_remark(statement: Statement) -> bool:
    """It only tells the reader something: a message, the time, a size or a setting."""
    is_message = statement.terminator != "gexec" and _REMARK.fullmatch(statement.body)
    return statement.command == "SHOW" or bool(is_message)


def _is_plain_query(statement: Statement) -> bool:
    if statement.command == "SELECT" and "into" in statement.body.lower():
        return statement.is_query and "INTO" not in outer_words(statement.body)
    return statement.is_query


def _is_cleanup(statement: Statement) -> bool:
    if statement.category is Category.HOUSEKEEPING:
        return statement.command != "ALTER"
    return statement.command == "CLOSE"
