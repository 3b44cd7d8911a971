"""Filling a new cluster: its database, its extensions, and the scripts and dumps of `setup`."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pgweigh.builds import Build
from pgweigh.cluster import Player, Psql, Server
from pgweigh.cluster.psql import quote_name
from pgweigh.errors import BadInput
from pgweigh.script import Script
from pgweigh.study import BaseWorkload, script_texts
from pgweigh.workloads.dumps import databases, restoring
from pgweigh.workloads.dumps.reading import Database, Dump

_MAKES_DATABASE = r"\bcreate\s+database\b|\bcreatedb\b"
_MAKES_EXTENSION = re.compile(r'\bcreate\s+extension\s+(?:if\s+not\s+exists\s+)?"?([\w-]+)', re.I)
_NO_LOCALE = (
    "{} records neither the locale nor the settings of its database, so initdb's are used. "
    "pg_dump records them with --create or --format=custom."
)
_DATABASES = "SELECT datname FROM pg_catalog.pg_database WHERE NOT datistemplate ORDER BY 1"


@dataclass(frozen=True)
class SetUp:
    spec: BaseWorkload
    dumps: Mapping[Path, Dump]
    """Those of `setup`, and after them any that the workload itself will restore."""
    client: Build
    variables: Mapping[str, str]
    seed: int
    load: Callable[[Path], Script]
    say: Callable[[str], None]

    def hidden_settings(self, settings: Mapping[str, str]) -> tuple[str, ...]:
        """Those of a server that the dumps' own would outrank."""
        own = set[str]().union(*(dump.settings for dump in self.dumps.values()))
        return tuple(sorted(own & {name.lower() for name in settings}))

    def fill(self, server: Server, first: Callable[[Server], object] | None) -> None:
        """`first` makes the kind's own tables."""
        spec, dumps = self.spec, self.dumps
        texts = "\n".join(script_texts(spec))
        made = self._make_databases(server, texts)
        began_in = server.database
        self._furnish(server, texts, first)
        for path in spec.setups:
            if path in dumps:
                self._prepare_for(dumps[path], server, made)
                self._restore(dumps[path], server)
            else:
                with Psql(
                    self.client, server, directory=path.parent, variables=self.variables
                ) as psql:
                    Player(psql, self.load(path), self.seed).play_all("the set-up")
                    _stay(psql)
            if spec.vacuum and path in [each for each in spec.setups if each in dumps][-1:]:
                for database in self._databases(server):
                    with databases.own_session(self.client, server, database) as psql:
                        restoring.vacuum(psql)
        if spec.database:
            self._move_to(server, spec.database)
        if server.database != began_in:
            self._furnish(server, texts, first)
        for path, dump in dumps.items():
            if path not in spec.setups:
                self._prepare_for(dump, server, made)

    def make_room(self, server: Server) -> None:
        """Only the databases and tablespaces that the dumps need."""
        made = self._make_databases(server, "")
        for dump in self.dumps.values():
            self._prepare_for(dump, server, made)

    def _make_databases(self, server: Server, texts: str) -> dict[str, Database]:
        """Before all else, so that earlier scripts run in the database of a later dump."""
        wanted: dict[str, tuple[Dump, Database]] = {}
        for dump in self.dumps.values():
            restoring.refuse_newer(dump, server.build)
            wanted |= {each.name: (dump, each) for each in dump.databases}
        others_make = wanted or re.search(_MAKES_DATABASE, texts, re.IGNORECASE)
        home = None if others_make else self.spec.database
        sources = [(dump, dump.source) for dump in self.dumps.values() if dump.source]
        if sources:
            dump, source = max(sources, key=lambda pair: _tells(pair[1]))
            # The name of a database in another encoding may not be UTF-8.
            home = home or (source.name if source.name.isprintable() else "postgres")
            wanted.setdefault(home, (dump, source))
            if not source.recorded and not wanted.keys() - {home}:
                self.say(_NO_LOCALE.format(dump.original.name))
        made = {}
        for name, (dump, like) in wanted.items():
            by_script = rf"""(?:{_MAKES_DATABASE})[^;\n]*?[\s"']{re.escape(name)}(?![\w$])"""
            if name != "template1" and not re.search(by_script, texts, re.IGNORECASE):
                databases.make_database(self.client, server, dump, like, name)
                made[name] = like
        if home and not sources and home not in self._databases(server):
            with Psql(self.client, server) as psql:
                psql.command(f"CREATE DATABASE {quote_name(home)};")
        if home and (home in made or not sources):
            server.use_database(home)
        return made

    def _furnish(
        self, server: Server, texts: str, first: Callable[[Server], object] | None
    ) -> None:
        own = {name.lower() for name in _MAKES_EXTENSION.findall(texts)}
        own.update(*(map(str.lower, dump.extensions) for dump in self.dumps.values()))
        names = [name for name in server.build.extensions if name.lower() not in own]
        for each in self.spec.extensions:
            names += (
                sorted(c.stem for c in each.glob("*.control")) if isinstance(each, Path) else [each]
            )
        with databases.own_session(self.client, server) as psql:
            for name in names:
                psql.command(f"CREATE EXTENSION IF NOT EXISTS {quote_name(name)} CASCADE;")
        if first:
            first(server)

    def _prepare_for(self, dump: Dump, server: Server, made: Mapping[str, Database]) -> None:
        with databases.own_session(self.client, server) as psql:
            restoring.make_tablespaces(dump, psql)
        targets = {each.name: each for each in dump.databases if each.name != "template1"}
        if dump.source and dump.source.recorded:
            targets[server.database] = dump.source
        for name, like in targets.items():
            if name not in self._databases(server):
                databases.make_database(self.client, server, dump, like, name)
            elif made.get(name) != like:
                databases.require_like(self.client, server, dump, like, name)
            databases.move_to_tablespace(self.client, server, like, name)

    def _restore(self, dump: Dump, server: Server) -> None:
        with databases.own_session(self.client, server) as psql:
            restoring.make_roles(dump, psql)
            restoring.restore(dump, psql, self.say)
            _stay(psql)
        databases.reset_settings(self.client, server, self.hidden_settings(server.settings))

    def _databases(self, server: Server) -> list[str]:
        with Psql(self.client, server) as psql:
            return [row[0] for row in psql.ask(_DATABASES)]

    def _move_to(self, server: Server, database: str) -> None:
        if database not in (known := self._databases(server)):
            raise BadInput(
                f'the set-up does not make the database "{database}"',
                hint=f'Set "database" to one of: {", ".join(known)}.',
            )
        server.use_database(database)


def _tells(database: Database) -> tuple[bool, bool]:
    return database.recorded, database.recorded or "'UTF8'" not in database.options.values()


def _stay(psql: Psql) -> None:
    """Later clients connect where this one is."""
    if not psql.ended:
        psql.command("\\echo :DBNAME")
        psql.server.use_database(psql.printed().removesuffix("\n"))
