"""Studies that are given wholly on the command line."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from pgweigh.errors import BadInput
from pgweigh.study import paths
from pgweigh.study.kinds import workload_class
from pgweigh.study.model import Study
from pgweigh.study.studyfile import StudyFile
from pgweigh.study.values import nearest

_BUILTINS = ("tpcb-like", "simple-update", "select-only")


def check_forms(path: object, pgbench: object, clients: Sequence[int], scale: int | None) -> None:
    if path is None and pgbench is None:
        hint = "Name a psql script or a study file, or give --pgbench select-only."
        raise BadInput("there is nothing to run", hint=hint)
    if path is not None and pgbench is not None:
        hint = f"If it makes the tables, write --setup {path}."
        raise BadInput(f'--pgbench does not go with the file "{path}"', hint=hint)
    if pgbench is None and (clients or scale is not None):
        hint = f"If it is a pgbench script, write --pgbench {path}."
        raise BadInput("--clients and --scale go with --pgbench", hint=hint)


def pgbench_study(what: str | Path, clients: Sequence[int], scale: int | None) -> StudyFile:
    """`what` is a built-in's name, or a file."""
    keys: dict[str, object] = {"kind": "pgbench", "scale": scale}
    file = paths.absolute(what, Path.cwd())
    if what in _BUILTINS:
        keys["builtin"] = what
    elif paths.exists(file) or Path(what).suffix or "/" in str(what):
        paths.check_file(file, "script")
        keys["script"] = file
    else:
        message = f'"{what}" is neither a file nor a built-in of pgbench'
        raise BadInput(message, hint=nearest(str(what), _BUILTINS))
    if len(clients) > 1:
        keys |= {"clients": "${clients}", "sweep": {"clients": tuple(clients)}}
    elif clients:
        keys["clients"] = clients[0]
    workloads = {file.stem: workload_class("pgbench").Spec.model_validate(keys)}
    return StudyFile(Study(directory=Path.cwd(), builds=(), workloads=workloads))


def with_setup(written: StudyFile, setup: Path) -> StudyFile:
    paths.check_file(setup, "set-up")
    if any(workload.setup for workload in written.study.workloads.values()):
        raise BadInput("the study has a set-up of its own", hint="Leave out --setup.")
    update = {"setup": paths.absolute(setup, Path.cwd())}
    workloads = {name: w.model_copy(update=update) for name, w in written.study.workloads.items()}
    return dataclasses.replace(
        written, study=written.study.model_copy(update={"workloads": workloads})
    )
