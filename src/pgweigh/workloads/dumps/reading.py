"""What a dump needs of a server, found by reading it once."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pgweigh.builds import Build
from pgweigh.deadline import Deadline
from pgweigh.errors import BadInput
from pgweigh.script.dumps import compressor_of, is_archive, refuse_empty
from pgweigh.textfile import open_text
from pgweigh.workloads.dumps.unpacking import check_tar, cut_short, decompress, pg_restore

NAME = r'"(?:[^"\n]|"")+"|[a-z_][\w$]*'
_BLOCK = 1 << 20
_DEFINITION = re.compile(r"^(?:ALTER|GRANT|REVOKE|CREATE|SET|\\c|-- ).*", re.MULTILINE)
_COPY = re.compile(r"^COPY .* FROM stdin;\n", re.MULTILINE)
_END_OF_DATA = re.compile(r"^\\\.(?:\n|\Z)", re.MULTILINE)
_ROLES = re.compile(
    rf"(?:OWNER TO|OWNER =|AUTHORIZATION|FOR ROLE|^ALTER ROLE|GRANTED BY|MAPPING FOR"
    rf"|(?:GRANT|REVOKE|POLICY) .*? (?:TO|FROM)) '?((?:{NAME})(?:, (?:{NAME}))*)"
)
_TABLESPACE = re.compile(
    rf"(?:CREATE TABLESPACE|SET default_tablespace =|CREATE DATABASE .* TABLESPACE =) ({NAME})"
)
_DATABASE = re.compile(rf"CREATE DATABASE ({NAME}) WITH TEMPLATE = template0(.*);")
_OPTION = re.compile(rf"([A-Z_]+) = ('(?:[^']|'')*'|{NAME})")
_SETTING = re.compile(rf"ALTER (?:DATABASE|ROLE) .*? SET ({NAME}(?:\.\w+)*) TO ")
_PROPERTY = re.compile(
    rf"^(ALTER (?:ROLE (?:{NAME}) IN )?DATABASE) (?:{NAME})"
    r"""( (?:SET|OWNER) (?:'[^']*'|"[^"]*"|[^'";])*;)""",
    re.MULTILINE,
)
_EXTENSION = re.compile(rf"CREATE EXTENSION IF NOT EXISTS ({NAME})(?: WITH SCHEMA ({NAME}))?")
_CONNECT = re.compile(
    r"""\\c(?:onnect)? +(?:[\w$-]+|"[^"=:]+"|-reuse-previous=on "dbname='(?:[^'\\]|\\.)*'")\s*"""
)
_CLIENT_ENCODING = re.compile(r"SET client_encoding = ('\w+');")
_NOT_FOR_DATABASES = re.compile(r"'(?:SJIS|SHIFT_JIS_2004|BIG5|GBK|UHC|GB18030|JOHAB)'")


@dataclass(frozen=True)
class Database:
    name: str
    options: Mapping[str, str]
    """Of CREATE DATABASE, as SQL."""
    recorded: bool = True
    """Otherwise a plain dump has told only its encoding."""


@dataclass
class Dump:
    original: Path
    sql: Path
    major: int = 0
    """Of the server that it is from; 0 if it does not say."""
    source: Database | None = None
    """The database that was dumped, unless the dump makes and enters its own."""
    databases: list[Database] = field(default_factory=list)
    """Those that it makes and enters."""
    roles: set[str] = field(default_factory=set)
    tablespaces: set[str] = field(default_factory=set)
    places_tablespaces: bool = False
    """It says where they lie."""
    extensions: dict[str, str] = field(default_factory=dict)
    """Each with its schema."""
    schemas: set[str] = field(default_factory=set)
    settings: set[str] = field(default_factory=set)
    """The names of those that it gives to databases or roles."""


