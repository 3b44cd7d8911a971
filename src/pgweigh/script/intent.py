"""What the author of a script with neither marks nor `\\timing` meant to measure."""

from __future__ import annotations

import itertools
from collections.abc import Container, Sequence

from pgweigh.script.classify import outer_words
from pgweigh.script.statement import Category, Script, Statement
from pgweigh.script.tokens import code_words, solid_tokens, unquote

_TELLING = {"now", "clock_timestamp", "timeofday", "version", "pg_size_pretty", "pg_reload_conf"}
_TELLING_PREFIXES = ("current_time", "pg_current_wal", "pg_stat_reset")
_GLUE = {",", "(", ")", "|", "::", "regclass", "pg_catalog", ".", "as"}


def meant_statements(script: Script, ran: Sequence[int]) -> list[int]:
    """Each EXPLAIN ANALYZE, else the final run of queries, else the last statement that works."""
    measurable = [index for index in ran if is_measurable(script, index)]
    if explained := [index for index in measurable if _is_analyzed(script.statements[index])]:
        return explained
    queries: list[int] = []
    fetches: list[int] = []
    cleanups: list[int] = []
    remarks: list[int] = []
    defined_since = False
    for index in reversed(measurable):
        statement = script.statements[index]
        if _is_remark(statement):
            remarks.append(index)
        elif queries and _is_definition(statement):
            defined_since = True
        elif defined_since and statement.command in ("DO", "CALL"):
            break  # among definitions, such code is set-up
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
            if not is_measurable(script, index) or (seen_query and _is_definition(statement)):
                continue
            found.add(index)
            if index in certain and not _is_remark(statement) and statement.terminator != "gset":
                if _is_plain_query(statement):
                    seen_query = True
                elif seen_query or not _is_cleanup(statement):
                    break
    return found


def is_measurable(script: Script, index: int) -> bool:
    return script.statements[index].does_work and index >= (script.snapshot_at or 0)


def is_settling(statement: Statement) -> bool:
    """Whether it pays for earlier statements, as COMMIT and SET CONSTRAINTS do for triggers."""
    opens = statement.command in ("BEGIN", "START", "SAVEPOINT", "RELEASE")
    return statement.is_transaction_control and not opens


def only_plans(statement: Statement) -> bool:
    return statement.command == "EXPLAIN" and not _is_analyzed(statement)


def _is_analyzed(statement: Statement) -> bool:
    if statement.command != "EXPLAIN":
        return False
    options = [unquote(word) for word in code_words(statement.body[: statement.explain_from])]
    return any(
        word in ("analyze", "analyse") and value not in ("false", "off", "0")
        for word, value in itertools.pairwise([*options, ""])
    )


def _is_remark(statement: Statement) -> bool:
    """It only tells the reader something: a message, the time, a size or a setting."""
    if statement.command != "SELECT" or statement.terminator == "gexec":
        return statement.command == "SHOW"
    return all(
        word in _GLUE
        or word in _TELLING
        or before == "as"
        or word.startswith(("'", *_TELLING_PREFIXES))
        or (word.startswith("pg_") and word.endswith("_size"))
        for before, word in itertools.pairwise(t.text.lower() for t in solid_tokens(statement.body))
    )


def _is_plain_query(statement: Statement) -> bool:
    if statement.command == "SELECT" and "into" in statement.body.lower():
        return statement.is_query and "INTO" not in outer_words(statement.body)
    return statement.is_query


def _is_definition(statement: Statement) -> bool:
    declares = statement.command in ("COMMENT", "GRANT", "REVOKE")
    return declares or statement.category is Category.HOUSEKEEPING


def _is_cleanup(statement: Statement) -> bool:
    if statement.category is Category.HOUSEKEEPING:
        return statement.command != "ALTER"
    return statement.command == "CLOSE"
