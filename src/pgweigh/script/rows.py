"""Which statements of a script are the rows of its report."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pgweigh.errors import BadInput
from pgweigh.script.grouping import Group, group_repeats
from pgweigh.script.intent import (
    could_be_meant,
    is_measurable,
    is_settling,
    meant_statements,
)
from pgweigh.script.labels import unique_labels, whole_label
from pgweigh.script.limits import MAX_ROWS
from pgweigh.script.statement import Category, Script, Statement, Step

_COSTLY_COMMIT_SECONDS = 0.02
"""Less is what any commit waits for the disk."""


@dataclass(frozen=True)
class Row:
    label: str
    spans: tuple[range, ...]
    """The statement indexes of each occurrence."""
    repeat: int | None = None
    title: str = field(default="", compare=False)
    """The label uncut."""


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
    chosen = meant_statements(script, ran) if timed is None else timed
    if timed is None:
        chosen += _settling(script, ran, after=min(chosen, default=len(statements)))
    groups = group_repeats(statements, ran, set(chosen))
    seconds = seconds or {}
    total = sum(seconds.get(index, 0.0) for index in chosen)
    has_work = any(_first(script, g).category in (Category.QUERY, Category.WORK) for g in groups)
    only_settling = all(is_settling(_first(script, group)) for group in groups)

    def is_row(group: Group) -> bool:
        first = _first(script, group)
        spent = sum(seconds.get(index, 0.0) for index in group.indexes)
        mean = spent / len(group.indexes)
        weighs = mean > total / 10 or spent > total / 2
        if is_settling(first) and only_settling:
            return _follows_work(script, group.indexes[0])
        if is_settling(first):
            return weighs and mean > _COSTLY_COMMIT_SECONDS
        return weighs or first.category is not Category.HOUSEKEEPING or not has_work

    groups = list(filter(is_row, groups))
    _check_count(script, len(groups))
    labels = unique_labels([(group.text, group.tag) for group in groups])
    return tuple(
        Row(
            label,
            tuple(range(index, index + 1) for index in group.indexes),
            None,
            whole_label(label, group.text, group.tag),
        )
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
        elif True in states and _may_be_timed(script, index):
            candidates.add(index)
    if surely_timed:
        return candidates
    meant = could_be_meant(script, certain)
    first = min(meant, default=len(statements))
    return candidates | meant | set(_settling(script, range(len(statements)), after=first))


def roles(script: Script) -> list[tuple[Statement, str]]:
    """What each statement is for, as if every `\\if` branch ran."""
    rows = find_rows(script)
    labels = {index: row.label for row in rows for span in row.spans for index in span}
    everything = range(len(script.statements))
    under_timing = [] if script.steps else _timed(script, everything)
    timed, untimed = set(under_timing or ()), under_timing is None
    certain = set(_unconditional(script.statements))
    first, last = min(labels), max(labels)
    result = []
    for index, statement in enumerate(script.statements):
        if index in labels:
            role = f"step: {labels[index]}"
        elif is_settling(statement) and (index in timed or (untimed and index > first)):
            role = "a step if it is costly"
        elif index in timed:
            role = "timed housekeeping"
        elif index < (script.snapshot_at or 0):
            role = "set-up, in the snapshot"
        elif index < first:
            role = "set-up"
        else:
            role = "between steps" if index < last else "after the last step"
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
        Row(
            label,
            tuple(step.span for step in steps),
            steps[0].repeat,
            whole_label(label, steps[0].name, ""),
        )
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
        elif on and _may_be_timed(script, index):
            timed.append(index)
    return timed if ever else None


def _timing_after(statement: Statement, on: bool) -> bool:
    return statement.argument == "on" if statement.argument else not on


def _first(script: Script, group: Group) -> Statement:
    return script.statements[group.indexes[0]]


def _may_be_timed(script: Script, index: int) -> bool:
    settles = is_settling(script.statements[index]) and index >= (script.snapshot_at or 0)
    return settles or is_measurable(script, index)


def _follows_work(script: Script, index: int) -> bool:
    earlier = (s for s in reversed(script.statements[:index]) if s.kind == "sql")
    return not next(earlier, script.statements[index]).is_transaction_control


def _settling(script: Script, ran: Sequence[int], after: int) -> list[int]:
    return [index for index in ran if index > after and is_settling(script.statements[index])]


def _unconditional(statements: Sequence[Statement]) -> Iterator[int]:
    depth = 0
    for index, statement in enumerate(statements):
        depth -= statement.command == "endif"
        if not depth or (depth == 1 and statement.command in ("elif", "else")):
            yield index
        depth += statement.command == "if"


def _check_count(script: Script, count: int) -> None:
    if count > MAX_ROWS and not script.parts:
        raise BadInput(
            f"script has {count:,} steps to measure, and the limit is {MAX_ROWS}",
            hint="Turn \\timing on after the set-up, or make one step of many statements with"
            " `-- pgweigh: step NAME` and `-- pgweigh: end`.",
            where=str(script.path),
        )
    if not count:
        raise BadInput(
            "script has nothing to measure",
            detail="Transaction control, SET, PREPARE and what precedes a snapshot are not timed.",
            hint="End it with a query, put \\timing on before the statements of interest, or put"
            " them between `-- pgweigh: step NAME` and `-- pgweigh: end`.",
            where=str(script.path),
        )
