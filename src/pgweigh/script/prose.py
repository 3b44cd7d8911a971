"""Tells SQL from the text around it, and a script from other kinds of file."""

from __future__ import annotations

import re
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from pgweigh.errors import BadInput

_COMMANDS = (
    "abort|alter|analyse|analyze|begin|call|checkpoint|close|cluster|comment|commit|copy|create"
    "|deallocate|declare|delete|discard|do|drop|end|execute|explain|fetch|grant|import|insert"
    "|listen|load|lock|merge|move|notify|prepare|reassign|refresh|reindex|release|reset|revoke"
    "|rollback|savepoint|security|select|set|show|start|table|truncate|unlisten|update|vacuum"
    "|values|with"
)
SQL_START = re.compile(
    r"\s*+(?:\\|/\*|--|:\w|\$\{|\([(\s]*+(?:$|--|/\*|:\w|\$\{|(?:select|with|values|table)\b)"
    rf"|(?:{_COMMANDS})(?=[\s(;*'\"$\\]|$))",
    re.IGNORECASE,
)
FENCE = re.compile(r" {0,3}(?:```|~~~)[`~]*\s*[\w-]*\s*$")
_TERMINATED = re.compile(r"(?:;|\\g[a-z]*\b[^;]*)\s*(?:--.*|/\*.*)?$")
_SENTENCE_END = re.compile(r"[\w%)`*\"][.:?!]\**\s*$")
_ENGLISH = re.compile(
    # As in "Update speed fell by half."
    r"\s*(?:[A-Z][a-z]+,? (?=[^'\s]\S* \S)(?!.*(?:--|/\*|\$\w*\$| '|\('))"
    r"(?:.*[A-Za-z%][.:?!]\s*$|\d.*[a-z] \d+\.\s*$)"
    r"|(?i:[a-z]+ (?:the|this|these|those|that|you|we|my|our|your|of) (?!as\b|from\b|set\b)\w))"
)

_PATCH = ("a patch", "A patch follows the build that it applies to, as in -b master+{name}.")
_PROGRAM = (
    "a program",
    'Put its SQL in a file of its own, or run it from a study with kind = "command".',
)
_BY_SUFFIX = {
    **dict.fromkeys((".patch", ".diff"), _PATCH),
    **dict.fromkeys((".sh", ".bash", ".py", ".pl", ".c"), _PROGRAM),
}
_BY_LINE = {
    re.compile(r"diff -\S+ |From [0-9a-f]{40} |\+\+\+ \S|@@ -\d|\*\*\* \d+,\d+ \*{4}"): _PATCH,
    re.compile(
        r"#! ?/|#include\s*[<\"]|for \w+ in .*; *do\b"
        r"|\s*(?:psql|pgbench|pg_ctl|initdb)(?: \S+)? +(?:-|<)"
    ): _PROGRAM,
}


def refuse_other_file(path: Path, line: str, number: int) -> None:
    """`line` stands between statements."""
    kind = _BY_SUFFIX.get(path.suffix.lower())
    kind = kind or next((kind for pattern, kind in _BY_LINE.items() if pattern.match(line)), None)
    if kind:
        raise BadInput(
            f"this is {kind[0]}, not a psql script",
            detail=line[:200] or None,
            hint=kind[1].format(name=path.name),
            where=f"{path}:{number}",
        )


def is_prose(line: str, following: Iterable[str]) -> bool:
    """Of a line between statements. `following` are the later lines of its paragraph.

    What ends in a semicolon is left to the server, which may know a command that we do not.
    """
    if FENCE.match(line):
        return True
    if SQL_START.match(line):
        return ";" not in line and _ENGLISH.match(line) is not None
    if _TERMINATED.search(line):
        return False
    if _SENTENCE_END.search(line):
        return next(iter(following), "").strip() != ";"
    word = re.match(r"\s*([A-Za-z]*)", line)
    if word and get_close_matches(word[1].lower(), _COMMANDS.split("|"), 1, cutoff=0.8):
        return False  # a mistyped statement must fail, and not vanish
    for later in following:
        if SQL_START.match(later) or FENCE.match(later):
            break
        if _TERMINATED.search(later):
            return False
    return True
