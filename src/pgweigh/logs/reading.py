"""From the messages of logs to the shapes of their statements."""

from __future__ import annotations

import csv
import functools
import html
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from pgweigh.errors import BadInput
from pgweigh.logs import entries
from pgweigh.logs.files import format_of, open_log
from pgweigh.logs.shapes import prepared_body, split
from pgweigh.logs.statistics import read_statistics
from pgweigh.logs.tally import Example, Shape, Source, Tally
from pgweigh.script.tokens import solid_tokens

_READERS = {
    "stderr": entries.from_stderr,
    "csvlog": entries.from_csvlog,
    "jsonlog": entries.from_jsonlog,
}
_MESSAGE = re.compile(
    r"(?:duration:\s(\d+(?:\.\d+)?)\sms\s*)?"
    r"(?:(statement|plan):\s*|(execute fetch from|execute|bind|parse)\s.*?:\s|$)"
)
_SOURCES: dict[str, Source] = {"bind": "bind", "parse": "parse", "plan": "plan"}
_TEXT_PLAN = re.compile(
    r"Query Text: (.*?)(?:\nQuery Parameters: (.*?))?\r?\n[^\n]*  \(cost=\d+\.\d\d\.\.", re.DOTALL
)
_QUOTED_KEY = re.compile(r'Query (Text|Parameters)"?: ("(?:[^"\\]++|\\.)*+")')
_XML_KEY = re.compile(r"<Query-(Text|Parameters)>([^<]*)<")
_NESTED = re.compile(r"SQL (?:statement|function|expression)|PL/|parallel worker")
_MOST_SESSIONS = 10_000


def read_logs(paths: Sequence[Path]) -> list[Shape]:
    """The shapes of all the files together; those with the most time, or else calls, first."""
    return _read(tuple((path, path.stat().st_mtime_ns) for path in paths))


@functools.lru_cache(maxsize=2)
def _read(files: tuple[tuple[Path, int], ...]) -> list[Shape]:
    tally = Tally()
    for path, _ in files:
        if not (found := format_of(path)):
            raise BadInput(
                "this file is neither a server's log nor a CSV of pg_stat_statements",
                hint="A log must be in English. A CSV needs the columns query and calls.",
                where=str(path),
            )
        try:
            with open_log(path, None if found == "statistics" else "\n") as lines:
                if found == "statistics":
                    for query, calls, seconds in read_statistics(lines, path):
                        tally.add(Example(prepared_body(query)), "statement", calls, seconds)
                else:
                    _count(_READERS[found](lines), tally)
        except csv.Error as error:
            raise BadInput("this file is not valid CSV", str(error), where=str(path)) from None
    if not (shapes := [shape for shape in tally.shapes.values() if shape.calls]):
        raise BadInput(
            "this file holds no statement",
            hint="Have the server log them in English, with log_min_duration_statement, or save "
            "pg_stat_statements as CSV.",
            where=str(files[0][0]),
        )
    return sorted(shapes, key=lambda shape: (-shape.seconds, -shape.calls))


def _count(log: Iterable[entries.Entry], tally: Tally) -> None:
    # With log_statement, a duration comes later, in a message of its own.
    running: dict[str, list[Shape]] = {}
    for session, message, detail, context in log:
        if not message or not (found := _MESSAGE.match(message)):
            continue
        seconds, verb, sql = (
            float(found[1] or 0) / 1000,
            found[2] or found[3],
            message[found.end() :],
        )
        if not verb:
            for shape in (shapes := running.pop(session, [])):
                shape.count("statement", 0, seconds / len(shapes))
            continue
        example: Example | None = Example(sql)
        if verb == "plan":
            example = None if _NESTED.search(context) else _explained(sql)
        elif detail[1:11] == "arameters:":
            example = Example(sql, detail[12:])
        elif detail.startswith("prepare: "):
            example = _executed(sql, detail.removeprefix("prepare: "))
        if example:
            calls = int(verb != "execute fetch from")
            shapes = tally.add(example, _SOURCES.get(verb, "statement"), calls, seconds)
            if not found[1]:
                if len(running) > _MOST_SESSIONS:
                    running.clear()
                running[session] = shapes


def _explained(plan: str) -> Example | None:
    """The statement in a message of auto_explain, in any of its formats."""
    if found := _TEXT_PLAN.match(plan):
        keys = {"Text": found[1], "Parameters": found[2] or ""}
    elif plan.startswith("<"):
        keys = {key: html.unescape(text) for key, text in _XML_KEY.findall(plan)}
    else:
        try:
            keys = {key: json.loads(text) for key, text in _QUOTED_KEY.findall(plan)}
        except ValueError:
            return None
    if "Text" not in keys:
        return None
    return Example(prepared_body(keys["Text"]), keys.get("Parameters", ""))


def _executed(execute: str, prepare: str) -> Example:
    """SQL's own EXECUTE. Arguments that are not plain values are left to be taken from the data."""
    if len(split(execute)) != 1 or len(split(prepare)) != 1:
        return Example(execute)
    words = [token.text for token in solid_tokens(split(execute)[0])][3:-1]
    plain = set(words[1::2]) <= {","} and all(w[0] == "'" or w[0].isdigit() for w in words[::2])
    values = (word if word[0] == "'" else f"'{word}'" for word in words[::2] if plain)
    parameters = ", ".join(f"${number} = {value}" for number, value in enumerate(values, 1))
    return Example(prepared_body(prepare), parameters)
