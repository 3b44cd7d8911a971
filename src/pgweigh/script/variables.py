"""`${name}`, and lines that remember how they read before it was replaced."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Mapping
from typing import NamedTuple

from pgweigh.model import Value

PLACEHOLDER = re.compile(r"\$\{(\w+)\}")
PSQL_VARIABLE = re.compile(r"""::+|:(?:(['"]?)(\w+)\1|\{\?(\w+)\})""")


def psql_variables(text: str) -> list[str]:
    """The names in `:n`, `:'n'`, `:"n"` and `:{?n}`, also inside quotes and comments."""
    found = (plain or tested for _, plain, tested in PSQL_VARIABLE.findall(text))
    return [name for name in found if name and not name[0].isdigit()]


def as_text(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def substitute(text: str, variables: Mapping[str, Value]) -> str:
    """Replaces `${name}`; unknown names are left alone."""
    return PLACEHOLDER.sub(lambda match: as_text(variables.get(match[1], match[0])), text)


class _Span(NamedTuple):
    start: int
    end: int
    written: str


class Line:
    """A line with its variables replaced."""

    __slots__ = ("_spans", "text")

    def __init__(self, written: str, variables: Mapping[str, Value]) -> None:
        self.text = written
        self._spans: list[_Span] = []
        if variables and "${" in written:
            self.text = substitute(written, variables)
            shift = 0
            for match in PLACEHOLDER.finditer(written):
                if match[1] in variables:
                    start, length = match.start() + shift, len(as_text(variables[match[1]]))
                    self._spans.append(_Span(start, start + length, match[0]))
                    shift += length - len(match[0])

    def replace(self, start: int, end: int, value: str) -> None:
        before = [span for span in self._spans if span.end <= start]
        after = [span for span in self._spans[len(before) :] if span.start >= end]
        touched = self._spans[len(before) : len(self._spans) - len(after)]
        low = min([start, *(span.start for span in touched)])
        high = max([end, *(span.end for span in touched)])
        shift = len(value) - (end - start)
        self._spans = [
            *before,
            _Span(low, high + shift, self.written(low, high)),
            *(_Span(span.start + shift, span.end + shift, span.written) for span in after),
        ]
        self.text = self.text[:start] + value + self.text[end:]

    def written(self, start: int, end: int) -> str:
        """What the script has in place of `text[start:end]`."""
        if not self._spans:
            return self.text[start:end]
        parts = []
        for index in range(bisect_left(self._spans, start, key=lambda s: s.end), len(self._spans)):
            span = self._spans[index]
            if span.start > end:
                break
            if span.start == span.end or (span.start < end and span.end > start):
                parts += [self.text[start : span.start], span.written]
                start = span.end
        return "".join(parts) + self.text[start:end]

    def blank_start(self, floor: int, position: int) -> int:
        """Moves `position` back over empty values, so that labels keep their names."""
        for index in range(bisect_left(self._spans, floor, key=lambda s: s.end), len(self._spans)):
            span = self._spans[index]
            if span.start >= position:
                break
            if span.start >= floor and not self.text[span.start : position].strip():
                return span.start
        return position
