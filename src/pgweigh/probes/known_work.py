"""Do a known piece of work, to learn which counters a build really feeds."""

from __future__ import annotations

from collections.abc import Collection

from pgweigh.cluster import Psql, StatementFailed
from pgweigh.probes import counters, wal
from pgweigh.probes.base import Unreadable
from pgweigh.probes.uncounted_queries import report_statistics

METRICS = (*counters.METRICS, *wal.METRICS)
_ROWS = 500
_CREATE = """
    CREATE TABLE pgweigh_known (a int) WITH (autovacuum_enabled = off);
    CREATE INDEX pgweigh_known_a ON pgweigh_known (a);
"""
_FILL = f"INSERT INTO pgweigh_known SELECT generate_series(1, {_ROWS});"
_SCAN = """
    BEGIN;
    SELECT count(*) FROM pgweigh_known WHERE a + 0 > 0;
    SET LOCAL enable_seqscan = off;
    SET LOCAL enable_bitmapscan = off;
    SELECT count(*) FROM pgweigh_known WHERE a > 0;
"""
_LEAST = {
    ("pgweigh_known", "a table"): {"rows_read": _ROWS, "buffers": 1},
    ("pgweigh_known_a", "an index"): {"rows_read": _ROWS, "buffers": 1, "index_scans": 1},
}


def uncounted_metrics(psql: Psql, metrics: Collection[str]) -> dict[str, str]:
    """Each of `metrics` that cannot be trusted, with the reason. It leaves a table behind."""
    reasons: dict[str, str] = {}
    for group, trial in ((wal.METRICS, _try_wal), (counters.METRICS, _try_scans)):
        if set(group) & set(metrics):
            try:
                psql.command(f"DROP TABLE IF EXISTS pgweigh_known;{_CREATE}")
                reasons |= trial(psql)
            except (StatementFailed, Unreadable) as error:
                cause = (getattr(error, "detail", None) or str(error)).splitlines()[0]
                reasons |= dict.fromkeys(group, f"a trial of this build's counters failed: {cause}")
    return {metric: why for metric, why in reasons.items() if metric in metrics}


def _try_wal(psql: Psql) -> dict[str, str]:
    start = int(psql.ask_value(wal.POSITION))
    psql.command(_FILL)
    end = int(psql.ask_value(wal.POSITION))
    records = wal.records_between(psql, start, end) or {}
    counts = {"wal_bytes": end - start, "wal_records": sum(n for n, _ in records.values())}
    why = "this build did not count the WAL of a trial INSERT"
    return {metric: why for metric, count in counts.items() if count <= 0}


def _try_scans(psql: Psql) -> dict[str, str]:
    psql.command(_FILL)
    before = counters.counts_by_relation(psql)
    psql.command(_SCAN)
    unreported = counters.counts_by_relation(psql)
    psql.command("COMMIT;")
    report_statistics(psql)
    reported = counters.counts_by_relation(psql)
    reasons = {}
    for (name, kind), expected in _LEAST.items():
        oid = psql.ask_value(f"SELECT '{name}'::regclass::oid")
        for metric, least in expected.items():
            if min(unreported[oid][metric], reported[oid][metric]) - before[oid][metric] < least:
                reasons[metric] = f"this build's statistics did not count a trial scan of {kind}"
    return reasons
