"""Tablespaces are made within the cluster: at their own location, servers would share them."""

from __future__ import annotations

import dataclasses
import re

from pgweigh.builds import Build
from pgweigh.cluster import Psql
from pgweigh.cluster.psql import quote_name
from pgweigh.script import Script, Statement

_IN_PLACE = "SET allow_in_place_tablespaces = on;"
_IN_PLACE_SINCE = {10: 22, 11: 17, 12: 12, 13: 8, 14: 5}
_LOCATION = re.compile(
    r"""(\bcreate\s+tablespace\s+(?:"[^"]+"|\S+)\s.*?\blocation\s*)(?:[e:]?'(?:[^']|'')*'|:\w+)""",
    re.IGNORECASE | re.DOTALL,
)
_NOTE = "Tablespaces lie on the disk of the clusters, whatever their LOCATION."


def can_be_in_place(build: Build) -> bool:
    minor = re.match(r"\d+\.(\d+)", build.info.version)
    return int(minor[1] if minor else 0) >= _IN_PLACE_SINCE.get(build.major, 0)


def create_tablespace(psql: Psql, name: str) -> None:
    server, quoted = psql.server, quote_name(name)
    if can_be_in_place(server.build):
        psql.command(f"{_IN_PLACE} CREATE TABLESPACE {quoted} LOCATION '';")
    else:  # copies of the cluster take it in
        location = server.workspace.socket_directory()
        psql.command(f"CREATE TABLESPACE {quoted} LOCATION '{location}';")
    psql.command(f"GRANT CREATE ON TABLESPACE {quoted} TO PUBLIC;")


def with_tablespaces_in_place(script: Script) -> Script:
    statements = tuple(map(_in_place, script.statements))
    if statements == script.statements:
        return script
    return dataclasses.replace(script, statements=statements, notes=(*script.notes, _NOTE))


def _in_place(statement: Statement) -> Statement:
    if statement.command != "CREATE" or not (found := _LOCATION.match(statement.body.lstrip())):
        return statement
    text = statement.text.replace(found[0], f"{found[1]}''")
    return dataclasses.replace(statement, text=f"{_IN_PLACE} {text}")
