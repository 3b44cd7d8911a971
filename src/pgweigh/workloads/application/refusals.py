"""Which of a log's statements are not run. Whoever could reach the application wrote them; pure."""

from __future__ import annotations

import re

from pgweigh.logs import Shape
from pgweigh.logs.shapes import MEASURED
from pgweigh.logs.tally import BEYOND, HIDDEN
from pgweigh.script.classify import classify
from pgweigh.script.statement import Category
from pgweigh.script.tokens import tokens, unquote

_BROKEN = "its text is cut short, or is not SQL"
_NOT_CALLED = re.compile(
    r"set_config|setval|dblink\w*|lo_(?:im|ex)port|\w+_to_xml\w*|ts_stat|ts_rewrite"
    r"|pg_(?:sleep\w*|(?:try_)?advisory_(?:un)?lock\w*|(?:terminate|cancel)_backend|reload_conf"
    r"|(?:read|ls|file)_\w+|stat_file|stat_reset\w*|\w*backup\w*|\w+_slot\w*|switch_wal|promote)"
)
"""They wait, outlast a rollback, reach beyond the database, or run SQL from a string."""


def why_not_of_its_kind(shape: Shape) -> str | None:
    if shape.text == HIDDEN:
        return "its text was hidden from the role that saved the statistics"
    if shape.text == BEYOND:
        return "there are too many shapes"
    if shape.command in MEASURED:
        return None
    category = classify(shape.command).category
    if category in (Category.TRANSACTION, Category.SESSION, Category.OTHER):
        return "it only controls a transaction or a session"
    return "only queries, INSERT, UPDATE, DELETE, MERGE and CALL are run"


def why_not_safe(sql: str, standard_strings: bool) -> str | None:
    """psql must send it as one statement, and do nothing else."""
    depth, before, ended = 0, "", False
    for kind, text, _ in tokens(sql, standard_strings):
        if kind in ("space", "comment"):
            continue
        depth += (text == "(") - (text == ")")
        if kind == "unclosed" or text[0] == "\\" or "\0" in text or depth < 0:
            return _BROKEN
        if ended and text != ";":
            return _BROKEN
        if text == "(" and _NOT_CALLED.fullmatch(before):
            return f"it calls {before}(), which is not safe to repeat"
        before, ended = unquote(text).lower(), text == ";"
    return _BROKEN if depth else None
