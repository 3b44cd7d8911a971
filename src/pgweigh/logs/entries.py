"""The messages of a log, in each of the server's three formats."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

SEVERITY = re.compile(
    r"(LOG|DETAIL|CONTEXT|HINT|LOCATION|STATEMENT|QUERY|ERROR|FATAL|PANIC|WARNING|NOTICE|INFO|DEBUG)"
    r":[ \xa0]{1,2}(?:[0-9A-Z]{5}: )?"
)
"""It ends log_line_prefix. With log_error_verbosity = verbose, the SQLSTATE follows."""
_PROCESS = re.compile(r"\[(\d+)[]:-]|\b(?:pid|proc\w*)[=: ](\d+)|\b([0-9a-f]{8}\.[0-9a-f]+)\b")
_VARYING = re.compile(r"\d{4}-\d\d-\d\d[ T][\d:.]+|\d{10}\.\d{3}|\[\d+-\d+\]")
_LONGEST_FIELD = 1 << 30


class Entry(NamedTuple):
    """A message of the severity LOG."""

    session: str
    message: str
    detail: str = ""
    context: str = ""


def from_stderr(lines: Iterable[str]) -> Iterator[Entry]:
    """The server writes an entry's lines together, and puts a tab before each further line."""
    prefix = ""
    fields: dict[str, list[str]] = {}
    current: list[str] = []
    for line in lines:
        if line[0] == "\t":
            current.append(line[1:])
        elif not (found := SEVERITY.search(line)):
            # An editor may have made spaces of the tab. Other lines are from other programs.
            if line[0].isspace():
                current.append(line)
        else:
            severity, current = found[1], [line[found.end() :]]
            if severity in ("DETAIL", "CONTEXT"):
                if fields:
                    fields.setdefault(severity, current)
            elif severity not in ("HINT", "LOCATION", "STATEMENT", "QUERY"):
                if fields:
                    yield _entry(prefix, fields)
                prefix, fields = line[: found.start()], {"": current} if severity == "LOG" else {}
    if fields:
        yield _entry(prefix, fields)


def _entry(prefix: str, fields: dict[str, list[str]]) -> Entry:
    found = _PROCESS.search(prefix)
    return Entry(
        found[found.lastindex or 0] if found else _VARYING.sub("", prefix),
        "".join(fields[""]).rstrip(),
        "".join(fields.get("DETAIL", ())).rstrip(),
        "".join(fields.get("CONTEXT", ())),
    )


def from_csvlog(lines: Iterable[str]) -> Iterator[Entry]:
    """Later releases have only added columns at the end."""
    csv.field_size_limit(_LONGEST_FIELD)
    for row in csv.reader(lines):
        if len(row) > 18 and row[11] == "LOG":
            yield Entry(row[3], row[13], row[14], row[18])


def from_jsonlog(lines: Iterable[str]) -> Iterator[Entry]:
    for line in lines:
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            continue  # a log that is still being written may end in half a line
        if isinstance(entry, dict) and entry.get("error_severity") == "LOG":
            yield Entry(*(str(entry.get(k, "")) for k in ("pid", "message", "detail", "context")))
