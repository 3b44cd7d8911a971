"""Which statements of a script are the rows of its report."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pgweigh.errors import BadInput
from pgweigh.script.classify import outer_words
from pgweigh.script.grouping import group_repeats
from pgweigh.script.labels import unique_labels
from pgweigh.script.limits import MAX_ROWS
from pgweigh.script.statement import Category, Script, Statement, Step

_MEASURABLE = (Category.QUERY, Category.WORK, Category.HOUSEKEEPING)


@dataclass(frozen=True)
class Row:
    label: str
    spans: tuple[range, ...]
    """The statement indexes of each occurrence."""
    repeat: int | None = None


def find_rows(
    script: Script,
    executed: Container[int] | None = None,
    seconds: Mapping[int, float] | None = None,
) -> tuple[Row, ...]:
    """The rows, given which statements a rehearsal ran and how long they took.

    `executed` must include the `\\timing` commands that were reached.
    """
    statements = script.statements
    ran = [i for i in range(len(statements)) if executed is None or i in executed]
    if script.steps:
        return _marked_rows(script, set(ran))
    timed = _timed(script, ran)
    chosen = _final_statements(script, ran) if timed is None else timed
    groups = group_repeats(statements, ran, set(chosen))
    if timed:
        total = sum(seconds.get(index, 0.0) for index in timed) if seconds else 0.0
        chores = [statements[g.indexes[0]].category is Category.HOUSEKEEPING for g in groups]
        if not all(chores):
            groups = [
                group
                for group, is_chore in zip(groups, chores, strict=True)
                if not is_chore or (seconds and _weighs(group.indexes, seconds, total))
            ]
    _check_count(script, len(groups))
    labels = unique_labels([(group.text, group.tag) for group in groups])
    return tuple(
        Row(label, tuple(range(index, index + 1) for index in group.indexes))
        for label, group in zip(labels, groups, strict=True)
    )


def candidate_indexes(script: Script) -> set[int]:
    """All statements that could be in a row, whichever branches run and however long they take."""
    if script.steps:
        return {index for step in script.steps for index in step.span}
    statements = script.statements
    certain = set(_unconditional(statements))
    candidates = set()
    quits = [index for index, statement in enumerate(statements) if statement.command == "quit"]
    states, surely_timed = {False}, False
    for index, statement in enumerate(statements):
        if statement.command == "timing":
            after = {_timing_after(statement, state) for state in states}
            states = after if index in certain else states | after
            surely_timed |= states == {True} and not (quits and quits[0] < index)
        elif True in states and _is_measurable(script, index):
            candidates.add(index)
    if surely_timed:
        return candidates
    visited = set()
    for end in [*quits, len(statements)]:
        seen_query = False
        for index in reversed(range(end)):
            statement = statements[index]
            if (index, seen_query) in visited:
                break
            visited.add((index, seen_query))
            if not _is_measurable(script, index):
                continue
            candidates.add(index)
            if index in certain and not _is_aside(statement):
                if _is_plain_query(statement):
                    seen_query = True
                elif seen_query or not _is_cleanup(statement):
                    break
    return candidates


def roles(script: Script) -> list[tuple[Statement, str]]:
    """What each statement is for, as if every `\\if` branch ran."""
    rows = find_rows(script)
    labels = {index: row.label for row in rows for span in row.spans for index in span}
    everything = range(len(script.statements))
    timed = set() if script.steps else set(_timed(script, everything) or ())
    certain = set(_unconditional(script.statements))
    first, last = min(labels), max(labels)
    result = []
    for index, statement in enumerate(script.statements):
        if index in labels:
            role = f"row: {labels[index]}"
        elif index in timed:
            role = "timed housekeeping"
        elif index < (script.snapshot_at or 0):
            role = "set-up, in the snapshot"
        elif index < first:
            role = "set-up"
        else:
            role = "between rows" if index < last else "after the last row"
        result.append((statement, role if index in certain else f"{role} (if its branch runs)"))
    return result


def _marked_rows(script: Script, ran: set[int]) -> tuple[Row, ...]:
    by_name: dict[str, list[Step]] = defaultdict(list)
    for step in script.steps:
        if any(i in ran and script.statements[i].command != "timing" for i in step.span):
            by_name[step.name].append(step)
    _check_count(script, len(by_name))
    labels = unique_labels([(name, "") for name in by_name])
    return tuple(
        Row(label, tuple(step.span for step in steps), steps[0].repeat)
        for label, steps in zip(labels, by_name.values(), strict=True)
    )


def _timed(script: Script, ran: Sequence[int]) -> list[int] | None:
    """The measurable statements under `\\timing`; None if it is never on."""
    timed = []
    on = ever = False
    for index in ran:
        if script.statements[index].command == "timing":
            on = _timing_after(script.statements[index], on)
            ever |= on
        elif on and _is_measurable(script, index):
            timed.append(index)
    return timed if ever else None


def _timing_after(statement: Statement, on: bool) -> bool:
    return statement.argument == "on" if statement.argument else not on


def _weighs(indexes: Sequence[int], seconds: Mapping[int, float], total: float) -> bool:
    spent = sum(seconds.get(index, 0.0) for index in indexes)
    return spent / len(indexes) > total / 10 or spent > total / 2


def _final_statements(script: Script, ran: Sequence[int]) -> list[int]:
    """The final run of queries, or else the last statement that does work."""
    queries: list[int] = []
    asides: list[int] = []
    cleanups: list[int] = []
    for index in reversed(ran):
        statement = script.statements[index]
        if not _is_measurable(script, index):
            continue
        if _is_aside(statement):
            asides.append(index)
        elif _is_plain_query(statement):
            queries.append(index)
        elif queries:
            break
        elif _is_cleanup(statement):
            cleanups.append(index)
        else:
            return asides[:1] or [index]
    return queries or asides[:1] or cleanups[:1]


def _is_measurable(script: Script, index: int) -> bool:
    return script.statements[index].category in _MEASURABLE and index >= (script.snapshot_at or 0)


def _is_aside(statement: Statement) -> bool:
    return statement.terminator == "gset" or statement.command == "SHOW"


def _is_plain_query(statement: Statement) -> bool:
    if statement.command == "SELECT" and "into" in statement.body.lower():
        return statement.is_query and "INTO" not in outer_words(statement.body)
    return statement.is_query


def _is_cleanup(statement: Statement) -> bool:
    if statement.category is Category.HOUSEKEEPING:
        return statement.command != "ALTER"
    return statement.command == "CLOSE"


def _unconditional(statements: Sequence[Statement]) -> Iterator[int]:
    depth = 0
    for index, statement in enumerate(statements):
        depth -= statement.command == "endif"
        if not depth or (depth == 1 and statement.command in ("elif", "else")):
            yield index
        depth += statement.command == "if"


def _check_count(script: Script, count: int) -> None:
    if count > MAX_ROWS:
        raise BadInput(
            f"script has {count:,} rows to measure, and the limit is {MAX_ROWS}",
            hint="turn \\timing on after the set-up, or make one row of many statements with"
            " `-- pgweigh: step NAME` and `-- pgweigh: end`",
            where=str(script.path),
        )
    if not count:
        raise BadInput(
            "script has nothing to measure",
            detail="transaction control, SET, PREPARE and what precedes a snapshot are not rows",
            hint="end it with a query, put \\timing on before the statements of interest, or put"
            " them between `-- pgweigh: step NAME` and `-- pgweigh: end`",
            where=str(script.path),
        )
