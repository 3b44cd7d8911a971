"""Which statements of a test may run: none that could reach a file, a program or a server; pure."""

from __future__ import annotations

import re

from pgweigh.script import Statement
from pgweigh.script.tokens import tokens

_REACHES_OUT = re.compile(
    r"""\b(?:
        pg_(?:read|ls|file|logdir)_\w+ | pg_stat_file | pg_current_logfile | lo_(?:ex|im)port\w*
      | pg_\w*file_(?:rules|mappings) | program | subscription | dblink\w* | (?:postgres|file)_fdw
      | alter\s+system | location\s+(?!'')[E:]?' | (?:to|from)\s+%L
      | copy\b[^;]*\b(?:to|from)\s+(?:[E:]?'|:\w|\$\w*\$) | language\s+'?c\b | language\s+pl\w+u\b
      | pg_sleep\w* | pg_terminate_backend | statement_timeout | client_encoding
      | prepare\s+transaction
    )""",
    re.IGNORECASE | re.VERBOSE,
)
"""Strings are searched too, since a function or `\\gexec` may execute them. The last few would
only hold up the session."""
_HARMLESS_META = re.compile(r"set|unset|if|elif|else|endif|quit|s[fv]\+?|z|d\w*\+*")
_DISPLAY = {"ECHO", "VERBOSITY", "SHOW_CONTEXT", "ON_ERROR_STOP", "FETCH_COUNT", "QUIET"}
_SENDS_TO_PSQL = re.compile(r"\\g(x|exec|desc|set( +\w+)?)? *")


def reaches_out(sql: str) -> bool:
    return bool(_REACHES_OUT.search(sql))


def may_run(statement: Statement) -> bool:
    if reaches_out(statement.text):
        return False
    if statement.kind == "sql":
        metas = [token.text for token in tokens(statement.text) if token.kind == "meta"]
        return all(map(_SENDS_TO_PSQL.fullmatch, metas)) and bool(statement.terminator)
    is_plain = not re.search(r"[`\\]", statement.text[1:])
    name = statement.argument.partition(" ")[0]
    return is_plain and bool(_HARMLESS_META.fullmatch(statement.command)) and name not in _DISPLAY
