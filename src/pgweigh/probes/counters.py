"""`rows_read`, `index_scans` and `buffers`, from the statistics of tables and indexes.

The reading session's unreported counts are added to the reported ones. That sum does not
change when the session reports, holds inside a transaction, and includes parallel workers.
"""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from pgweigh.cluster import Psql, Server
from pgweigh.model import Note
from pgweigh.probes.base import Probe, Reading, Subject, Unreadable
from pgweigh.probes.new_backends import is_client_backend, new_backends_awaited
from pgweigh.probes.uncounted_queries import is_counting, uncounted, wait_for_collector

METRICS = ("rows_read", "index_scans", "buffers")
_AUTOVACUUM = "Autovacuum ran during the step, and its reads are counted."

_FUNCTIONS = """
    SELECT proname FROM pg_catalog.pg_proc WHERE proname ~ '^pg_stat_get_'
"""
_RELATIONS = """
    SELECT oid, {tuples_returned}, CASE WHEN relkind = 'i' THEN {numscans} ELSE 0 END,
           {blocks_fetched},
           pg_catalog.pg_stat_get_autovacuum_count(oid)
           + pg_catalog.pg_stat_get_autoanalyze_count(oid)
      FROM pg_catalog.pg_class
"""
_SCANS = """
    SELECT * FROM (SELECT oid, {numscans} AS scans, {tuples_returned} AS tuples
                     FROM pg_catalog.pg_class WHERE oid >= 16384) each_one WHERE scans > 0
"""
_SURROUNDINGS = """
    SELECT pg_catalog.current_database(),
           pg_catalog.pg_stat_get_tuples_inserted('pg_catalog.pg_class'::pg_catalog.regclass)
           + pg_catalog.pg_stat_get_xact_tuples_inserted(
               'pg_catalog.pg_class'::pg_catalog.regclass),
           (SELECT pg_catalog.sum(pg_catalog.pg_stat_get_db_blocks_fetched(oid))
              FROM pg_catalog.pg_database WHERE datname <> pg_catalog.current_database()),
           pg_catalog.pg_stat_get_db_stat_reset_time(oid)
      FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()
"""


def _relations_query(psql: Psql, template: str = _RELATIONS) -> str:
    """Indexes got functions of their own within one version, so the catalog must tell."""
    known = {name for (name,) in psql.ask(_FUNCTIONS)}

    def call(scope: str, counter: str) -> str:
        of_table, of_index = (f"pg_stat_get_{scope}{kind}{counter}" for kind in ("", "idx_"))
        if of_index not in known:
            return f"pg_catalog.{of_table}(oid)"
        return (
            f"CASE WHEN relkind IN ('i', 'I') THEN pg_catalog.{of_index}(oid)"
            f" ELSE pg_catalog.{of_table}(oid) END"
        )

    counters = ("tuples_returned", "numscans", "blocks_fetched")
    return template.format_map({c: f"{call('', c)} + {call('xact_', c)}" for c in counters})


@dataclass(frozen=True)
class _Counts:
    relations: dict[str, tuple[int, ...]]
    """The METRICS, and then the visits of autovacuum."""
    database: str
    relations_created: int
    buffers_elsewhere: str
    reset_at: str
    lost_reports: int


class CounterProbe(Probe):
    def __init__(self, metrics: Collection[str]) -> None:
        super().__init__()
        self._metrics = metrics

    @contextlib.contextmanager
    def watch(self, subject: Subject, step: str) -> Iterator[list[Reading]]:
        readings: list[Reading] = []
        before = None
        try:
            psql = subject.psql or subject.monitor()
            if not is_counting(psql):
                raise Unreadable("track_counts is off")
            before = _read(psql)
        except Unreadable as error:
            self.explain_gap(subject, step, self._metrics, str(error))
        with new_backends_awaited(subject) as staying:
            yield readings
        if before is None:
            return
        try:
            if any(map(is_client_backend, staying)):
                raise Unreadable("a client is still connected, and may not have reported all")
            *counts, vacuums = _difference(before, _read(subject.psql or subject.monitor()))
        except Unreadable as error:
            self.explain_gap(subject, step, self._metrics, str(error))
            return
        for metric, count in zip(METRICS, counts, strict=True):
            if metric in self._metrics:
                readings.append(Reading(metric, count))
                if vacuums:
                    self._notes.append(Note(_AUTOVACUUM, step, metric, subject.server.build.name))


def counts_by_relation(psql: Psql) -> dict[str, dict[str, int]]:
    """Running totals, by OID and metric."""
    relations = _read(psql).relations
    return {oid: dict(zip(METRICS, counts, strict=False)) for oid, counts in relations.items()}


def scans_by_relation(psql: Psql) -> dict[str, tuple[int, int]]:
    """Running totals of the scans of the user's tables and indexes, and of their rows, by OID."""
    with uncounted(psql):
        wait_for_collector(psql)
        rows = psql.ask(_relations_query(psql, _SCANS))
    return {oid: (int(scans), int(tuples)) for oid, scans, tuples in rows}


def _read(psql: Psql) -> _Counts:
    with uncounted(psql):
        wait_for_collector(psql)
        rows = psql.ask(_relations_query(psql))
        relations = {oid: tuple(map(int, counts)) for oid, *counts in rows}
        ((database, created, elsewhere, reset_at),) = psql.ask(_SURROUNDINGS)
    return _Counts(
        relations, database, int(created), elsewhere, reset_at, _lost_reports(psql.server)
    )


def _difference(before: _Counts, after: _Counts) -> list[int]:
    if (before.database, before.buffers_elsewhere) != (after.database, after.buffers_elsewhere):
        raise Unreadable("there was work in more than one database")
    if before.lost_reports != after.lost_reports:
        raise Unreadable("the statistics collector lost reports")
    fresh = (0,) * (len(METRICS) + 1)
    changes = [
        [new - old for new, old in zip(now, before.relations.get(oid, fresh), strict=True)]
        for oid, now in after.relations.items()
    ]
    was_reset = before.reset_at != after.reset_at
    if was_reset or any(change < 0 for relation in changes for change in relation):
        raise Unreadable("the statistics were reset")
    expected = len(before.relations) + after.relations_created - before.relations_created
    if len(after.relations) != expected:
        raise Unreadable("it drops or rewrites a relation, whose counts PostgreSQL then discards")
    return [sum(column) for column in zip(*changes, strict=True)]


def _lost_reports(server: Server) -> int:
    """Before 15, reports are UDP datagrams, which the kernel drops when the collector lags."""
    sockets = set()
    with contextlib.suppress(OSError):
        for descriptor in Path(f"/proc/{server.pid}/fd").iterdir():
            sockets.add(str(descriptor.readlink()))
    drops = 0
    for table in ("udp", "udp6"):
        with contextlib.suppress(OSError):
            for fields in map(str.split, Path("/proc/net", table).read_text().splitlines()[1:]):
                if f"socket:[{fields[9]}]" in sockets:
                    drops += int(fields[-1])
    return drops
