"""The `restore` kind: a dump goes into a fresh cluster, through pg_restore or psql."""

from __future__ import annotations

import time
from dataclasses import dataclass
from pathlib import Path

from pgweigh import process
from pgweigh.builds import Build
from pgweigh.cluster import Psql, Server, tree_bytes
from pgweigh.cluster.datadir import SUPERUSER
from pgweigh.errors import BadInput, RunFailed
from pgweigh.model import Point
from pgweigh.study import RestoreWorkload, Study, workload_at
from pgweigh.workloads.base import Occasion, Step, Work
from pgweigh.workloads.long_steps import LongWorkload, timed_snapshot
from pgweigh.workloads.programs import ProgramSession
from pgweigh.workloads.reserved_options import refuse_reserved
from pgweigh.workloads.stage import Side, Stage

_PLAIN = ("--format=plain", "--format=p", "-Fp")
_ONE_TRANSACTION = ("--single-transaction", "-1")
_RESERVED = ("-d", "--dbname", "-h", "--host", "-p", "--port", "-f", "--file", "-l", "--list")
_COMPRESSED = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\x04\x22\x4d\x18", b"\xfd7zXZ", b"BZh")
_GROWTH = 4
"""From a given dump to tables, indexes and WAL. Compression can make it far more."""
_DUMP_BYTES_PER_SECOND = 20e6


@dataclass(frozen=True)
class Dump:
    path: Path
    plain: bool
    args: tuple[str, ...]
    """For the program that restores it."""


class Restore(LongWorkload):
    labels = ("restore",)
    meaningless = ("reset", "warmup")

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        assert isinstance(stage.spec, RestoreWorkload)
        self._spec = stage.spec

    @classmethod
    def inspect(cls, study: Study, point: Point) -> list[str]:
        spec = workload_at(study, point)
        assert isinstance(spec, RestoreWorkload)
        refuse_reserved("pg_restore", spec.args, _RESERVED, "FIjLnNPStTU")
        plain = _given_dump(spec.dump, spec.args).plain if spec.dump else _wants_plain(spec.args)
        source = spec.dump or "the baseline's dump of the set-up"
        return [*super().inspect(study, point), f"{'psql' if plain else 'pg_restore'} of {source}"]

    def set_up(self) -> None:
        stage = self.stage
        if self._spec.dump is None:
            self._dump_the_setup()
            return
        self.dump = _given_dump(self._spec.dump, self._spec.args)
        self._targets = stage.on_all_sides(stage.set_up)
        path = self.dump.path
        size = tree_bytes(path) if path.is_dir() else path.stat().st_size
        needed = max(map(tree_bytes, self._targets.values())) + _GROWTH * size
        self.forecast(needed, size / _DUMP_BYTES_PER_SECOND, "reading the dump at 20 MB/s")

    def _dump_the_setup(self) -> None:
        stage, baseline = self.stage, self.stage.sides[0]
        for side in stage.sides:
            if side.build.major < baseline.build.major:
                raise BadInput(
                    f'build "{side.name}" is too old to restore a dump of "{baseline.name}"',
                    hint="Make the oldest build the baseline.",
                )
        source, seconds = timed_snapshot(lambda: stage.set_up(baseline))
        # The copy that is dumped, or the restored one, and the dump.
        self.forecast(2 * tree_bytes(source), seconds, "the set-up")
        files = stage.snapshots.get(self, "dump", lambda path: self._write_dump(source, path))
        plain = _wants_plain(self._spec.args)
        args = tuple(word for word in self._spec.args if not plain or word in _ONE_TRANSACTION)
        self.dump = Dump(files / "dump", plain, args)
        roles = (files / "roles").read_text(encoding="utf-8", errors="surrogateescape")
        roles = roles.replace(f"\nCREATE ROLE {SUPERUSER};\n", "\n")

        def with_roles(side: Side) -> Path:
            def make(path: Path) -> None:
                initial = stage.snapshots.initial(side.build)
                with stage.deriving(initial, path, side) as server:
                    argv = [*_psql(stage), "--file=-"]
                    feed = roles.encode(errors="surrogateescape")
                    process.run(argv, env=_environment(stage.client, server), feed=feed)

            return stage.snapshots.get(self, ("target", side.name), make)

        self._targets = stage.on_all_sides(with_roles)

    def _write_dump(self, source: Path, files: Path) -> None:
        stage, baseline = self.stage, self.stage.sides[0]
        # Not compressed, since a build may lack the library.
        options = ["--format=custom", "--compress=0"]
        if _wants_plain(self._spec.args):
            options = [word for word in self._spec.args if word not in _ONE_TRANSACTION]
        with stage.copy_of(source, baseline) as server:
            server.start()
            with Psql(stage.client, server) as psql:
                other = psql.ask_value("SELECT datname FROM pg_database WHERE oid >= 16384")
            if other:
                raise BadInput(
                    f'the set-up makes the database "{other}", which would not be restored',
                    hint='Let it fill the database "postgres", or give a "dump".',
                    where=str(self._spec.setup),
                )
            for program, words in (
                ("pg_dump", [*options, f"--file={files / 'dump'}"]),
                ("pg_dumpall", ["--roles-only", f"--file={files / 'roles'}"]),
            ):
                process.run(
                    [baseline.build.program(program), *words],
                    env=_environment(baseline.build, server),
                    deadline=stage.deadline,
                )

    def open(self, side: Side, occasion: Occasion) -> RestoreSession:
        return RestoreSession(self, side, occasion, self._targets[side.name])


