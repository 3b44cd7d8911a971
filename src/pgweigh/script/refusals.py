"""Commands that would wait for ever, or leave the server that pgweigh started."""

from __future__ import annotations

import re
from collections.abc import Mapping
from difflib import get_close_matches

from pgweigh.errors import BadInput
from pgweigh.script import meta
from pgweigh.script.meta import Meta
from pgweigh.script.statement import Statement
from pgweigh.script.tokens import solid_tokens, unquote

_INTERACTIVE = {
    "prompt": "Use \\set, or give the value with -v NAME=VALUE.",
    "password": "Remove it; pgweigh's servers need no password.",
    "edit": "Put the statement in the script.",
    "ef": "Put CREATE OR REPLACE FUNCTION in the script.",
    "ev": "Put CREATE OR REPLACE VIEW in the script.",
}
_PGBENCH_ONLY = ("sleep", "setshell", "shell", "aset")
_PGBENCH_EXPRESSION = re.compile(r"\b(?:random|permute|hash)(?:_\w+)?\s*\(\s*[^\s)]")
_USE_PGBENCH = "Run a pgbench script with --pgbench FILE, and give its tables with --setup FILE."
_URI = ("postgres://", "postgresql://")


def check_meta(command: Meta, where: str, variables: Mapping[str, str]) -> None:
    name = command.name
    values = meta.arguments(command.argument, variables)

    def refuse(message: str, hint: str) -> BadInput:
        return BadInput(message, detail=command.text[:200], hint=hint, where=where)

    if name in _INTERACTIVE:
        raise refuse(f"\\{name} waits for a person", _INTERACTIVE[name])
    if not meta.is_known(name):
        raise refuse(f"psql has no command \\{name[:40]}", _hint_for_unknown(name))
    if re.search(r"--\s*pgweigh\s*:", command.argument) and name not in ("echo", "warn", "!"):
        raise refuse("mark after a meta-command", "Put the mark on a line of its own.")
    if name == "watch" and not any(re.fullmatch(r"c(ount)?=0*[1-9]\d*", v or "") for v in values):
        raise refuse("\\watch without a count never ends", "Add count=N, or remove it.")
    if name == "set" and _PGBENCH_EXPRESSION.search(re.sub("'.*'|`.*`", "", command.argument)):
        hint = f"{_USE_PGBENCH} If you mean plain text, put the value in quotes."
        raise refuse("this \\set has a pgbench expression, which psql would not compute", hint)
    if name == "connect":
        _check_connect(command, values, where)
    if name == "copy" and meta.copy_source(command.argument) == "pstdin":
        raise refuse("\\copy from pstdin has no input here", "Name a file, or use `from stdin`.")
    if name == "set" and values[:1] in (["SINGLESTEP"], ["SINGLELINE"]):
        value = "".join(part or "on" for part in values[1:])
        if meta.parse_boolean(value) is not False:
            raise refuse(f"{values[0]} changes how psql reads a script", "Remove this line.")


def check_data(statement: Statement) -> None:
    words = [unquote(t.text).lower() for t in solid_tokens(statement.body or statement.argument)]
    options = words[words.index("from") :] if "from" in words else []
    if "binary" in options or "binary" in words[: 2 if statement.body else 1]:
        raise BadInput(
            "binary COPY cannot read its data from the script",
            hint="Put the data in a file, and use \\copy ... from 'FILE'.",
            where=statement.where,
        )
    if statement.terminator in ("watch", "parse", "gdesc") or "\n\\if" in "\n" + statement.body:
        raise BadInput(
            "cannot tell how much data this COPY reads",
            hint="Write a plain COPY ... FROM stdin that ends with a semicolon.",
            where=statement.where,
        )


def _check_connect(command: Meta, values: list[str | None], where: str) -> None:
    target = [value and value.strip('"') for value in values]
    reuses = True
    if target and (target[0] or "").startswith("-reuse-previous="):
        reuses = bool(meta.parse_boolean((target.pop(0) or "").partition("=")[2]))
    database = target[0] if target else "-"
    if database is None and re.fullmatch(r':"?DBNAME"?', command.argument.split()[0]):
        database = "-"
    if database is None:
        raise BadInput(
            "cannot tell where \\connect leads",
            detail=command.text,
            hint="Name the database, or set the variable with a plain \\set or with -v.",
            where=where,
        )
    # pg_dump writes this form for a database whose name needs quoting.
    explicit = command.argument.startswith("-reuse-previous=")
    only_name = explicit and re.fullmatch(r"dbname='(?:[^'\\]|\\.)*'", database)
    is_conninfo = ("=" in database and not only_name) or database.startswith(_URI)
    if not reuses or is_conninfo or any(part != "-" for part in target[2:4]):
        raise BadInput(
            "\\connect may lead to another server",
            detail=command.text,
            hint="Give only a database and a user: pgweigh starts its own servers.",
            where=where,
        )


def _hint_for_unknown(name: str) -> str:
    if name in _PGBENCH_ONLY:
        return _USE_PGBENCH
    if name in (".", "N"):
        return "This looks like COPY data, but no COPY ... FROM stdin; comes before it."
    nearest = get_close_matches(name[:40].lower(), sorted(meta.KNOWN), 1)
    return f"Did you mean \\{nearest[0]}?" if nearest else "Remove it, or put it in quotes."
