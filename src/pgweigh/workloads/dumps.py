"""A dump in any format, restored into a server that lacks its roles and may be older."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pgweigh import process
from pgweigh.builds import Build
from pgweigh.cluster import Psql
from pgweigh.cluster.psql import encode, quote_name
from pgweigh.deadline import Deadline
from pgweigh.errors import BadInput, RunFailed
from pgweigh.script.dumps import compressor_of, is_archive
from pgweigh.textfile import open_text

_BLOCK = 1 << 20
_NAME = r'"(?:[^"\n]|"")+"|[a-z_][\w$]*'
_DEFINITION = re.compile(r"\n(?:ALTER|GRANT|REVOKE|CREATE|SET SESSION) [^\n]*")
_ROLES = re.compile(
    rf"(?:OWNER TO|OWNER =|AUTHORIZATION|FOR ROLE|GRANTED BY|MAPPING FOR"
    rf"|(?:GRANT|REVOKE|POLICY) .*? (?:TO|FROM)) '?((?:{_NAME})(?:, (?:{_NAME}))*)"
)
_VERSION = re.compile(r"^-- Dumped from database version (\d+)", re.MULTILINE)
_HARMLESS = re.compile(
    r'ERROR: (?:(?:role|schema|database) ".*" already exists|unrecognized configuration parameter'
    r'|invalid value for parameter "default_tablespace"|current user cannot be dropped'
    r"|cannot drop the currently open database)"
)
_MISSING = re.compile(r"ERROR: .* does not exist")


@dataclass(frozen=True)
class Dump:
    original: Path
    sql: Path
    major: int
    """Of the server that it is from; 0 if it does not say."""
    roles: frozenset[str]
    definitions: str
    """The lines that create databases and extensions."""


def read_dump(original: Path, scratch: Path, builds: Sequence[Build], deadline: Deadline) -> Dump:
    """Whatever must be unpacked goes into `scratch`."""
    path, newest = original, max(builds, key=lambda build: build.major)
    if program := compressor_of(path):
        path = _unpacked(program, original, scratch / "unpacked", newest, deadline)
    if is_archive(path):
        argv: process.Argv = [newest.program("pg_restore"), f"--file={scratch / 'plain.sql'}", path]
        finished = process.run(argv, env=newest.env, deadline=deadline, check=False)
        if finished.status:
            newer = "unsupported version" in finished.errors
            raise BadInput(
                "the dump is from a newer release than any build"
                if newer
                else "pg_restore cannot read the dump",
                detail=process.tail(finished.errors, 3),
                hint="Make it again" + f" with the pg_dump of {newest.major}" * newer + ".",
                where=str(original),
            )
        path = scratch / "plain.sql"
    major, roles, definitions = 0, set(), []
    for block in _blocks(path):
        major = major or int(found[1] if (found := _VERSION.search(block[:4096])) else 0)
        for line in _DEFINITION.findall(f"\n{block}"):
            definitions += [line] * line.startswith(("\nCREATE DATABASE", "\nCREATE EXTENSION"))
            roles.update(re.findall(_NAME, ", ".join(_ROLES.findall(line))))
    names = (name[1:-1].replace('""', '"') if name[0] == '"' else name for name in roles)
    return Dump(original, path, major, frozenset(names), "".join(definitions))


def _unpacked(program: str, path: Path, target: Path, build: Build, deadline: Deadline) -> Path:
    search = f"{os.environ.get('PATH', os.defpath)}:{build.bindir}"
    if not shutil.which(program, path=search):
        hint = f"Install {program}, or unpack the file first."
        raise BadInput(f"the dump is compressed with {program}", hint=hint, where=str(path))
    with path.open("rb") as packed, target.open("wb") as output:
        unpacker = process.spawn(
            [program, "-dcq"],
            env={"PATH": search},
            stdin=packed,
            stdout=output,
            stderr=subprocess.DEVNULL,
        )
    try:
        process.wait_for_end(unpacker, deadline, f"the unpacking of {path.name}")
    finally:
        process.kill(unpacker)
    if unpacker.returncode:
        hint = "Check that the file is whole, and that the disk has room."
        raise BadInput(f"{program} cannot unpack the dump", hint=hint, where=str(path))
    return target


def _blocks(path: Path) -> Iterator[str]:
    with open_text(path, "dump") as file:
        while block := file.read(_BLOCK) + file.readline(_BLOCK):
            yield block


def restore(dump: Dump, psql: Psql) -> None:
    build = psql.server.build
    if dump.major > build.major:
        raise BadInput(
            f'the dump is from PostgreSQL {dump.major}, which is newer than build "{build.name}"',
            hint="Dump the database from a server that is no newer than any build.",
            where=str(dump.original),
        )
    known = {row[0] for row in psql.ask("SELECT rolname FROM pg_catalog.pg_roles")}
    for role in sorted(dump.roles - known):
        if not role.startswith("pg_"):
            psql.command(f"CREATE ROLE {quote_name(role)} LOGIN;")
    try:
        reply = psql.send(map(encode, _blocks(dump.sql)), f"the dump {dump.original.name}")
    except BadInput:  # psql waits for more
        message, hint = "the dump was cut short", "Make it again."
        raise BadInput(message, hint=hint, where=str(dump.original)) from None
    failures = dict(zip(reply.error_lines, reply.errors, strict=True))
    dropping = _lines_that_drop(dump.sql, {n for n, e in failures.items() if _MISSING.match(e)})
    for line, error in failures.items():
        if not _HARMLESS.match(error) and line not in dropping:
            raise RunFailed(
                f'the dump could not be restored on build "{build.name}"',
                detail=error,
                hint="Give the build what the dump needs, in an earlier --setup or as an "
                "extension, or leave that object out of the dump.",
                where=f"{dump.original}" + f":{line + 1}" * (dump.sql == dump.original),
            )
    if reply.ended:
        raise RunFailed("psql ended during the dump", process.tail(reply.messages, 4))


def _lines_that_drop(path: Path, numbers: set[int]) -> set[int]:
    """pg_dump --clean begins by dropping what an empty database does not have."""
    with open_text(path, "dump") as file:
        lines = zip(range(max(numbers, default=-1) + 1), file, strict=False)
        return {n for n, line in lines if n in numbers and re.search(r"\bDROP ", line)}
