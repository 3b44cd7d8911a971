"""pg_stat_statements, saved as CSV by psql or by a spreadsheet."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pgweigh.errors import BadInput

_DELIMITERS = ",;\t|"
_TITLE_LINES = 10
_FOOTER = re.compile(r"\(\d+ rows?\)")
_NUMBER = re.compile(r"\d*\.?\d+(?:[eE][-+]?\d+)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([.,])\d{3})(?:\1\d{3})*")


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


class Statistic(NamedTuple):
    query: str
    calls: int
    seconds: float


def find_header(lines: Iterator[str]) -> Header | None:
    """Takes the lines up to it."""
    for number, line in enumerate(itertools.islice(lines, _TITLE_LINES), 1):
        for delimiter in _DELIMITERS:
            names = ["_".join(n.lower().replace('"', "").split()) for n in line.split(delimiter)]
            if "query" in names and "calls" in names:
                return Header(number, delimiter, names)
    return None


def read_statistics(lines: Iterator[str], path: Path) -> Iterator[Statistic]:
    header = find_header(lines)
    assert header
    csv.field_size_limit(1 << 30)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    needed = len(list(itertools.dropwhile(lambda name: not name, reversed(header.names))))
    end = header.line
    for cells in reader:
        where, end = f"{path}:{end + 1}", header.line + reader.line_num
        row = dict(zip(header.names, map(str.strip, cells), strict=False))
        filled = [cell for cell in cells if cell.strip()]
        if not filled or row.get("calls", "").lower() == "calls" or _FOOTER.fullmatch(filled[0]):
            continue
        if len(cells) < needed or any(map(str.strip, cells[len(header.names) :])):
            raise BadInput(
                f"this row has {len(cells)} fields, and the header has {needed}",
                hint="Save it with: \\copy (TABLE pg_stat_statements) TO 'FILE.csv' CSV HEADER",
                where=where,
            )
        # A statement inside a function is also part of the time of the one that called it.
        if row["query"] and row.get("toplevel", "").lower() not in ("f", "false", "0"):
            yield _statistic(row, header.delimiter, where)


def _statistic(row: dict[str, str], delimiter: str, where: str) -> Statistic:
    def number(name: str) -> float:
        text = _plain(row.get(name, "") or "0" * (name != "calls"), name == "calls", delimiter)
        if not _NUMBER.fullmatch(text) or float(text) > 1e19:
            message = f'"{row[name][:40]}" in the column {name} is not a number'
            raise BadInput(message, hint="Save the numbers without a format.", where=where)
        return float(text)

    calls = round(number("calls"))
    total = sum(map(number, ("total_exec_time", "total_plan_time", "total_time")))
    total = total or calls * sum(map(number, ("mean_exec_time", "mean_plan_time", "mean_time")))
    return Statistic(row["query"], calls, total / 1000)


def _plain(text: str, is_whole: bool, delimiter: str) -> str:
    """Spreadsheets group digits, and those with a decimal comma put semicolons between fields."""
    text = re.sub(r"[\s'\u2019]", "", text)
    if grouped := _GROUPED.fullmatch(text):
        mark = grouped[1]
        if is_whole or text.count(mark) > 1 or (mark, delimiter) == (",", ","):
            return text.replace(mark, "")
    if text.rfind(",") > text.rfind("."):
        return text.replace(".", "").replace(",", ".")
    return text.replace(",", "")
