"""Plans every file of a large query set on every build, and keeps those that are worth timing."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from pgweigh.analysis.notes import listed
from pgweigh.compare.causes import Explained
from pgweigh.deadline import Deadline
from pgweigh.model import Note
from pgweigh.script import Script, Statement
from pgweigh.script.statement import Step
from pgweigh.workloads.context import PointContext
from pgweigh.workloads.sql.connection import CANCELLED, Connection

_STATEMENT_SECONDS = 2.0
_EXECUTING_SECONDS, _EXECUTING_SHARE = 60.0, 0.2
"""Without --max-time, and with it."""
_UNCHANGED_SHARE = 0.1
"""Of the limit: the slowest of the other files, and as many whose times differed most."""
_BLOCKS = ("Shared Hit Blocks", "Shared Read Blocks", "Temp Written Blocks")
_MORE_BLOCKS = 1.2
_FEW_BLOCKS = 20


class _Look(NamedTuple):
    """At a file on one build."""

    plan: int = 0
    """A hash of its nodes."""
    failed: bool = False
    seconds: float = 0.0
    blocks: float = 0.0
    rows: float = 0.0


@dataclass(eq=False)
class _File:
    step: Step
    statements: Sequence[Statement]
    planned: Sequence[_Look] = field(default_factory=list)
    executed: Sequence[_Look] = field(default_factory=list)

    @property
    def can_be_planned(self) -> bool:
        """Otherwise only running it as psql would tells anything."""
        return all(
            each.kind == "sql"
            and each.terminator in ("", ";")
            and (each.is_explainable or each.command in ("SET", "RESET"))
            for each in self.statements
        )

    @property
    def failures(self) -> set[bool]:
        return {look.failed for look in self.executed or self.planned}

    @property
    def has_changed(self) -> bool:
        if len(self.failures) > 1 or len({look.plan for look in self.planned}) > 1:
            return True
        blocks = [look.blocks for look in self.executed] or [0]
        is_more = max(blocks) > _MORE_BLOCKS * min(blocks) + _FEW_BLOCKS
        return is_more or len({look.rows for look in self.executed}) > 1

    @property
    def seconds(self) -> float:
        return max((look.seconds for look in self.executed), default=0.0)

    @property
    def stake(self) -> float:
        return self.seconds - min((look.seconds for look in self.executed), default=0.0)


def screened(
    context: PointContext, script: Script, snapshots: Mapping[str, Path], most: int
) -> tuple[Script, list[Note]]:
    """The set with at most so many files, and what became of the others."""
    parts = (script.part_at(step.span.start) for step in script.steps)
    files = [
        _File(step, script.statements[part.start : part.stop])
        for step, part in zip(script.steps, parts, strict=True)
    ]
    plannable = [file for file in files if file.can_be_planned]
    _look_at(context, plannable, snapshots)
    changed = [file for file in plannable if file.has_changed]
    changed.sort(key=lambda file: (len(file.failures) == 1, -file.stake))
    unknown = [f for f in files if not f.has_changed and f.failures != {False}]
    unchanged = [f for f in files if not f.has_changed and f.failures == {False}]
    some = max(1, round(_UNCHANGED_SHARE * most))
    slowest = sorted(unchanged, key=lambda file: -file.seconds)[:some]
    apart = sorted(unchanged, key=lambda file: -file.stake)[: some * (len(snapshots) > 1)]
    chosen = set([*dict.fromkeys([*changed, *unknown, *slowest, *apart])][:most])
    executed = sum(bool(file.executed) for file in files)
    notes = [
        Note(
            f"Of the {len(files):,} files, {len(plannable):,} were planned and {executed:,} "
            f"executed once. The plan or the counts of {len(changed):,} differ. "
            f"Only {len(chosen):,} were timed and had their results compared, "
            "and the totals are theirs."
        )
    ]
    for own, why in (
        (changed, "their plan or counts differ"),
        (unknown, "they fail or cannot be planned"),
    ):
        if names := [file.step.name for file in own if file not in chosen]:
            text = f"Not timed, though {why}: {listed(names, 8)}."
            hint = 'To time more files, raise "files" in a study file.'
            notes.append(Note(text, level="warning", hint=hint))
    return _only(script, [file.step for file in files if file in chosen]), notes


def _look_at(context: PointContext, files: Sequence[_File], snapshots: Mapping[str, Path]) -> None:
    with contextlib.ExitStack() as stack:
        own = {s.name: Connection(context, s, snapshots[s.name], stack) for s in context.sides}
        context.on_all_sides(lambda side: own[side.name].open())
        plans = context.on_all_sides(lambda side: [_look(own[side.name], f, "") for f in files])
        for file, *looks in zip(files, *plans.values(), strict=True):
            file.planned = looks
        left = context.deadline.remaining()
        limit = context.study.options.max_time
        deadline = Deadline(_EXECUTING_SHARE * left if limit else _EXECUTING_SECONDS)
        sound = (file for file in files if file.failures == {False})
        for file in sorted(sound, key=lambda file: not file.has_changed):
            if deadline.remaining() > 0:
                options = "ANALYZE, BUFFERS, TIMING OFF, "
                file.executed = [_look(each, file, options) for each in own.values()]


def _look(connection: Connection, file: _File, options: str) -> _Look:
    lines = ["BEGIN", f"SET LOCAL statement_timeout = {_STATEMENT_SECONDS * 1000:.0f}"]
    lines += (
        f"EXPLAIN ({options}FORMAT JSON) {each.explained_body}"
        if each.is_explainable
        else each.body
        for each in file.statements
    )
    outcome = connection.attempt("\n;\n".join([*lines, "ROLLBACK;"]), reads=True)
    if outcome.error:
        return _Look(failed=outcome.state != CANCELLED, seconds=outcome.seconds)
    texts = re.findall(r"(?ms)^\[$.*?^\]$", outcome.output)
    found = Explained(
        [plan for text in texts for plan in json.loads(text) if isinstance(plan, dict)]
    )
    counts = sum(map(found.total, _BLOCKS)), found.total("Actual Rows")
    return _Look(hash((*found.shape, found.jit_level)), False, found.seconds, *counts)


def _only(script: Script, steps: Sequence[Step]) -> Script:
    start = script.snapshot_at or 0
    statements, kept = list(script.statements[:start]), []
    parts = [part for part in script.parts if part.stop <= start]
    for step in steps:
        part = script.part_at(step.span.start)
        shift = len(statements) - part.start
        statements += script.statements[part.start : part.stop]
        parts.append(range(part.start + shift, part.stop + shift))
        kept.append(replace(step, span=range(step.span.start + shift, step.span.stop + shift)))
    return replace(script, statements=tuple(statements), steps=tuple(kept), parts=tuple(parts))
