"""Warnings that the server is not in the state that the user meant."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Iterator

from pgweigh import process
from pgweigh.analysis.notes import listed
from pgweigh.cluster import Psql, StatementFailed
from pgweigh.cluster.psql import quote_literal
from pgweigh.model import Note
from pgweigh.workloads.context import PointContext

_NAME = r'(?:"(?:[^"]|"")+"|\w+)'
_READ_FROM = re.compile(
    rf"(?:\b(?:from|join|update|table|using)|Scan(?: .*?)? on)\s+(?:only\s+)?"
    rf"(?:{_NAME}\.)?({_NAME})",
    re.IGNORECASE,
)
_SMALL_TABLE_BYTES = 256 << 10
_UNANALYZED = """
    SELECT c.relname, c.relallvisible = 0 FROM pg_catalog.pg_class c
     WHERE c.relkind IN ('r', 'm') AND c.oid >= 16384 AND c.relname IN ({names})
       AND NOT EXISTS (SELECT FROM pg_catalog.pg_statistic WHERE starelid = c.oid)
       AND pg_catalog.pg_relation_size(c.oid) > {size}
     ORDER BY 1
"""
_SCANNED = """
    SELECT c.oid::pg_catalog.regclass,
           c.relkind <> 'f' AND pg_catalog.pg_relation_size(c.oid) = 0,
           c.relkind = 'f' OR c.relrowsecurity
      FROM pg_catalog.pg_class c
     WHERE c.relkind IN ('r', 'm', 'f')
       AND (c.relname = ANY ({names}) OR c.oid = ANY ({oids})
            OR c.oid IN (SELECT indrelid FROM pg_catalog.pg_index WHERE indexrelid = ANY ({oids})))
"""
_NOT_IN_EFFECT = """
    SELECT DISTINCT s.name, f.setting, s.context = 'postmaster'
      FROM pg_catalog.pg_file_settings f
      JOIN pg_catalog.pg_settings s ON pg_catalog.lower(s.name) = pg_catalog.lower(f.name)
     WHERE f.sourcefile LIKE '%/postgresql.auto.conf'
       AND (f.error IS NOT NULL OR s.context NOT IN ('postmaster', 'backend', 'superuser-backend')
            AND s.source IN ('default', 'configuration file')
            AND s.sourcefile IS DISTINCT FROM f.sourcefile)
"""
_RELOAD_SECONDS = 0.2


def tables_read(text: str) -> set[str]:
    """The names of what a plan scans, or a statement seems to read."""
    names = _READ_FROM.findall(text)
    return {n[1:-1].replace('""', '"') if n[0] == '"' else n.lower() for n in names}


def unanalyzed(psql: Psql, tables: Collection[str]) -> list[str]:
    if not tables:
        return []
    query = _UNANALYZED.format(names=", ".join(map(quote_literal, tables)), size=_SMALL_TABLE_BYTES)
    with contextlib.suppress(StatementFailed):
        if rows := psql.ask(query):
            what = "vacuumed or analyzed" if any(row[1] == "t" for row in rows) else "analyzed"
            names = listed((f'"{row[0]}"' for row in rows), most=4)
            subject = f"Table {names} was" if len(rows) == 1 else f"Tables {names} were"
            return [
                f"{subject} never {what}, which can change plans and times severalfold. "
                "Unless that is the point, add VACUUM ANALYZE after loading."
            ]
    return []


def all_empty(psql: Psql, names: Collection[str], oids: Collection[str] = ()) -> bool:
    """Whether these name some tables, or indexes of tables, and none of the tables has a row."""
    if not (names or oids):
        return False
    query = _SCANNED.format(
        names=f"ARRAY[{', '.join(map(quote_literal, names))}]::pg_catalog.name[]",
        oids=f"ARRAY[{', '.join(oids)}]::pg_catalog.oid[]",
    )
    with contextlib.suppress(StatementFailed):
        tables = psql.ask(query)
        return bool(tables) and all(
            no_pages == "t" or (hidden == "f" and not psql.ask(f"SELECT 1 FROM ONLY {t} LIMIT 1"))
            for t, no_pages, hidden in tables
        )
    return False


def settings_not_in_effect(monitor: Psql) -> Iterator[str]:
    """Those that ALTER SYSTEM has written."""
    if monitor.ask(_NOT_IN_EFFECT):
        monitor.server.deadline.sleep(_RELOAD_SECONDS, "a reload")
    for name, value, needs_restart in monitor.ask(_NOT_IN_EFFECT):
        need = "a restart" if needs_restart == "t" else "pg_reload_conf()"
        yield (
            f"ALTER SYSTEM has not put {name} into effect, since that takes {need}. "
            f"Give it with -c {name}={value}."
        )


def cold_in_memory(context: PointContext) -> Iterator[Note]:
    if context.spec.cold:
        kind = process.run(["stat", "--file-system", "--format=%T", context.workspace.path]).text
        if kind.strip() in ("tmpfs", "ramfs"):
            yield Note(
                f"The clusters are on a {kind.strip()}, which keeps them in memory, so `cold` "
                "empties only shared_buffers.",
                hint="For cold reads, set PGWEIGH_SCRATCH to a directory on a disk.",
                level="warning",
            )
