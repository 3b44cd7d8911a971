"""`query`: a query gives the same rows on every build after the workload."""

from __future__ import annotations

import functools

from pgweigh import process
from pgweigh.checks.bench import Bench, Subject
from pgweigh.checks.comparing import difference, read_output
from pgweigh.checks.memory import remembered
from pgweigh.checks.verdict import Verdict, counted, listed
from pgweigh.checks.workloads import after_workload, workload_key
from pgweigh.cluster import Psql, Server
from pgweigh.cluster.psql import encode, quote_argument
from pgweigh.deadline import Deadline
from pgweigh.errors import RunFailed
from pgweigh.model import Point
from pgweigh.study import QueryCheck, points
from pgweigh.workloads.snapshots import setup_group

_FORMAT = r"(format=csv tuples_only=on null='\\N')"


class _Refused(RunFailed):
    """The query failed."""


def check(bench: Bench, spec: QueryCheck, subject: Subject) -> Verdict:
    places: list[Point | None] = [*points(bench.study)] or [None]
    rows = 0
    diffs, refusals = {}, []
    for point in places:
        observe = functools.partial(_observe, bench, spec.sql, point)
        try:
            before, after = bench.both(subject, observe)
        except _Refused as refusal:  # by the baseline: it may be about another workload's tables
            refusals.append(refusal.message)
            continue
        finally:
            bench.snapshots.keep_only([setup_group(bench.study, point)] if point else [])
        rows += after.count("\n")
        after_what = f" after {point}" if point else ""
        names = (bench.baseline.name + after_what, subject.name + after_what)
        if diff := difference(before, after, *names):
            diffs[str(point)] = diff
    if diffs:
        where = f" after {listed(diffs)}" if places[0] else ""
        detail = f"rows differ from those on {bench.baseline.name}{where}"
        return Verdict(False, detail, "".join(diffs.values()))
    if len(refusals) == len(places):
        return Verdict(None, refusals[0])
    detail = f"{counted(rows, 'row')}, same as {bench.baseline.name}"
    if len(places) > 1:
        detail += f", at {len(places) - len(refusals)} of {len(places)} points"
    return Verdict(True, detail)


def _observe(bench: Bench, sql: str, point: Point | None, subject: Subject) -> str:
    if point is None:
        with bench.server(subject.build, bench.script_settings(subject)) as server:
            return _ask(bench, server, sql, {})
    context = bench.at(point, Deadline())
    side = next(side for side in context.sides if side.name == subject.name)

    def observe() -> str:
        with after_workload(context, side) as server:
            return _ask(bench, server, sql, context.variables)

    return remembered(str, ("query", sql, workload_key(context, side)), observe)


def _ask(bench: Bench, server: Server, sql: str, variables: dict[str, str]) -> str:
    with (
        bench.directory("query") as folder,
        Psql(bench.client, server, variables=variables) as psql,
    ):
        answer = folder / "rows"
        answer.touch()
        text = f"{sql.strip().rstrip(';')}\n\\g {_FORMAT} {quote_argument(str(answer))}"
        reply = psql.send([encode(text)], "the query of the check")
        if reply.errors or reply.ended:
            error = reply.errors[0] if reply.errors else process.tail(reply.messages, 1)
            raise _Refused(f"the query fails on {server.build.name}: {error}", reply.messages)
        return "".join(sorted(read_output(answer).splitlines(keepends=True)))
