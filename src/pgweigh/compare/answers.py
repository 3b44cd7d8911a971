"""A small digest of the rows that a statement returned. It is the same in every process."""

from __future__ import annotations

import itertools
import math
import operator
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

FLOAT_TYPES = ("real", "double precision")
NUMBER_TYPES = (*FLOAT_TYPES, "numeric", "smallint", "integer", "bigint")
_PLACE_TYPES = ("oid", "xid", "xid8", "cid", "tid", "pg_lsn")
"""Their values tell where a cluster put something, which two right builds need not agree on."""
_LONG_FRACTION = re.compile(rb"\d+\.\d{12,}(?:e[-+]\d+)?")
_SAMPLE_ROWS = 3
_BATCH_ROWS = 10_000


@dataclass(frozen=True)
class Column:
    type: str = ""
    in_order: int = 0
    any_order: int = 0
    total: float = 0.0
    magnitude: float = 0.0
    """The sum of its numbers and of their sizes: floats differ in their last digits."""
    padding: int = 0
    """The zeros at the end of its fractions, which change no value."""


@dataclass(frozen=True)
class Answer:
    rows: int
    any_order: int
    """Of whole rows, so that it tells which values stand together."""
    columns: tuple[Column, ...]
    sample: str

    @property
    def summary(self) -> str:
        if self.rows == 1:
            return f'"{self.sample}"'
        more = "; ..." if self.rows > _SAMPLE_ROWS else ""
        return f"{self.rows} rows" + (f" ({self.sample}{more})" if self.rows else "")


def digest(lines: Iterable[bytes], types: Sequence[str] = (), separator: bytes = b"|") -> Answer:
    """Of psql's unaligned output. Without `types`, the first line tells the number of columns."""
    columns = [Column(name.partition("(")[0]) for name in types]
    rows = any_order = 0
    sample: list[bytes] = []
    remaining = iter(lines)
    while batch := [line.rstrip(b"\n") for line in itertools.islice(remaining, _BATCH_ROWS)]:
        sample = sample or [line.replace(separator, b"|")[:60] for line in batch[:_SAMPLE_ROWS]]
        columns = columns or [Column()] * (batch[0].count(separator) + 1)
        values = _split(batch, len(columns), separator)
        for index, column in enumerate(columns):
            columns[index], values[index] = _extended(column, values[index])
        rows += len(batch)
        any_order += _unordered(map(b"|".join, zip(*values, strict=True)))
    return Answer(rows, any_order, tuple(columns), b"; ".join(sample).decode(errors="replace"))


def _split(lines: list[bytes], width: int, separator: bytes) -> list[Sequence[bytes]]:
    """By column. A value with a line break gives lines that are short of columns."""
    if width == 1:
        return [lines]
    rows = (line.split(separator, width - 1) for line in lines)
    columns: list[Sequence[bytes]] = list(itertools.zip_longest(*rows, fillvalue=b""))
    return columns + [[b""] * len(lines)] * (width - len(columns))


def _extended(column: Column, values: Sequence[bytes]) -> tuple[Column, Sequence[bytes]]:
    """The column with these values added, and the values in the form that is compared."""
    numbers: list[float] = []
    padding = 0
    if column.type in _PLACE_TYPES:
        values = [b""] * len(values)
    elif column.type in NUMBER_TYPES:
        parsed = _numbers(values)
        numbers = list(filter(math.isfinite, parsed))
        if column.type in FLOAT_TYPES:
            pairs = zip(values, parsed, strict=True)
            values = [b"float" if math.isfinite(number) else text for text, number in pairs]
        elif column.type == "numeric":
            padding = sum(map(len, values))
            values = [v.rstrip(b"0").removesuffix(b".") if b"." in v else v for v in values]
            padding -= sum(map(len, values))
    text = b"\n".join(values)
    if b"." in text:
        text = _LONG_FRACTION.sub(_rounded, text)
        values = text.split(b"\n")
    extended = Column(
        column.type,
        zlib.crc32(text + b"\n", column.in_order),
        column.any_order + _unordered(values),
        column.total + sum(numbers),
        column.magnitude + sum(map(abs, numbers)),
        column.padding + padding,
    )
    return extended, values


def _unordered(values: Iterable[bytes]) -> int:
    checksums = list(map(zlib.crc32, values))
    return sum(map(operator.mul, checksums, checksums))  # a CRC is linear: plain sums could cancel


def _numbers(values: Sequence[bytes]) -> list[float]:
    """NaN stands for what is no number, such as NULL."""
    numbers = []
    for value in values:
        try:
            numbers.append(float(value))
        except ValueError:
            numbers.append(math.nan)
    return numbers


def _rounded(match: re.Match[bytes]) -> bytes:
    """A float inside other text, such as an array."""
    return b"%.9g" % float(match[0])
