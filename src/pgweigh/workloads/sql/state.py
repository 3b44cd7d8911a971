"""A session's state: whether a step changed it, and how to carry it over a restart."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator

from pgweigh.cluster import Player, Psql, StatementFailed
from pgweigh.cluster.psql import quote_argument, quote_literal, quote_name
from pgweigh.script import Script, Statement
from pgweigh.script.tokens import code_words, unquote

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
_MARKS = """
    SELECT name || '=' || setting FROM pg_catalog.pg_settings
     WHERE name NOT IN ('plan_cache_mode', 'statement_timeout') AND setting <> reset_val
    UNION ALL SELECT pg_catalog.current_setting(name, true)
      FROM pg_catalog.unnest(ARRAY[{custom}]::pg_catalog.text[]) name
    UNION ALL SELECT name FROM pg_catalog.pg_prepared_statements
    UNION ALL SELECT name FROM pg_catalog.pg_cursors WHERE name <> ''
    UNION ALL SELECT classid || '.' || objid FROM pg_catalog.pg_locks
     WHERE locktype = 'advisory' AND pid = pg_catalog.pg_backend_pid()
    UNION ALL SELECT pg_catalog.pg_sequence_last_value(oid) || '' FROM pg_catalog.pg_class
     WHERE relkind = 'S' AND relnamespace = pg_catalog.pg_my_temp_schema()
       AND pg_catalog.pg_has_role(relowner, 'USAGE')
"""
_UNLOGGED_WRITES = """
    SELECT CASE WHEN pg_catalog.current_setting('track_counts') = 'on'
           THEN pg_catalog.sum(pg_catalog.pg_stat_get_xact_tuples_inserted(oid)
                               + pg_catalog.pg_stat_get_xact_tuples_updated(oid)
                               + pg_catalog.pg_stat_get_xact_tuples_deleted(oid)) || ''
           ELSE pg_catalog.clock_timestamp() || '' END
      FROM pg_catalog.pg_class WHERE relkind = 'r' AND relpersistence <> 'p'
"""


def custom_settings(scripts: Iterable[Script]) -> set[str]:
    """Those that the code may set. The server has no list of them."""
    names = set()
    for statement in (statement for script in scripts for statement in script.statements):
        if "set" in statement.body.lower():
            words = [word for word in code_words(statement.body) if word != "session"]
            for word, *after in zip(words, words[1:], words[2:], words[3:], strict=False):
                if word == "set_config":
                    names.add(unquote(after[1]))
                elif word == "set" and after[1] == ".":
                    names.add("".join(after))
    return {name for name in names if "." in name}


def marks(psql: Psql, custom: Iterable[str], *, has_xid: bool) -> list[list[str]]:
    """These move when a statement changes something that leaves no WAL."""
    queries = [_MARKS.format(custom=", ".join(map(quote_literal, sorted(custom))))]
    # Once a transaction has its ID, a write to a table without WAL leaves no other mark.
    queries += ["SELECT pg_catalog.lastval()", *[_UNLOGGED_WRITES] * has_xid]
    found = []
    for query in queries:
        with contextlib.suppress(StatementFailed):
            found += psql.ask(query)
    return found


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
