"""A small digest of the rows that a step returned, to compare between builds."""

from __future__ import annotations

import contextlib
import itertools
import math
import re
import zlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from pgweigh.cluster import Psql, StatementFailed
from pgweigh.script import Statement

_FLOAT_TYPES = ("real", "double precision")
_NUMBER_TYPES = (*_FLOAT_TYPES, "numeric", "smallint", "integer", "bigint")
_LONG_FRACTION = re.compile(rb"\d+\.\d{12,}(?:e[-+]\d+)?")
_SAMPLE_ROWS = 3


@dataclass(frozen=True)
class Answer:
    rows: int
    in_order: int
    any_order: int
    columns: tuple[int, ...]
    """Each column's values, in any order."""
    floats: tuple[tuple[float, float], ...]
    """Each column's sum and sum of magnitudes: floats differ in their last digits."""
    sample: str
    types: tuple[str, ...] = ()
    padding: tuple[int, ...] = ()
    """For each column, the zeros at the end of its fractions, which change no value."""

    def floats_on_one_side(self, other: Answer) -> set[int]:
        """The columns of numbers that only their sums can compare."""
        return {
            index
            for index, pair in enumerate(zip(self.types, other.types, strict=False))
            if set(pair) <= set(_NUMBER_TYPES) and sum(name in _FLOAT_TYPES for name in pair) == 1
        }

    def writes_numbers_like(self, other: Answer) -> bool:
        pairs = zip(self.types, other.types, strict=False)
        retyped = any(a != b and a in _NUMBER_TYPES and b in _NUMBER_TYPES for a, b in pairs)
        return not retyped and self.padding == other.padding

    def differing_columns(self, other: Answer, tolerance: float) -> set[int]:
        columns = itertools.zip_longest(self.columns, other.columns)
        floats = zip(self.floats, other.floats, strict=False)
        unequal = {index for index, (a, b) in enumerate(columns) if a != b}
        return unequal - self.floats_on_one_side(other) | {
            index
            for index, ((a, size), (b, _)) in enumerate(floats)
            if abs(a - b) > tolerance * size
        }


def column_types(psql: Psql, statements: Sequence[Statement]) -> list[str]:
    """Empty where the output is not that of one query."""
    if len(statements) == 1 and statements[0].is_query and statements[0].terminator == ";":
        with contextlib.suppress(StatementFailed), psql.aside():
            psql.command(f"{statements[0].body}\n\\gdesc")
            return [line.rpartition("|")[2] for line in psql.printed().splitlines() if "|" in line]
    return []


def digest(lines: Iterable[bytes], types: Sequence[str], masked_types: Collection[str]) -> Answer:
    """Of psql's unaligned output. A line that does not split into the columns counts whole."""
    width = max(1, len(types))
    masked = [i for i, name in enumerate(types) if name.split("(")[0].split()[0] in masked_types]
    types = [name.partition("(")[0] for name in types]
    numbers = [(i, name in _FLOAT_TYPES) for i, name in enumerate(types) if name in _NUMBER_TYPES]
    padding = [0] * width
    rows = in_order = any_order = 0
    columns, sums, sizes = [0] * width, [0.0] * width, [0.0] * width
    sample: list[bytes] = []
    for line in lines:
        line = line.rstrip(b"\n")
        if rows < _SAMPLE_ROWS:
            sample.append(line[:60])
        fields = line.split(b"|") if width > 1 else [line]
        if len(fields) != width:
            fields = [line]
        else:
            for index in masked:
                fields[index] = b""
            for index, is_float in numbers:
                if (value := _finite(written := fields[index])) is not None:
                    sums[index] += value
                    sizes[index] += abs(value)
                    if is_float:
                        fields[index] = b"float"
                    elif b"." in written:
                        fields[index] = written.rstrip(b"0").removesuffix(b".")
                        padding[index] += len(written) - len(fields[index])
        row = 0
        for index, value_text in enumerate(fields):
            if b"." in value_text:
                value_text = _LONG_FRACTION.sub(_rounded, value_text)
            columns[index] += hash(value_text)
            row = zlib.crc32(value_text + b"|", row)
        rows += 1
        any_order += row * row  # a CRC is linear, so plain sums could cancel
        in_order = hash((in_order, row))
    text = "; ".join(row.decode(errors="replace") for row in sample)
    floats = tuple(zip(sums, sizes, strict=True))
    return Answer(
        rows, in_order, any_order, tuple(columns), floats, text, tuple(types), tuple(padding)
    )


def _finite(text: bytes) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _rounded(match: re.Match[bytes]) -> bytes:
    """A float inside other text, such as an array."""
    return b"%.9g" % float(match[0])
