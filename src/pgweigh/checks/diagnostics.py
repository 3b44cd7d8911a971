"""Compilers' messages, compared without their line numbers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pgweigh.builds import Tree
from pgweigh.checks.sources import name_of

_MESSAGE = re.compile(
    r"^(?P<file>[^\s:][^:\n]*):(?P<line>\d+):(?:\d+:)? (?P<text>(?:warning|(?:fatal )?error): .*)"
    r"(?P<context>(?:\n(?: .*|.*: note: .*))*)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Diagnostic:
    file: str
    line: int
    text: str
    context: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.text}{self.context}\n"


def parse_diagnostics(tree: Tree, output: str) -> list[Diagnostic]:
    return [
        Diagnostic(name_of(tree, each["file"]), int(each["line"]), each["text"], each["context"])
        for each in _MESSAGE.finditer(output)
    ]


def distinct(said: Iterable[Diagnostic]) -> list[Diagnostic]:
    """What is wrong in a header is said again for each file that includes it."""
    return list({(each.file, each.line, each.text): each for each in said}.values())


def added(before: Sequence[Diagnostic], after: Sequence[Diagnostic]) -> list[Diagnostic]:
    """Of equal messages in one file, those about lines that the baseline has count as old."""
    spare = Counter((each.file, each.text) for each in before)
    quoted = {_quoted_line(each) for each in before}
    new = []
    for each in sorted(after, key=lambda each: _quoted_line(each) not in quoted):
        spare[each.file, each.text] -= 1
        if spare[each.file, each.text] < 0:
            new.append(each)
    return new


def _quoted_line(diagnostic: Diagnostic) -> str:
    return re.sub(r"^\s*\d+ \|", "", diagnostic.context.lstrip("\n").partition("\n")[0])
