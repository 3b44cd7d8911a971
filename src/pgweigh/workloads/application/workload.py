"""The `application` kind: a query set that is made from a log, with a row for each shape."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pgweigh.errors import BadInput
from pgweigh.logs import read_logs
from pgweigh.model import Note, Point, Usage
from pgweigh.script import Script, Statement, find_rows, statement
from pgweigh.script.classify import classify
from pgweigh.study import Study, fields
from pgweigh.study.model import WorkloadWithStandby
from pgweigh.workloads.application.refusals import why_not_of_its_kind
from pgweigh.workloads.application.survey import Candidate, survey
from pgweigh.workloads.base import (
    Rehearsal,
    RoundContext,
    Session,
    Step,
    Workload,
    inspect_setup,
)
from pgweigh.workloads.context import PointContext, Side
from pgweigh.workloads.sql.session import SqlSession, Trace
from pgweigh.workloads.sql.workload import Sql

_MOST_SHAPES = 250
_LISTED = 20
_SMALL_WRITE_SECONDS = 0.02
"""What a quicker write leaves after its rollback is not worth a fresh copy of the data."""
_MOST_REPEATS = 20
_LONGEST_TEXT = 2000


class ApplicationSpec(WorkloadWithStandby):
    in_one_backend = holds_real_data = True

    log: fields.Globs
    """Logs, and CSV files of pg_stat_statements."""
    shapes: fields.Count = 40
    """How many of the heaviest are timed, and how many of those whose plan changed."""
    repeat: fields.Count | None = None


class Application(Workload[ApplicationSpec]):
    Spec = ApplicationSpec

    @classmethod
    def inspect(cls, spec: ApplicationSpec, study: Study, point: Point) -> list[str]:
        if spec.shapes > _MOST_SHAPES:
            raise BadInput(f'"shapes" must be at most {_MOST_SHAPES}')
        inspect_setup(spec, point)
        shapes = read_logs(spec.log)
        lines = [f"{len(shapes):,} shapes of statement, with their calls:"]
        for shape in shapes[:_LISTED]:
            remark = " (not run)" * bool(why_not_of_its_kind(shape))
            lines.append(f"{shape.calls:>11,}  {_cut(shape.text, 56)}{remark}")
        return lines

    def set_up(self) -> None:
        self.context.on_all_sides(self.context.set_up)
        shapes = read_logs(self.spec.log)
        self._candidates, chosen = survey(self.context, shapes, self.spec.shapes)
        if not chosen:
            reasons = (
                f"{_cut(each.shape.text, 40)}: {each.error or each.reason}"
                for each in sorted(self._candidates, key=lambda each: not each.error)[:5]
            )
            raise BadInput(
                "none of the application's statements can be run",
                "\n".join(reasons),
                "Give its database with --setup, and its schemas with -c search_path=NAME.",
                str(self.spec.log[0]),
            )
        # Queries come first, so that they meet no dead rows.
        chosen.sort(key=lambda each: (each.writes, each.writes and max(each.seconds)))
        script = _script(chosen, self.spec.log[0])
        self._rows = dict(zip((row.label for row in find_rows(script)), chosen, strict=True))
        self._replay = _Replay(self.context, script, self._rows)
        self._replay.set_up()

    def rehearse(self) -> Rehearsal:
        found = self._replay.rehearse()
        labels = {candidate: label for label, candidate in self._rows.items()}
        return replace(
            found,
            notes=(*found.notes, *self._notes()),
            application=tuple(_usage(each, labels.get(each)) for each in self._candidates),
        )

    def _notes(self) -> Iterator[Note]:
        for label, candidate in self._rows.items():
            if candidate.writes:
                yield Note("It writes, so it is timed between BEGIN and ROLLBACK.", label)

    def open(self, side: Side, round_: RoundContext) -> Session:
        return self._replay.open(side, round_)


class _Replay(Sql):
    def __init__(
        self, context: PointContext, script: Script, rows: Mapping[str, Candidate]
    ) -> None:
        super().__init__(context, script)
        self._rows = rows

    def _step(self, *arguments: Any) -> Step:
        """A write is repeated equally often on all builds, so that all meet as many dead rows."""
        step = super()._step(*arguments)
        step = replace(step, calls=len(self._rows[step.label].statements))
        if not self._rows[step.label].writes or not step.behaviour or step.singly:
            return step
        slowest = max(behaviour.seconds for behaviour in step.behaviour.values())
        repeat = max(1, min(_MOST_REPEATS, int(_SMALL_WRITE_SECONDS * 2 / slowest)))
        warmup = 1 if step.warmup is None else step.warmup
        return replace(step, repeat=step.repeat or repeat, warmup=warmup)

    def _open(self, *arguments: Any) -> Any:
        session: SqlSession = super()._open(*arguments)
        for part, row in zip(self._script.parts, self._rows.values(), strict=True):
            if row.writes and min(row.seconds) < _SMALL_WRITE_SECONDS * len(row.statements):
                session.traces[part] = Trace.NONE
        return session


def _script(chosen: Sequence[Candidate], log: Path) -> Script:
    statements: list[Statement] = []
    steps: list[statement.Step] = []
    for number, candidate in enumerate(chosen, 1):
        start = len(statements)
        for sql, _ in candidate.statements:
            for body in ("BEGIN", sql, "ROLLBACK") if candidate.writes else (sql,):
                command, category, *_, explain_from = classify(body)
                each = Statement("sql", f"{body};", log, number, command, category, body)
                statements.append(
                    replace(each, body=body, terminator=";", explain_from=explain_from)
                )
        name = _cut(candidate.shape.text, _LONGEST_TEXT)
        name += f" #{number}" * any(step.name == name for step in steps)
        steps.append(statement.Step(name, range(start, len(statements)), None))
    parts = tuple(step.span for step in steps)
    return Script(log, tuple(statements), steps=tuple(steps), parts=parts)


def _usage(candidate: Candidate, label: str | None) -> Usage:
    shape = candidate.shape
    values = [_cut(each.values, _LONGEST_TEXT) for each in candidate.statements if each.values]
    has_values = label and values
    return Usage(
        _cut(shape.text, _LONGEST_TEXT),
        shape.calls,
        shape.seconds,
        label,
        candidate.reason or None,
        candidate.error or None,
        candidate.fails_on,
        candidate.plan_changed,
        candidate.origin if has_values else None,
        tuple(dict.fromkeys(values)) if has_values else (),
    )


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."
