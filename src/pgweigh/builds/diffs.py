"""Unified and context diffs as values. Strict, so that a damaged hunk is never passed over.

`git apply` and GNU patch both drop, without a word, the lines by which a hunk outgrows its header.
"""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

from pgweigh.errors import BadInput

_UNIFIED = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_CONTEXT_OLD = re.compile(r"\*\*\* (\d{1,9})(?:,(\d{1,9}))? \*\*\*\*")
_CONTEXT_NEW = re.compile(r"--- (\d{1,9})(?:,(\d{1,9}))? ----")
_CONTEXT_START = "*" * 15
_GIT_FIELD = re.compile(
    r"(old mode|new mode|new file mode|deleted file mode|(?:rename|copy) (?:from|to)"
    r"|(?:dis)?similarity index|index) (.*)"
)
_ABSENT = re.compile(r"/dev/null\b|.*\t(1970-01-01|1969-12-31) \d\d:[03]0:00")

Line = tuple[str, str]
"""A space, minus or plus, and the text with its line end."""


@dataclass
class Hunk:
    start: int
    """Where it goes in the old file, counting from 0."""
    lines: list[Line]
    position: int
    """Its line in the patch."""
    cut_short: bool = False
    """The patch ends within its context, which is in order only if the rest was blank."""


@dataclass
class FileDiff:
    old: str | None
    """None if the file is created."""
    new: str | None
    """None if it is deleted."""
    git: dict[str, str] = field(default_factory=dict)
    """Git's extended header, such as `rename from`."""
    hunks: list[Hunk] = field(default_factory=list)
    binary: str | None = None


def parse(text: str, name: str) -> list[FileDiff]:
    return _Parser(text, name).files()