class RestoreSession(ProgramSession):
    def __init__(self, workload: Restore, side: Side, occasion: Occasion, target: Path) -> None:
        super().__init__(workload.stage, side, occasion, target)
        self._workload = workload

    def before_turn(self, step: Step) -> None:
        self.start_afresh()

    def run(self, step: Step, executions: int) -> Work:
        dump = self._workload.dump
        build = self.stage.client if dump.plain else self.side.build
        if dump.plain:
            argv = [*_psql(self.stage), *dump.args, "--file", dump.path]
        else:
            own = ["--exit-on-error", "--dbname=postgres", str(dump.path)]
            argv = [build.program("pg_restore"), *dump.args, *own]
        started = time.perf_counter()
        finished = process.run(
            argv,
            env=_environment(build, self.server),
            cwd=self.stage.study.directory,
            deadline=self.occasion.deadline,
            check=False,
        )
        seconds = time.perf_counter() - started
        if finished.status != 0:
            self.server.check_alive()
            raise RunFailed(
                f'the restore failed on build "{self.side.name}"',
                detail=process.tail(finished.errors, 6),
                hint='Nothing in a dump may fail. Make the roles that it needs in "setup", '
                'or add --no-owner and --no-acl to "args".',
            )
        self._workload.revise_forecast(self.side.name, self.occasion, seconds)
        return Work(1, seconds)


def _environment(client: Build, server: Server) -> dict[str, str]:
    return {**client.env, **server.client_environment()}


def _psql(stage: Stage) -> list[str | Path]:
    return [stage.client.program("psql"), "-Xqw", "--set=ON_ERROR_STOP=1", "--output=/dev/null"]


def _wants_plain(args: tuple[str, ...]) -> bool:
    return any(word in _PLAIN for word in args)


def _given_dump(path: Path, args: tuple[str, ...]) -> Dump:
    if path.is_dir():
        return Dump(path, False, args)
    try:
        with path.open("rb") as file:
            head = file.read(512)
    except OSError as error:
        raise BadInput(f"could not read the dump {path}", error.strerror) from None
    if not head:
        raise BadInput(f"the dump {path} is empty")
    if head.startswith(_COMPRESSED):
        raise BadInput(f"the dump {path} is compressed", hint="Unpack it first.")
    if head.startswith(b"PGDMP") or head[257:262] == b"ustar":
        return Dump(path, False, args)
    if extra := [word for word in args if word not in (*_ONE_TRANSACTION, *_PLAIN)]:
        raise BadInput(
            f"{extra[0]} is for pg_restore, but {path.name} is a plain dump",
            hint="psql restores all of it, and takes only --single-transaction.",
        )
    return Dump(path, True, tuple(word for word in args if word in _ONE_TRANSACTION))
