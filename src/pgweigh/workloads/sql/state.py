"""Carry a session's settings and psql variables over a restart of the server."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pgweigh.cluster import Player, Psql
from pgweigh.cluster.psql import quote_argument, quote_literal, quote_name
from pgweigh.script import Statement

_REPLAYED_COMMANDS = {"LOAD", "pset", "a", "t", "x", "f", "cd", "setenv", "o", "out", "encoding"}
_VARIABLE = re.compile(r"^(\w+) = '", re.MULTILINE)
_PSQL_OWN = re.compile(
    r"DBNAME|HOST|PORT|USER|SERVICE|ENCODING|ERROR|SQLSTATE|ROW_COUNT|LAST.*|(SERVER_)?VERSION.*"
    r"|pgweigh_.*"
)
_OPEN_THINGS = """
    SELECT 'a temporary object' FROM pg_catalog.pg_depend
     WHERE refclassid = 'pg_catalog.pg_namespace'::pg_catalog.regclass
       AND refobjid = pg_catalog.pg_my_temp_schema()
    UNION SELECT 'a prepared statement' FROM pg_catalog.pg_prepared_statements
    UNION SELECT 'a cursor' FROM pg_catalog.pg_cursors WHERE name <> ''
    UNION SELECT 'an advisory lock' FROM pg_catalog.pg_locks WHERE locktype = 'advisory'
    UNION SELECT 'a LISTEN' FROM pg_catalog.pg_listening_channels()
"""


def in_transaction(player: Player, monitor: Psql) -> bool:
    query = f"SELECT state FROM pg_stat_activity WHERE pid = {player.backend_pid}"
    return monitor.ask_value(query) != "idle"


def lost_by_restart(player: Player, monitor: Psql) -> str | None:
    """Name something open in the session that cannot be carried over."""
    if player.psql.ended:
        return "a session that has ended"
    if in_transaction(player, monitor):
        return "a transaction"
    return player.psql.ask_value(_OPEN_THINGS) or None


def awaiting_new_session(player: Player) -> Iterator[str]:
    """Warnings of what ALTER DATABASE or ALTER ROLE has set since this session began."""
    script = player.script
    waiting: dict[str, str | None] = {}
    for index in sorted(player.executed):
        statement = script.statements[index]
        if statement.command == "connect":
            waiting.clear()
        for name, value, scope in statement.changes:
            if scope != "stored":
                waiting.pop(name, None)
            elif index >= (script.snapshot_at or 0) and "SYSTEM" not in _first_words(statement):
                waiting[name] = value
    for name, value in waiting.items():
        yield (
            f"The script stores {name} for later sessions, so it is not in effect in this one. "
            f"Use SET, or give it with -c {name}={value}."
        )


def _first_words(statement: Statement) -> list[str]:
    return statement.body.upper().split(None, 2)[:2]


def capture(player: Player) -> str:
    """psql input that brings a new session to where this one is."""
    psql = player.psql
    statements = [player.script.statements[index] for index in sorted(player.executed)]
    psql.command("\\echo :DBNAME\n\\echo :USER")
    database, user = psql.printed().splitlines()[:2]
    lines = [f"\\connect {quote_name(database)} {quote_name(user)}"]
    lines += [s.text for s in statements if s.command in _REPLAYED_COMMANDS]
    # pg_settings leaves out the roles, and custom settings that no library has defined.
    custom = {name for s in statements for name in s.settings_changed if "." in name}
    changed = psql.ask("SELECT name FROM pg_catalog.pg_settings WHERE source = 'session'")
    names = [row[0] for row in changed if not row[0].startswith("transaction_")]
    for name in map(quote_literal, [*names, *sorted(custom), "session_authorization", "role"]):
        for (value,) in psql.ask(
            f"SELECT v FROM pg_catalog.current_setting({name}, true) v WHERE v IS NOT NULL"
        ):
            call = f"pg_catalog.set_config({name}, {quote_literal(value)}, false)"
            lines.append(f"SELECT {call} AS pgweigh_ignored \\gset")
    return "\n".join([*lines, *_variables(psql)])


def _variables(psql: Psql) -> list[str]:
    psql.command("\\set")
    lines = []
    for name in _VARIABLE.findall(psql.printed()):
        if not _PSQL_OWN.fullmatch(name):
            # The bar keeps a value that starts with -n from being read as an option.
            psql.command(f"\\if :{{?{name}}}\n\\echo -n |:{name}\n\\endif")
            if value := psql.printed():
                lines.append(f"\\set {name} {quote_argument(value[1:])}")
    return lines