class _Parser:
    def __init__(self, text: str, name: str) -> None:
        self.lines = text.removesuffix("\n").split("\n")
        self.name = name
        self.at = 0

    def peek(self, ahead: int = 0) -> str:
        """The end of the text reads as a line that nothing matches."""
        return self.lines[self.at + ahead] if self.at + ahead < len(self.lines) else "\0"

    def take(self) -> str:
        self.at += 1
        return self.peek(-1)

    def damaged(self, detail: str) -> BadInput:
        return BadInput(
            "patch is damaged",
            detail=detail,
            hint="Use the original file: mail programs and editors wrap lines and drop spaces.",
            where=f"{self.name}:{min(self.at + 1, len(self.lines))}",
        )

    def files(self) -> list[FileDiff]:
        found = []
        while self.at < len(self.lines):
            line = self.peek()
            if line.startswith("diff --git "):
                found.append(self.git_diff())
            elif self.at_names():
                found.append(self.body(FileDiff(None, None)))
            elif line.startswith("Binary files ") and line.endswith(" differ"):
                raise self.damaged("It leaves out a binary file; make it with git diff --binary.")
            elif _UNIFIED.match(line) or _CONTEXT_OLD.match(line) or line.startswith("@@@ -"):
                raise self.damaged("This hunk does not follow a file's names or another hunk.")
            else:
                self.at += 1
        return found

    def at_names(self) -> bool:
        marks = self.peek()[:4], self.peek(1)[:4]
        return marks == ("--- ", "+++ ") or (
            marks == ("*** ", "--- ") and self.peek(2).startswith(_CONTEXT_START)
        )

    def git_diff(self) -> FileDiff:
        names = self.take().removeprefix("diff --git ").rstrip()
        name = _file_name(names[len(names) // 2 + 1 :])  # both are alike, unless renamed
        fields = {}
        while found := _GIT_FIELD.match(self.peek()):
            fields[found[1]] = found[2].rstrip()
            self.at += 1
        diff = FileDiff(
            None if "new file mode" in fields else name,
            None if "deleted file mode" in fields else name,
            fields,
        )
        if self.at_names():
            self.body(diff)
        elif self.peek() == "GIT binary patch":
            start = self.at
            while not self.peek().startswith(("diff --git ", "--", "\0", "base-commit: ")):
                self.at += 1
            diff.binary = "\n".join(self.lines[start : self.at])
        elif fields.keys() <= {"index"} and not self.peek().startswith("Binary files "):
            raise self.damaged("A file's changes are missing.")
        for verb in ("rename", "copy"):
            if f"{verb} from" in fields and f"{verb} to" in fields:
                diff.old, diff.new = (_file_name(fields[f"{verb} {e}"]) for e in ("from", "to"))
        return diff

    def body(self, diff: FileDiff) -> FileDiff:
        diff.old, diff.new = _file_name(self.take()[4:]), _file_name(self.take()[4:])
        while True:
            if header := _UNIFIED.match(self.peek()):
                diff.hunks.append(self.unified_hunk(header))
            elif self.peek().startswith(_CONTEXT_START):
                diff.hunks.append(self.context_hunk())
            else:
                break
        if not diff.hunks or not (diff.old or diff.new):
            raise self.damaged("A hunk should start here.")
        self.refuse_stray_changes()
        return diff

    def refuse_stray_changes(self) -> None:
        while self.peek()[:1] in ("", " "):
            self.at += 1
        line = self.peek()
        separator = re.fullmatch(r"-- ?|---+", line) or self.at_names()
        if line.startswith(("+", "-", "! ")) and not separator:
            raise self.damaged("The hunk before this line is longer than its header says.")

    def unified_hunk(self, header: re.Match[str]) -> Hunk:
        old, new = int(header[2] or 1), int(header[3] or 1)
        self.at += 1
        hunk = Hunk(int(header[1]) - bool(old), [], self.at)
        while old or new:
            line = self.peek()
            if self.at >= len(self.lines) and old == new <= 3:
                line, hunk.cut_short = "", True
            if line[:1] in ("", "\t"):  # the leading space was trimmed
                line = " " + line
            old, new = old - (line[0] in " -"), new - (line[0] in " +")
            if line[0] not in " -+" or old < 0 or new < 0:
                raise self.damaged("The hunk does not have the lines that its header counts.")
            hunk.lines.append((line[0], line[1:] + self.line_end()))
        return hunk

    def line_end(self) -> str:
        self.at += 1
        if self.peek().startswith("\\ "):
            self.at += 1
            return ""
        return "\n"

    def context_hunk(self) -> Hunk:
        self.at += 1
        position = self.at
        start, old = self.context_half(_CONTEXT_OLD, "-")
        _, new = self.context_half(_CONTEXT_NEW, "+")
        if any(mark == "!" for mark, _ in old) != any(mark == "!" for mark, _ in new):
            raise self.damaged("Half of the hunk is missing.")
        # A half without changes is left out of the patch.
        old = old or [line for line in new if line[0] == " "]
        new = new or [line for line in old if line[0] == " "]
        if sum(mark == " " for mark, _ in old) != sum(mark == " " for mark, _ in new):
            raise self.damaged("The halves of the hunk do not agree.")
        hunk = Hunk(start - bool(old), [], position)
        rest = iter(new)
        for mark, text in old:
            while mark == " " and (line := next(rest))[0] != " ":
                hunk.lines.append(("+", line[1]))
            hunk.lines.append((" " if mark == " " else "-", text))
        hunk.lines += [("+", text) for _, text in rest]
        return hunk

    def context_half(self, pattern: re.Pattern[str], sign: str) -> tuple[int, list[Line]]:
        header = pattern.match(self.peek())
        if not header:
            raise self.damaged("A range of lines should stand here.")
        self.at += 1
        count = int(header[2] or header[1]) - int(header[1]) + 1
        lines: list[Line] = []
        while len(lines) < count and re.match(rf"[{sign} !](\s|$)|$", line := self.peek()):
            lines.append((line[:1] or " ", line[1:].removeprefix(" ") + self.line_end()))
        if all(line == (" ", "\n") for line in lines):
            lines = []
        if lines and len(lines) != count:
            raise self.damaged("The hunk does not have the lines that its header counts.")
        return int(header[1]), lines


def _file_name(text: str) -> str | None:
    if _ABSENT.match(text):
        return None
    if quoted := re.match(r'"((?:[^"\\]|\\[0-3][0-7]{2}|\\[tn"\\])*)"', text):
        return os.fsdecode(os.fsencode(quoted[1]).decode("unicode_escape").encode("latin-1"))
    return re.split(r"\t| +\d{4}-\d\d-\d\d | {2}", text)[0].rstrip()
