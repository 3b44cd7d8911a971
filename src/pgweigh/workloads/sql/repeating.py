"""Whether a query's second execution does the work of its first."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence

from pgweigh.cluster import Psql, StatementFailed
from pgweigh.cluster.psql import quote_literal
from pgweigh.probes.behaviour import Behaviour
from pgweigh.probes.wal import records_between
from pgweigh.script import Statement

_CALLED = re.compile(r'(\w+)"?\s*\(')
_OF_A_FIRST_READ = re.compile(r"XLOG/|Standby/|Heap2/(?:PRUNE|CLEAN|VISIBLE|FREEZE)")
_COLLAPSE = 10
"""Filling caches seldom makes a first execution this many times as slow."""
_LEAST_SECONDS = 0.01


def may_leave_effects(psql: Psql, statements: Sequence[Statement]) -> bool:
    """Otherwise only caches can make one execution differ from the next."""
    if any(statement.command in ("DO", "CALL", "EXECUTE") for statement in statements):
        return True
    names = {name.lower() for each in statements for name in _CALLED.findall(each.body)}
    with contextlib.suppress(StatementFailed):
        return bool(names) and bool(
            psql.ask(
                "SELECT 1 FROM pg_catalog.pg_proc WHERE provolatile = 'v'"
                f" AND proname IN ({', '.join(map(quote_literal, names))})"
            )
        )
    return True


def wrote_more_than_hints(monitor: Psql, start: int, end: int) -> bool:
    records = records_between(monitor, start, end) or {}
    return any(count and not _OF_A_FIRST_READ.match(name) for name, (count, _) in records.items())


def collapsed(first: Behaviour, second: Behaviour) -> bool:
    worked = min(first.cpu, first.seconds)
    return worked > _LEAST_SECONDS + _COLLAPSE * min(second.cpu, second.seconds)