def read_dump(
    original: Path,
    scratch: Path,
    builds: Sequence[Build],
    deadline: Deadline,
    *,
    with_data: bool = True,
) -> Dump:
    """Whatever must be unpacked goes into `scratch`."""
    path, newest = original, max(builds, key=lambda build: build.major)
    if program := compressor_of(path):
        decompress(program, original, path := scratch / "unpacked", newest, deadline)
    refuse_empty(path, original)
    if not is_archive(path):
        return _survey(Dump(original, path), deadline)
    check_tar(path, original)
    sql = scratch / "plain.sql"
    options = [f"--file={sql}", *([] if with_data else ["--schema-only"])]
    pg_restore(options, path, original, newest, deadline)
    # With an empty list of objects, this is just the database.
    options = ["--file=-", "--create", f"--use-list={os.devnull}"]
    text = pg_restore(options, path, original, newest, deadline).decode(errors="surrogateescape")
    with sql.open("a", encoding="utf-8", errors="surrogateescape") as file:
        file.writelines(f'{head} :"DBNAME"{tail}\n' for head, tail in _PROPERTY.findall(text))
    dump = _survey(Dump(original, sql), deadline)
    for line in text.splitlines():
        if found := _DATABASE.fullmatch(line):
            dump.source = _database(found)
            dump.tablespaces.update(map(unquoted, _TABLESPACE.findall(line)))
    return dump


def pieces(path: Path) -> Iterator[tuple[str, bool]]:
    """The text, and for each piece whether it is SQL and not the data of a COPY."""
    is_sql = True
    with open_text(path, "dump") as file:
        while block := file.read(_BLOCK) + file.readline():
            start = 0
            while found := (_COPY if is_sql else _END_OF_DATA).search(block, start):
                yield block[start : found.end()], is_sql
                start, is_sql = found.end(), not is_sql
            yield block[start:], is_sql


def unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name[0] == '"' else name


def _survey(dump: Dump, deadline: Deadline) -> Dump:
    unfinished, is_sql, has_statements = 0, True, False
    for text, is_sql in pieces(dump.sql):
        deadline.check(f"the reading of {dump.original.name}")
        if not is_sql:
            if "\n-- Data for Name: " in text and dump.original.is_dir():
                raise cut_short(dump.original, "The file of a table's data lacks its end.")
            continue
        has_statements |= ";" in text
        for line in map(str.rstrip, _DEFINITION.findall(text)):
            if line.startswith("-- Dumped from database version "):
                dump.major = dump.major or int(re.findall(r"\d+", f"{line} 0")[0])
            elif line.startswith(("-- Dumped by pg_dump ", "-- PostgreSQL database cluster dump")):
                unfinished += -1 if line.endswith("complete") else 1
            elif line == "-- PostgreSQL database dump complete":
                unfinished -= 1
            elif not line.startswith("--"):
                _note(dump, line)
    if unfinished > 0 or not (is_sql and has_statements):
        raise cut_short(dump.original, 'It does not end with "PostgreSQL database dump complete".')
    if dump.databases:
        dump.source = None
    return dump


def _note(dump: Dump, line: str) -> None:
    dump.roles.update(map(unquoted, re.findall(NAME, ", ".join(_ROLES.findall(line)))))
    if found := _TABLESPACE.match(line):
        dump.tablespaces.add(unquoted(found[1]))
        dump.places_tablespaces |= line.startswith("CREATE TABLESPACE")
    if found := _DATABASE.fullmatch(line):
        dump.databases.append(_database(found))
    elif found := _SETTING.match(line):
        dump.settings.add(found[1].replace('"', "").lower())
    elif found := _EXTENSION.match(line):
        dump.extensions[unquoted(found[1])] = unquoted(found[2] or "public")
    elif found := re.match(rf"CREATE SCHEMA (?:IF NOT EXISTS )?({NAME})", line):
        dump.schemas.add(unquoted(found[1]))
    elif (found := _CLIENT_ENCODING.match(line)) and not _NOT_FOR_DATABASES.match(found[1]):
        dump.source = dump.source or Database("postgres", {"ENCODING": found[1]}, recorded=False)
    elif re.match(r"\\c(?:onnect)? ", line) and not _CONNECT.fullmatch(line):
        raise BadInput(
            "the dump's \\connect may lead to another server",
            hint="Let it name only a database: pgweigh starts its own servers.",
            where=str(dump.original),
        )


def _database(statement: re.Match[str]) -> Database:
    options = dict(_OPTION.findall(statement[2]))
    kept = ("ENCODING", "LOCALE", "LC_", "ICU_", "BUILTIN_", "TABLESPACE")
    return Database(unquoted(statement[1]), {k: options[k] for k in options if k.startswith(kept)})
