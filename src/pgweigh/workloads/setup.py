"""Filling a new cluster: its database, its extensions, and the scripts and dumps of `setup`."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from pgweigh.cluster import Player, Psql, Server
from pgweigh.cluster.psql import quote_name
from pgweigh.errors import BadInput
from pgweigh.script import is_dump
from pgweigh.study import script_texts
from pgweigh.workloads.dumps import Dump, read_dump, restore
from pgweigh.workloads.snapshots import setup_group

if TYPE_CHECKING:
    from pgweigh.workloads.context import PointContext

_MAKES_DATABASE = re.compile(r"\bcreate\s+database\b|\bcreatedb\b", re.IGNORECASE)
_MAKES_EXTENSION = re.compile(r'\bcreate\s+extension\s+(?:if\s+not\s+exists\s+)?"?([\w-]+)', re.I)
_DATABASES = "SELECT datname FROM pg_catalog.pg_database WHERE NOT datistemplate ORDER BY 1"


def fill_cluster(
    context: PointContext, server: Server, first: Callable[[Server], object] | None
) -> None:
    """`first` makes the kind's own tables."""
    spec = context.spec
    dumps = {path: _dump(context, path) for path in spec.setups if is_dump(path)}
    texts = "\n".join([*script_texts(spec), *(dump.definitions for dump in dumps.values())])
    own = {name.lower() for name in _MAKES_EXTENSION.findall(texts)}
    extensions = [name for name in server.build.extensions if name.lower() not in own]
    for each in spec.extensions:
        extensions += (
            sorted(c.stem for c in each.glob("*.control")) if isinstance(each, Path) else [each]
        )

    def furnish() -> None:
        with Psql(context.client, server) as psql:
            for name in extensions:
                psql.command(f"CREATE EXTENSION IF NOT EXISTS {quote_name(name)} CASCADE;")
        if first:
            first(server)

    if spec.database and not _MAKES_DATABASE.search(texts):
        with Psql(context.client, server) as psql:
            if [spec.database] not in psql.ask(_DATABASES):
                psql.command(f"CREATE DATABASE {quote_name(spec.database)};")
        server.use_database(spec.database)
    began_in = server.database
    furnish()
    for path in spec.setups:
        with Psql(
            context.client, server, directory=path.parent, variables=context.variables
        ) as psql:
            if path in dumps:
                restore(dumps[path], psql)
            else:
                Player(psql, context.load(path), context.study.options.seed).play_all("the set-up")
            if not psql.ended:
                psql.command("\\echo :DBNAME")
                server.use_database(psql.printed().removesuffix("\n"))
        if spec.vacuum and path in list(dumps)[-1:]:
            _vacuum(context, server)
    if spec.database:
        _move_to(context, server, spec.database)
    if server.database != began_in:
        furnish()


def _dump(context: PointContext, path: Path) -> Dump:
    builds = [context.client, *(side.build for side in context.sides)]
    return context.snapshots.derived(
        setup_group(context.study, context.point),
        path,
        lambda scratch: read_dump(path, scratch, builds, context.deadline),
    )


def _databases(context: PointContext, server: Server) -> list[str]:
    with Psql(context.client, server) as psql:
        return [row[0] for row in psql.ask(_DATABASES)]


def _vacuum(context: PointContext, server: Server) -> None:
    for database in _databases(context, server):
        with Psql(context.client, server, database=database) as psql:
            psql.command("VACUUM ANALYZE;")


def _move_to(context: PointContext, server: Server, database: str) -> None:
    if database not in (known := _databases(context, server)):
        raise BadInput(
            f'the set-up does not make the database "{database}"',
            hint=f'Set "database" to one of: {", ".join(known)}.',
        )
    server.use_database(database)
