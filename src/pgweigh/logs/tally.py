"""Counts statements by shape, in little memory however long the log is."""

from __future__ import annotations

import random
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pgweigh.logs import shapes
from pgweigh.script.tokens import solid_tokens

Source = Literal["statement", "bind", "parse", "plan"]
"""One execution may be logged in all these ways."""

MAX_SHAPES = 20_000
BEYOND = f"(shapes after the first {MAX_SHAPES:,})"
HIDDEN = "<insufficient privilege>"
_EXAMPLES = 4
_EXAMPLE_CHARACTERS = 64 << 20
_REMEMBERED_CHARACTERS = 16 << 20
# It keeps all that may tell shapes apart, and is many times quicker than the lexer.
_VALUES = re.compile(
    r"""(?=["'$/0-9-])(?:("[^"]*+"|--.*+|(?<=[Bb][Yy] )\d[\d, ]*+|(?<=\w)'.*+|\$(?!\d).*+)"""
    r"""|'[^']*+'|/\*[^*]*+\*/|(?<![\w"])\d++)""",
)
_PARAMETER = re.compile(r"\$(\d+) = (NULL|'(?:[^']++|'')*+')")


class Example(NamedTuple):
    sql: str
    parameters: str = ""
    """As the log gives them: `$1 = '42', $2 = NULL`."""

    @property
    def values(self) -> dict[int, str]:
        return {int(number): value for number, value in _PARAMETER.findall(self.parameters)}


@dataclass
class Shape:
    text: str
    """Without any value."""
    command: str
    examples: list[Example] = field(default_factory=list)
    """Drawn evenly from its executions. Empty if it is not of a kind that is measured."""
    _calls: dict[Source, int] = field(default_factory=lambda: defaultdict(int))
    _seconds: dict[Source, float] = field(default_factory=lambda: defaultdict(float))
    _offered: int = 0
    _has_parameters: bool = False

    @property
    def calls(self) -> int:
        return max(self._calls.values(), default=0)

    @property
    def seconds(self) -> float:
        planned = self._seconds.get("plan", 0.0)
        return max(planned, sum(self._seconds.values()) - planned)

    def count(self, source: Source, calls: int, seconds: float) -> None:
        self._calls[source] += calls
        self._seconds[source] += seconds


class Tally:
    def __init__(self) -> None:
        self.shapes: dict[str, Shape] = {}
        self._known: dict[tuple[str | None, ...], list[Shape]] = {}
        self._remembered = self._kept = 0
        self._random = random.Random(0)

    def add(self, example: Example, source: Source, calls: int, seconds: float) -> list[Shape]:
        """Returns the shapes that share its time: of `BEGIN; UPDATE ...`, only the UPDATE."""
        sql = example.sql
        rough = tuple(_VALUES.split(sql))
        if (found := self._known.get(rough)) is None:
            if self._remembered > _REMEMBERED_CHARACTERS:
                self._known, self._remembered = {}, 0
            self._remembered += len(sql) + 30 * len(rough)
            found = self._known[rough] = [self._shape(part) for part in shapes.split(sql)]
        if len(found) == 1:
            found[0].count(source, calls, seconds)
            if source != "parse":
                self._offer(found[0], example)
            return found
        working = [shape for shape in found if shape.command in shapes.MEASURED] or found
        for shape, part in zip(found, shapes.split(sql), strict=False):
            shape.count(source, calls, 0.0)
            self._offer(shape, Example(part))
        for shape in working:
            shape.count(source, 0, seconds / len(working))
        return working

    def _shape(self, sql: str) -> Shape:
        command = shapes.command_of(sql)
        if command in shapes.MEASURED:
            key = shapes.key_of(sql)
        elif sql.strip() == HIDDEN:
            key = HIDDEN
        else:
            # The rest of a SET or an ALTER ROLE tells nothing, and may be private.
            key = (command + " ..." * (len(list(solid_tokens(sql))) > 1)).strip() or "..."
        if key not in self.shapes and len(self.shapes) >= MAX_SHAPES:
            key, command = BEYOND, ""
        if key not in self.shapes:
            text = shapes.parameterized(sql)[0] if command in shapes.MEASURED else key
            self.shapes[key] = Shape(text, command)
        return self.shapes[key]

    def _offer(self, shape: Shape, example: Example) -> None:
        """Reservoir sampling. Examples whose parameters were logged displace all others."""
        if shape.command not in shapes.MEASURED:
            return
        if example.parameters and not shape._has_parameters:
            shape.examples, shape._offered, shape._has_parameters = [], 0, True
        elif shape._has_parameters and not example.parameters and "$1" in example.sql:
            return
        shape._offered += 1
        if len(shape.examples) < (_EXAMPLES if self._kept < _EXAMPLE_CHARACTERS else 1):
            shape.examples.append(example)
            self._kept += len(example.sql) + len(example.parameters)
        elif (place := int(self._random.random() * shape._offered)) < len(shape.examples):
            shape.examples[place] = example
