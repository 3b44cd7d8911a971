"""A dump's databases, with the locale, encoding, tablespace and settings that they had."""

from __future__ import annotations

import re
from collections.abc import Iterable

from pgweigh.builds import Build
from pgweigh.cluster import Psql, Server, StatementFailed
from pgweigh.cluster.psql import encode, quote_literal, quote_name
from pgweigh.errors import BadInput
from pgweigh.workloads.dumps.reading import Database, Dump

WRITABLE = "SET default_transaction_read_only = off;"
_CHOOSES_LOCALE = re.compile(r"--(?:locale|no-locale|lc-collate|lc-ctype|icu-|builtin-locale)")
_PROVIDERS_SINCE = 15
_PROBE = "pgweigh_probe"
_LOCALE = r"""
SELECT key, value FROM pg_catalog.pg_database d, pg_catalog.json_each_text(pg_catalog.to_json(d))
WHERE datname = {} AND key ~ '^(encoding|datcollate|datctype|dat(icu)?loc.*|daticurules)$'
"""
_RESETS = """
SELECT format('ALTER ROLE %s %s RESET %I', coalesce(quote_ident(rolname), 'ALL'),
              'IN DATABASE ' || quote_ident(datname), name)
FROM pg_catalog.pg_db_role_setting
  LEFT JOIN pg_catalog.pg_roles r ON r.oid = setrole
  LEFT JOIN pg_catalog.pg_database d ON d.oid = setdatabase,
  unnest(setconfig) AS setting, split_part(setting, '=', 1) AS name
WHERE lower(name) IN ({}) \\gexec
"""


def own_session(client: Build, server: Server, database: str | None = None) -> Psql:
    """For pgweigh's own statements, which the settings of a dump's database must not hinder."""
    psql = Psql(client, server, database=database)
    psql.send([encode(f"SET ROLE NONE; SET statement_timeout = 0; {WRITABLE}")], "a connection")
    return psql


def make_database(client: Build, server: Server, dump: Dump, like: Database, name: str) -> None:
    """In a new cluster. Its `postgres` is replaced."""
    options = _options(like, server.build)
    with own_session(client, server, "template1") as psql:
        encoding = quote_literal(psql.ask_value("SHOW server_encoding"))[1:]
        if name == "postgres" and options in ({}, {"ENCODING": encoding}):
            return
        psql.command(f"DROP DATABASE IF EXISTS {quote_name(name)};")
        _create(psql, dump, like, name)
        if options.get("ENCODING", encoding) not in (encoding, "'SQL_ASCII'", "'MULE_INTERNAL'"):
            # Otherwise the server would take the bytes of scripts for text in its own encoding.
            psql.command(f"ALTER DATABASE {quote_name(name)} SET client_encoding = 'UTF8';")


def require_like(client: Build, server: Server, dump: Dump, like: Database, name: str) -> None:
    """For a database that something else has made."""
    with own_session(client, server, "template1") as psql:
        _create(psql, dump, like, _PROBE)
        wanted, found = (psql.ask(_LOCALE.format(quote_literal(each))) for each in (_PROBE, name))
        psql.command(f"DROP DATABASE {_PROBE};")
    if found and found != wanted:
        raise BadInput(
            f'the database "{name}" lacks the locale or the encoding of the dump',
            detail=f"The dump needs {_clause(like, server.build)}.",
            hint="Let pgweigh make the database, or make it with those options.",
            where=str(dump.original),
        )


def move_to_tablespace(client: Build, server: Server, like: Database, name: str) -> None:
    if tablespace := like.options.get("TABLESPACE"):
        with own_session(client, server, "template1") as psql:
            psql.command(f"ALTER DATABASE {quote_name(name)} SET TABLESPACE {tablespace};")


def reset_settings(client: Build, server: Server, names: Iterable[str]) -> None:
    """Take them from all databases and roles, where they would outrank the server's."""
    if listed := ", ".join(map(quote_literal, names)):
        with own_session(client, server, "template1") as psql:
            psql.command(_RESETS.format(listed))


def _options(like: Database, build: Build) -> dict[str, str]:
    """Less what the build's initdb options have chosen, which must take effect."""
    options = {key: value for key, value in like.options.items() if key != "TABLESPACE"}
    if any(map(_CHOOSES_LOCALE.match, build.spec.initdb)):
        options = {key: value for key, value in options.items() if key == "ENCODING"}
    if any(word.startswith(("-E", "--encoding")) for word in build.spec.initdb):
        options.pop("ENCODING", None)
    if build.major < _PROVIDERS_SINCE and options.get("LOCALE_PROVIDER") == "libc":
        del options["LOCALE_PROVIDER"]
    if locale := options.pop("LOCALE", None):  # which a server before 13 does not know
        options = {**options, "LC_COLLATE": locale, "LC_CTYPE": locale}
    return options


def _clause(like: Database, build: Build) -> str:
    return " ".join(f"{key} = {value}" for key, value in _options(like, build).items())


def _create(psql: Psql, dump: Dump, like: Database, name: str) -> None:
    build = psql.server.build
    clause = _clause(like, build)
    try:
        psql.command(f"CREATE DATABASE {quote_name(name)} TEMPLATE = template0 {clause};")
    except StatementFailed as error:
        reason = re.search(r"ERROR: +(.*)", error.detail or "")
        raise BadInput(
            f'build "{build.name}" lacks the locale or the encoding of the dump',
            detail=f"{reason[1] if reason else error.detail}\nThe dump needs {clause}.",
            hint="Install that locale (see locale-gen); ICU needs --build-option=--with-icu. "
            "To measure under another locale, choose it in the builds' initdb options.",
            where=str(dump.original),
        ) from None
