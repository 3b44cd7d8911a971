"""The keys that describe a run of pgbench, as a workload or as another kind's load."""

from __future__ import annotations

from pathlib import Path

from pgweigh.errors import BadInput
from pgweigh.study import entries
from pgweigh.study.entries import Entry, Reader
from pgweigh.study.model import PgbenchOptions

BUILTINS = ("tpcb-like", "simple-update", "select-only")
PGBENCH_READERS: dict[str, Reader] = {
    "script": entries.path,
    "builtin": entries.text,
    "scale": entries.count,
    "clients": entries.count,
    "threads": entries.count,
    "protocol": entries.text,
    "duration": entries.seconds,
    "transactions": entries.count,
    "args": entries.arguments,
}


def check_pgbench_keys(entry: Entry) -> None:
    entry.refuse_both("script", "builtin")
    entry.refuse_both("duration", "transactions")


def read_load(entry: Entry) -> Path | PgbenchOptions:
    entry.expect("a SQL file or a table of pgbench keys", str, dict)
    if isinstance(entry.value, str):
        return entries.path(entry)
    options = entry.model(PgbenchOptions, PGBENCH_READERS)
    if options.transactions is None:
        raise BadInput(
            '"load" needs the key "transactions"',
            detail="With a duration, a faster build would write more WAL and have more to replay.",
        )
    check_pgbench_keys(entry)
    return options
