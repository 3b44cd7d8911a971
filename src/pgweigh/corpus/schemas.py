"""The corpus's own tables."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection
from importlib.resources import files


@functools.cache
def _paragraphs() -> list[list[str]]:
    text = (files(__package__) / "schemas.sql").read_text("utf-8")
    return [re.split(r"\n(?! )", each.strip()) for each in text.split("\n\n")[1:]]


def set_up(only: Collection[str] | None = None) -> tuple[str, ...]:
    """With `only`, what the plan of a query over those tables depends on."""
    *tables, keys = _paragraphs()
    by_name = {statements[0].split()[2]: statements for statements in tables}
    names = [name for name in by_name if only is None or name in only]
    between = (key for key in keys if {key.split()[2], key.split()[-1][:-1]} <= set(names))
    return (*(statement for name in names for statement in by_name[name]), *between)
