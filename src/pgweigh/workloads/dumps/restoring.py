"""Playing a dump through psql, and the VACUUM ANALYZE after it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from pgweigh import process
from pgweigh.builds import Build
from pgweigh.cluster import Psql, Reply
from pgweigh.cluster.psql import encode, quote_name
from pgweigh.errors import BadInput, RunFailed
from pgweigh.textfile import open_text
from pgweigh.workloads.dumps.databases import WRITABLE
from pgweigh.workloads.dumps.reading import Dump, pieces
from pgweigh.workloads.dumps.unpacking import cut_short
from pgweigh.workloads.tablespaces import create_tablespace

_MADE_BEFOREHAND = re.compile(
    r"^(?:CREATE TABLESPACE|CREATE DATABASE .* WITH TEMPLATE = template0"
    r"|DROP TABLESPACE|DROP DATABASE)\b.*; *$",
    re.MULTILINE,
)
_FIRST_SET = re.compile(r"^SET statement_timeout = 0;$", re.MULTILINE)
_END = "pgweigh-end-of-dump"
# Each is an error and a statement.
_HARMLESS = (
    (r'(?:role|schema|database) ".*" already exists|current user cannot be dropped', ""),
    (r"unrecognized configuration parameter", r"^SET "),
    (r"invalid command \\(?:un)?restrict", ""),
    (r"does not exist", r"\bDROP "),  # from --clean
    (r'publication "supabase_realtime\w*" does not exist', ""),
)
_LEFT_OUT = (
    (r"could not (?:connect|establish connection)|not been populated", r"^REFRESH MATERIALIZED "),
    # Supabase writes these services of its platform into every schema file.
    (
        r"extension",
        r'EXTENSION (?:IF NOT EXISTS )?"?(?:pg_(?:graphql|net)|pgsodium|pgjwt|supabase_)',
    ),
)
# ANALYZE would fetch a sample from each foreign child of a table.
_VACUUM = """
WITH hidden AS (
  DELETE FROM pg_catalog.pg_inherits
  WHERE inhrelid IN (SELECT ftrelid FROM pg_catalog.pg_foreign_table) RETURNING *
) SELECT coalesce(pg_catalog.json_agg(hidden), '[]') AS hidden FROM hidden \\gset
VACUUM ANALYZE;
WITH shown AS (
  INSERT INTO pg_catalog.pg_inherits
  SELECT * FROM pg_catalog.json_populate_recordset(NULL::pg_catalog.pg_inherits, :'hidden')
  RETURNING inhparent
) UPDATE pg_catalog.pg_class SET relhassubclass = true WHERE oid IN (TABLE shown);
"""


def refuse_newer(dump: Dump, build: Build) -> None:
    if dump.major > build.major:
        raise BadInput(
            f'the dump is from PostgreSQL {dump.major}, which is newer than build "{build.name}"',
            hint="Dump the database from a server that is no newer than any build.",
            where=str(dump.original),
        )


def make_tablespaces(dump: Dump, psql: Psql) -> None:
    known = {row[0] for row in psql.ask("SELECT spcname FROM pg_catalog.pg_tablespace")}
    for name in sorted(dump.tablespaces - known):
        create_tablespace(psql, name)


def make_roles(dump: Dump, psql: Psql) -> None:
    known = {row[0] for row in psql.ask("SELECT rolname FROM pg_catalog.pg_roles")}
    for role in sorted(dump.roles - known):
        if not role.startswith("pg_"):
            psql.command(f"CREATE ROLE {quote_name(role)} LOGIN;")


def restore(dump: Dump, psql: Psql, say: Callable[[str], None]) -> None:
    """Its roles, tablespaces and databases must be there."""
    for schema in sorted(set(dump.extensions.values()) - dump.schemas - {"pg_catalog", "public"}):
        psql.command(f"CREATE SCHEMA IF NOT EXISTS {quote_name(schema)};")
    try:
        reply = psql.send(map(encode, _text(dump)), f"the dump {dump.original.name}")
    except BadInput:  # psql waits for more
        raise cut_short(dump.original) from None
    if not reply.ended and not psql.printed().endswith(f"{_END}\n"):
        raise cut_short(dump.original)
    _judge_errors(dump, reply, psql.server.build, say)
    if reply.ended:
        raise RunFailed("psql ended during the dump", process.tail(reply.messages, 4))


def vacuum(psql: Psql) -> None:
    psql.command(_VACUUM)


def _text(dump: Dump) -> Iterator[str]:
    """With the file's own line numbers."""
    for text, is_sql in pieces(dump.sql):
        if is_sql:
            text = _FIRST_SET.sub(rf"\g<0> {WRITABLE}", _MADE_BEFOREHAND.sub("", text))
        yield text
    # This would become part of an unfinished statement, and so not be printed.
    yield f"\nVALUES ('{_END}');"


def _judge_errors(dump: Dump, reply: Reply, build: Build, say: Callable[[str], None]) -> None:
    failed = set(reply.error_lines)
    with open_text(dump.sql, "dump") as file:
        numbered = zip(range(max(failed, default=-1) + 1), file, strict=False)
        lines = {number: line for number, line in numbered if number in failed}
    for number, error in zip(reply.error_lines, reply.errors, strict=True):
        line = lines.get(number, "")
        if any(re.search(e, error) and re.search(s, line) for e, s in _LEFT_OUT):
            say(f"This was left out of {dump.original.name}: {line.strip()[:200]}")
        elif not any(re.search(e, error) and re.search(s, line) for e, s in _HARMLESS):
            raise RunFailed(
                f'the dump could not be restored on build "{build.name}"',
                detail=error,
                hint="Create what is missing in an earlier --setup, add its extension to the "
                "build, or leave that object out of the dump.",
                where=f"{dump.original}" + f":{number + 1}" * (dump.sql == dump.original),
            )
