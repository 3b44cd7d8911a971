"""The part of a set-up that one step needs, going by the names that statements mention; pure."""

from __future__ import annotations

import re
from collections.abc import Sequence

_NAME = r'(?:"?\w+"?\.)?"?(\w+)"?'
_IF = r"(?:if\s+(?:not\s+)?exists\s+)?(?:only\s+)?"
_KINDS = r"(?:table|view|function|procedure|type|domain|sequence|aggregate|index)"
_MODIFIERS = r"(?:(?:or|replace|unlogged|materialized|recursive|foreign|unique|constraint)\s+)*"
_ABOUT = [
    re.compile(pattern, re.IGNORECASE | re.DOTALL)
    for pattern in (
        rf"create\s+{_MODIFIERS}(?:index|trigger|policy)\s+(?:(\w+)\s+)?.*?\bon\s+{_IF}{_NAME}",
        rf"(?:create|alter|drop)\s+{_MODIFIERS}{_KINDS}\s+{_IF}{_NAME}",
        rf"(?:insert\s+into|copy|update|delete\s+from|truncate(?:\s+table)?)\s+{_IF}{_NAME}",
        rf"(?:vacuum\s+(?:\(.*?\)\s*)?)?(?:vacuum|analyze)\s+(?!analyze\b|freeze\b|full\b){_NAME}\s*;",
    )
]
_ALSO_ABOUT = re.compile(
    rf"(?:partition\s+of|attach\s+partition|references|inherits?\s*\(?)\s*{_NAME}", re.IGNORECASE
)
_READS_CATALOGS = re.compile(r"(?i)\b(?:from|join)\s+(?:pg_\w+\b(?!\s*\()|information_schema)")
_LEADING_COMMENTS = re.compile(r"(?:\s+|--.*)*")


def subjects(statement: str) -> set[str]:
    """The objects that it makes or fills. Empty if that is not plain to see."""
    text = _LEADING_COMMENTS.sub("", statement, count=1)
    found = next(filter(None, (pattern.match(text) for pattern in _ABOUT)), None)
    names = [*found.groups(), *_ALSO_ABOUT.findall(text)] if found else []
    # Without their numbers too, since a loop may name `t1` to `t100` as 't' || i.
    return {form.lower() for name in names if name for form in (name, name.rstrip("0123456789"))}


def needed_setup(setup: Sequence[str], step: str) -> tuple[str, ...]:
    if _READS_CATALOGS.search(step):
        return tuple(setup)
    about = [subjects(statement) for statement in setup]
    kept: set[int] = set()
    mentioned = _words(step)
    while more := [
        index
        for index, names in enumerate(about)
        if index not in kept and (not names or names & mentioned)
    ]:
        kept.update(more)
        mentioned.update(*(_words(setup[index]) for index in more))
    return tuple(setup[index] for index in sorted(kept))


def _words(statement: str) -> set[str]:
    without_data = re.split(r"(?i)\bfrom\s+stdin\b", statement)[0]
    return set(re.findall(r"\w+", without_data.lower()))
