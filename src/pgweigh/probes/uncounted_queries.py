"""Queries that leave no trace in the statistics or in the transaction of the session they use."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from pgweigh.cluster import Psql, StatementFailed
from pgweigh.probes.base import Unreadable

_NO_COLLECTOR_SINCE = 15
_COLLECTOR_DELAY_SECONDS = 0.5
"""Before 15, backends report this seldom, and readers accept figures this old."""
_OUTSIDE_TRANSACTION = "25P01"
_STOP_COUNTING = (
    # A parallel worker counts its start-up before it learns of track_counts.
    "SET LOCAL max_parallel_workers_per_gather = 0;\n"
    "SET LOCAL statement_timeout = 0;\n"
    "SET LOCAL track_counts = off;"
)
_AS_SUPERUSER = "SET LOCAL SESSION AUTHORIZATION DEFAULT;\nSET LOCAL ROLE NONE;"


@contextlib.contextmanager
def uncounted(psql: Psql) -> Iterator[None]:
    """Surround queries with a block that is rolled back, and in which nothing is counted.

    The backend reports no statistics while it lasts.
    """
    nested = _begin(psql)
    undo = _undo(nested)
    try:
        if _attempt(psql, _STOP_COUNTING):
            again = f"{undo}\n{'SAVEPOINT pgweigh' if nested else 'BEGIN'};"
            if _attempt(psql, f"{again}\n{_AS_SUPERUSER}\n{_STOP_COUNTING}"):
                raise Unreadable("only a superuser's session can be read without counting that")
        _forget_statistics(psql)
        try:
            yield
        finally:
            if nested and _is_usable(psql):
                _forget_statistics(psql)
    except StatementFailed as error:
        raise Unreadable(f"the query failed ({_server_message(error)})") from None
    finally:
        if _is_usable(psql):
            _attempt(psql, undo)


@contextlib.contextmanager
def rolled_back(psql: Psql) -> Iterator[None]:
    """The block alone, with the session's own settings."""
    nested = _begin(psql)
    try:
        yield
    finally:
        if _is_usable(psql):
            _attempt(psql, _undo(nested))


def is_counting(psql: Psql) -> bool:
    _attempt(psql, "\\set pgweigh_track_counts on\nSHOW track_counts \\gset pgweigh_")
    return psql.command("\\warn :pgweigh_track_counts").messages.strip() == "on"


def report_statistics(psql: Psql) -> None:
    """Have the backend report its counts now, unless it is in a transaction."""
    if psql.server.build.major >= _NO_COLLECTOR_SINCE:
        with uncounted(psql):
            psql.ask("SELECT pg_catalog.pg_stat_force_next_flush()")
    else:
        psql.server.deadline.sleep(_COLLECTOR_DELAY_SECONDS, "the wait for statistics")
        _attempt(psql, ";")


def wait_for_collector(psql: Psql) -> None:
    """Inside `uncounted`: until the session sees all that was reported before now."""
    if psql.server.build.major >= _NO_COLLECTOR_SINCE:
        return
    now = psql.ask_value("SELECT EXTRACT(epoch FROM pg_catalog.clock_timestamp())")
    is_fresh = (
        f"SELECT EXTRACT(epoch FROM pg_catalog.pg_stat_get_snapshot_timestamp()) >= {now}"
        " FROM pg_catalog.pg_stat_get_db_xact_commit(0)"
    )
    while psql.ask_value(is_fresh) != "t":
        psql.server.deadline.sleep(0.03, "the wait for statistics")
        _forget_statistics(psql)


def _forget_statistics(psql: Psql) -> None:
    """A transaction otherwise keeps seeing the statistics that it first read."""
    psql.ask("SELECT pg_catalog.pg_stat_clear_snapshot()")


def _is_usable(psql: Psql) -> bool:
    return not psql.ended and psql.server.deadline.remaining() > 0


def _begin(psql: Psql) -> bool:
    # Any query that asked about the transaction would read catalogs, and be counted.
    state = _attempt(psql, "SAVEPOINT pgweigh;")
    if state == _OUTSIDE_TRANSACTION:
        _attempt(psql, "BEGIN;")
    elif state:
        raise Unreadable("the script's transaction has failed")
    return not state


def _undo(nested: bool) -> str:
    return "ROLLBACK TO pgweigh;\nRELEASE pgweigh;" if nested else "ROLLBACK;"


def _attempt(psql: Psql, statements: str) -> str | None:
    """Returns the SQLSTATE if the last statement fails."""
    if psql.ended:
        raise Unreadable("the session has ended")
    # psql must add neither a BEGIN nor savepoints of its own.
    text = (
        "\\set pgweigh_AUTOCOMMIT :AUTOCOMMIT\n\\set AUTOCOMMIT on\n\\set ON_ERROR_ROLLBACK off\n"
        f"{statements}\n\\set AUTOCOMMIT :pgweigh_AUTOCOMMIT\n\\warn :SQLSTATE"
    )
    with psql.aside():
        reply = psql.send([text.encode()], "the reading of a counter")
    return reply.messages.split()[-1] if reply.errors else None


def _server_message(error: StatementFailed) -> str:
    found = re.search(r"(?:ERROR|FATAL): +(.*)", error.detail or "")
    return found[1] if found else error.message
