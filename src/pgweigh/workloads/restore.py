"""The `restore` kind: a dump goes into a fresh cluster, through pg_restore or psql."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from pgweigh import process
from pgweigh.builds import Build
from pgweigh.cluster import Psql, Server, tree_bytes
from pgweigh.cluster.datadir import SUPERUSER
from pgweigh.errors import BadInput, RunFailed
from pgweigh.model import Point
from pgweigh.script.dumps import compressor_of, is_archive, refuse_empty
from pgweigh.study import BaseWorkload, Study, fields
from pgweigh.workloads.base import RoundContext, Session, Step, Work
from pgweigh.workloads.context import PointContext, Side
from pgweigh.workloads.dumps.reading import Dump
from pgweigh.workloads.dumps.unpacking import check_tar
from pgweigh.workloads.long_steps import LongWorkload
from pgweigh.workloads.reserved_options import has_option, refuse_reserved

_PLAIN = ("--format=plain", "--format=p", "-Fp")
_ONE_TRANSACTION = ("--single-transaction", "-1")
_RESERVED = ("-d", "--dbname", "-h", "--host", "-p", "--port", "-f", "--file", "-l", "--list")
_GROWTH = 4
"""From a given dump to tables, indexes and WAL. Compression can make it far more."""
_TAKE_VALUES = "FIjLnNPStTU"
_OTHER_DATABASE = """
SELECT datname FROM pg_catalog.pg_database
WHERE oid >= 16384 AND datname NOT IN ('postgres', pg_catalog.current_database())
"""


@dataclass(frozen=True)
class Restorable:
    path: Path
    plain: bool
    args: tuple[str, ...]
    """For the program that restores it."""


class RestoreSpec(BaseWorkload):
    once_a_round = True
    runs_own_programs = True

    dump: fields.File | None = None
    args: fields.Arguments = ()

    def check_keys(self) -> None:
        super().check_keys()
        if not (self.dump or self.setup):
            raise BadInput('a restore needs the key "dump" or "setup"')


class Restore(LongWorkload[RestoreSpec]):
    Spec = RestoreSpec
    labels = ("restore",)
    meaningless = ("reset", "warmup")

    @classmethod
    def inspect(cls, spec: RestoreSpec, study: Study, point: Point) -> list[str]:
        refuse_reserved("pg_restore", spec.args, _RESERVED, _TAKE_VALUES)
        plain = _given_dump(spec.dump, spec.args).plain if spec.dump else _wants_plain(spec.args)
        program = "psql" if plain else "pg_restore"
        source = spec.dump or "the baseline's dump of the set-up"
        return [*super().inspect(spec, study, point), f"{program} of {source}"]

    def set_up(self) -> None:
        context, args = self.context, self.spec.args
        # With data, the client decompresses beside the server, and indexes are built in parallel.
        schema_only = has_option(args, ("-s", "--schema-only"), _TAKE_VALUES)
        self.serial = schema_only and not has_option(args, ("-j", "--jobs"), _TAKE_VALUES)
        if self.spec.dump is None:
            self._dump_the_setup()
            return
        self.dump = _given_dump(self.spec.dump, self.spec.args)
        path = self.dump.path
        dump, plan = context.read_dump(path, with_data=False), context.plan_set_up()
        if dump.places_tablespaces:
            raise BadInput(
                "the dump would create tablespaces in the directories of its own server",
                hint="Dump it again with --no-tablespaces.",
                where=str(path),
            )
        plan = replace(plan, dumps={**plan.dumps, path: self._needs(dump)})
        self._make_targets(lambda server: plan.fill(server, None))
        size = tree_bytes(path) if path.is_dir() else path.stat().st_size
        self.round_bytes = max(map(tree_bytes, self._targets.values())) + _GROWTH * size

    def _needs(self, dump: Dump) -> Dump:
        """Less the databases that the timed program makes itself."""
        creates = has_option(self.spec.args, ("-C", "--create"), _TAKE_VALUES)
        return replace(dump, databases=[], source=None if creates else dump.source)

    def _make_targets(self, prepare: Callable[[Server], None]) -> None:
        context = self.context

        def target(side: Side) -> Path:
            def make(path: Path) -> None:
                initial = context.snapshots.initial(side.build)
                with context.deriving(initial, path, side, sealed=True) as server:
                    prepare(server)

            return context.snapshots.get(self, ("target", side.name), make)

        self._targets = context.on_all_sides(target)

    def _dump_the_setup(self) -> None:
        context, baseline = self.context, self.context.sides[0]
        for side in context.sides:
            if side.build.major < baseline.build.major:
                raise BadInput(
                    f'build "{side.name}" is too old to restore a dump of "{baseline.name}"',
                    hint="Make the oldest build the baseline.",
                )
        source = context.set_up(baseline)
        self.round_bytes = tree_bytes(source)
        self.require_room(2 * self.round_bytes, "a copy of the set-up and its dump")
        files = context.snapshots.get(self, "dump", lambda path: self._write_dump(source, path))
        plain = _wants_plain(self.spec.args)
        args = tuple(word for word in self.spec.args if not plain or word in _ONE_TRANSACTION)
        self.dump = Restorable(files / "dump", plain, args)
        roles = (files / "roles").read_text(encoding="utf-8", errors="surrogateescape")
        roles = roles.replace(f"\nCREATE ROLE {SUPERUSER};\n", "\n")
        schema = context.read_dump(files / "schema", with_data=False)
        plan = replace(context.plan_set_up(), dumps={files: self._needs(schema)})

        def prepare(server: Server) -> None:
            argv, feed = [*_psql(context), "--file=-"], roles.encode(errors="surrogateescape")
            process.run(argv, env=_environment(context.client, server), feed=feed)
            plan.make_room(server)

        self._make_targets(prepare)

    def _write_dump(self, source: Path, files: Path) -> None:
        context, baseline = self.context, self.context.sides[0]
        # Not compressed, since a build may lack the library.
        options = ["--format=custom", "--compress=0"]
        if _wants_plain(self.spec.args):
            options = [word for word in self.spec.args if word not in _ONE_TRANSACTION]
        with context.copy_of(source, baseline) as server:
            server.start()
            with Psql(context.client, server) as psql:
                other = psql.ask_value(_OTHER_DATABASE)
            if other:
                raise BadInput(
                    f'the set-up makes the database "{other}", which would not be restored',
                    hint='Let it fill one database, or give a "dump".',
                    where=str(self.spec.setups[-1]),
                )
            for program, words in (
                ("pg_dump", [*options, f"--file={files / 'dump'}"]),
                ("pg_dump", ["--schema-only", "-Fc", "-Z0", f"--file={files / 'schema'}"]),
                ("pg_dumpall", ["--roles-only", f"--file={files / 'roles'}"]),
            ):
                process.run(
                    [baseline.build.program(program), *words],
                    env=_environment(baseline.build, server),
                    deadline=context.deadline,
                )

    def open(self, side: Side, round_: RoundContext) -> RestoreSession:
        return RestoreSession(self, side, round_, self._targets[side.name])


class RestoreSession(Session):
    def __init__(self, workload: Restore, side: Side, round_: RoundContext, target: Path) -> None:
        super().__init__(workload.context, side, round_)
        self._dump = workload.dump
        self._target = target

    def begin(self) -> None:
        self.server = self.copy_of(self._target)
        self.server.start()

    def run(self, step: Step, executions: int) -> Work:
        dump = self._dump
        build = self.context.client if dump.plain else self.side.build
        if dump.plain:
            argv = [*_psql(self.context), *dump.args, "--file", dump.path]
        else:
            own = ["--exit-on-error", f"--dbname={self.server.database}", str(dump.path)]
            argv = [build.program("pg_restore"), *dump.args, *own]
        status, span = self.run_client(argv, build.env)
        if status:
            raise RunFailed(
                f'the restore failed on build "{self.side.name}"',
                detail=process.tail(self.printed(), 6),
                hint='Nothing in a dump may fail. Make the roles that it needs in "setup", '
                'or add --no-owner and --no-acl to "args".',
            )
        return Work(1, [span])


def _environment(client: Build, server: Server) -> dict[str, str]:
    return {**client.env, **server.client_environment()}


def _psql(context: PointContext) -> list[str | Path]:
    return [context.client.program("psql"), "-Xqw", "--set=ON_ERROR_STOP=1", "--output=/dev/null"]


def _wants_plain(args: tuple[str, ...]) -> bool:
    return any(word in _PLAIN for word in args)


def _given_dump(path: Path, args: tuple[str, ...]) -> Restorable:
    refuse_empty(path)
    if path.is_dir() or is_archive(path):
        check_tar(path, path)
        return Restorable(path, False, args)
    if compressor_of(path):
        raise BadInput(f"the dump {path} is compressed", hint="Unpack it first.")
    if extra := [word for word in args if word not in (*_ONE_TRANSACTION, *_PLAIN)]:
        raise BadInput(
            f"{extra[0]} is for pg_restore, but {path.name} is a plain dump",
            hint="psql restores all of it, and takes only --single-transaction.",
        )
    return Restorable(path, True, tuple(word for word in args if word in _ONE_TRANSACTION))
