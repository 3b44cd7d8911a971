"""What recovery and replication share: a load that writes WAL, and a query to check it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pgweigh.cluster import Psql, Server, StatementFailed
from pgweigh.errors import BadInput
from pgweigh.model import CheckResult, Note, Point
from pgweigh.script import load_script
from pgweigh.study import BaseWorkload, fields, model, points
from pgweigh.workloads.base import Session
from pgweigh.workloads.context import PointContext, Side
from pgweigh.workloads.pgbench.arguments import check_options
from pgweigh.workloads.pgbench.program import PgbenchProgram

Answer = list[list[str]]
_POSITION = "SELECT pg_current_wal_insert_lsn() - '0/0'"


class LoadSpec(BaseWorkload):
    once_a_round = True

    load: model.Load
    verify: fields.Text | None = None

    def inspect_load(self, point: Point) -> None:
        if isinstance(self.load, Path):
            load_script(self.load, dict(point.params))
        else:
            check_options(self.load)


@dataclass(frozen=True)
class Verification:
    name: str
    query: str
    expected: Answer

    def check(self, session: Session, psql: Callable[[], Psql], before: str, after: str) -> None:
        """`before` and `after` say where the two answers are from, as in "before the crash"."""
        try:
            difference = _difference(self.expected, _ask(psql(), self.query), before, after)
        except StatementFailed as error:
            difference = f"an error {after}: {(error.detail or '').splitlines()[0]}"
        detail = f"the same answer {after}, every time"
        if difference:
            detail = f"The verify query gave {difference}."
            session.notes.append(Note(detail, build=session.side.name, level="voids"))
        session.checks.append(CheckResult(self.name, session.side.name, not difference, detail))


@dataclass(frozen=True)
class WrittenLoad:
    start: int
    end: int
    """The load's WAL lies between these positions."""
    verification: Verification | None


class Load:
    def __init__(self, context: PointContext, spec: LoadSpec) -> None:
        self._context = context
        self._verify = spec.verify
        load = spec.load
        self._load = context.load(load) if isinstance(load, Path) else PgbenchProgram(context, load)

    def set_up(self, side: Side) -> Path:
        load = self._load
        return load.set_up(side) if isinstance(load, PgbenchProgram) else self._context.set_up(side)

    def write(self, psql: Psql, when: str) -> WrittenLoad:
        server: Server = psql.server
        psql.ask(_POSITION)  # a first use reads catalogs, which can write hint bits
        start = int(psql.ask_value(_POSITION))
        if isinstance(load := self._load, PgbenchProgram):
            load.run_transactions(server, load.options.transactions or 1)
        else:
            self._context.play(server, load, "the load")
        if int(psql.ask_value(_POSITION)) == start:
            raise BadInput(
                f'the load wrote no WAL on build "{server.build.name}"',
                hint="Make it change a table that is neither temporary nor unlogged.",
            )
        verification = None
        try:
            if self._verify:
                verification = Verification(self._name(), self._verify, _ask(psql, self._verify))
        except StatementFailed as error:
            raise BadInput(f'the "verify" query fails {when}', error.detail) from None
        return WrittenLoad(start, int(psql.ask_value(_POSITION)), verification)

    def _name(self) -> str:
        """Of the check: as short as will tell it from those of the other points."""
        study, point = self._context.study, self._context.point
        verified = [
            each.workload
            for each in points(study)
            if getattr(study.workloads[each.workload], "verify", None)
        ]
        if len(verified) == 1:
            return "verify"
        return f"verify {point.workload if verified.count(point.workload) == 1 else point}"


def _ask(psql: Psql, query: str) -> Answer:
    """Sorted, since a scan may begin anywhere."""
    return sorted(psql.ask(query))


def _difference(expected: Answer, found: Answer, before: str, after: str) -> str | None:
    if len(expected) != len(found):
        return f"{len(expected)} rows {before} and {len(found)} {after}"
    for old, new in zip(expected, found, strict=True):
        if old != new:
            return f"{_shown(old)} {before} and {_shown(new)} {after}"
    return None


def _shown(row: list[str]) -> str:
    return f'"{"|".join(row)[:80]}"'
