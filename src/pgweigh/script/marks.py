"""The `-- pgweigh:` comments that mark steps and the snapshot."""

from __future__ import annotations

import re
from difflib import SequenceMatcher

from pgweigh.errors import BadInput
from pgweigh.script.statement import Mark, Step
from pgweigh.script.tokens import plain_spaces

_VERBS = ("step", "end", "snapshot")
_COMMENT = re.compile(r"(--++|/\*++)\s*+([\w-]++)\s*+(:?)\s*+(\w*+)(.*)")
_REPEAT = re.compile(r"(?<!\S)repeat\s*=\s*(\S*)$", re.IGNORECASE)
_FORMS = "The marks are `-- pgweigh: step NAME [repeat=N]`, `-- pgweigh: end` and "
_FORMS += "`-- pgweigh: snapshot`."
_MOST_REPEATS = 10**9


def parse_mark(comment: str, written: str, where: str) -> Mark | None:
    """The mark in a comment, if it has one. `written` still has its `${name}`s."""
    match = _COMMENT.match(comment if comment.isascii() else plain_spaces(comment))
    if not match:
        return None
    opener, program, colon, verb, rest = (part.lower().strip() for part in match.groups())
    if program != "pgweigh" or not colon or opener[0] == "/":
        alike = verb in _VERBS and SequenceMatcher(None, program, "pgweigh").ratio() > 0.75
        if alike:
            raise BadInput(
                "this comment looks like a misspelt mark", detail=comment, hint=_FORMS, where=where
            )
        return None
    if (
        verb == "step"
        and match[5][:1].isspace()
        and (as_written := _COMMENT.match(_plain(written)))
    ):
        return _step(rest, as_written[5].strip() or rest, comment, where)
    if verb == "end" and not rest:
        return Mark("end", where)
    if verb == "snapshot" and not rest:
        return Mark("snapshot", where)
    raise BadInput("malformed mark", detail=comment, hint=_FORMS, where=where)


def _plain(text: str) -> str:
    return " ".join(plain_spaces(text).split())


def _step(rest: str, written: str, comment: str, where: str) -> Mark:
    repeat = None
    if match := _REPEAT.search(rest):
        if not re.fullmatch(r"[0-9]{1,10}", match[1]) or not 0 < int(match[1]) <= _MOST_REPEATS:
            raise BadInput("repeat must be a whole number above 0", comment, _FORMS, where)
        repeat = int(match[1])
    name = _REPEAT.sub("", written).strip()
    option = re.search(r"(\w+) ?(?:=|[ :] ?\d+$)", name)
    if not name or (option and SequenceMatcher(None, option[1].lower(), "repeat").ratio() > 0.8):
        raise BadInput("malformed mark", detail=comment, hint=_FORMS, where=where)
    return Mark("step", where, name.strip("\"'") or name, repeat)


class MarkCollector:
    """Checks that marks come in a sensible order, and gathers what they enclose."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.snapshot_at: int | None = None
        self._open: tuple[Mark, int, tuple[int, ...]] | None = None
        self._repeats: dict[str, int | None] = {}

    def add(self, mark: Mark, index: int, branch: tuple[int, ...], last_sent: int) -> None:
        """`index` is the next statement's; `branch` identifies the enclosing `\\if` branches;
        `last_sent` is the index of the latest statement that can take time."""
        if mark.verb == "end":
            self._end(mark, index, branch, last_sent)
        elif self._open:
            raise BadInput(
                f"{mark.verb} mark inside the step that began at {self._open[0].where}",
                hint="Put `-- pgweigh: end` before it.",
                where=mark.where,
            )
        elif mark.verb == "step":
            if self._repeats.setdefault(mark.name, mark.repeat) != mark.repeat:
                message = f'step "{mark.name}" had another repeat count before'
                raise BadInput(message, hint="Give it another name.", where=mark.where)
            self._open = mark, index, branch
        elif self.snapshot_at is not None or self.steps or branch:
            raise BadInput(
                "misplaced snapshot mark",
                hint="A script has at most one, before all steps and outside \\if.",
                where=mark.where,
            )
        else:
            self.snapshot_at = index

    def finish(self) -> None:
        if self._open:
            mark = self._open[0]
            message = f'step "{mark.name}" has no end'
            raise BadInput(message, hint="Close it with `-- pgweigh: end`.", where=mark.where)

    def _end(self, mark: Mark, index: int, branch: tuple[int, ...], last_sent: int) -> None:
        if not self._open:
            raise BadInput("end mark without a step", hint=_FORMS, where=mark.where)
        (opener, start, opened_in), self._open = self._open, None
        if branch != opened_in:
            raise BadInput(
                f'step "{opener.name}" ends in another \\if branch than it begins in',
                hint="Put the whole \\if inside the step, or the whole step inside one branch.",
                where=mark.where,
            )
        if last_sent < start:
            message = f'step "{opener.name}" is empty'
            raise BadInput(message, hint="Put a statement in it.", where=opener.where)
        self.steps.append(Step(opener.name, range(start, index), opener.repeat))
