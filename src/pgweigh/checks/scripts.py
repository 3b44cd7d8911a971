"""Run a user's script from start to end, and keep what it prints."""

from __future__ import annotations

import os
from pathlib import Path

from pgweigh import process
from pgweigh.checks.bench import Bench
from pgweigh.checks.comparing import masked, read_output
from pgweigh.checks.memory import contents
from pgweigh.cluster import Server
from pgweigh.errors import RunFailed
from pgweigh.script import script_files

_STOPPED_BY_ERROR = 3


def script_key(path: Path | None) -> object:
    return path and contents(script_files(path))


def script_output(bench: Bench, server: Server, script: Path, *options: str) -> str:
    """Rows, notices and errors in their order. An error is output like any other."""
    client = bench.client
    environment = {**client.env, **server.client_environment()}
    environment["PATH"] = f"{server.build.bindir}:{os.environ.get('PATH', os.defpath)}"
    with bench.directory("output") as folder:
        finished = process.run(
            [client.program("psql"), "-Xqw", *options, "-c", "SET seed TO 0", f"-f./{script.name}"],
            env=environment,
            cwd=script.parent,
            log=folder / "output",
            check=False,
        )
        output = read_output(folder / "output")
    if finished.status not in (0, _STOPPED_BY_ERROR):
        server.check_alive(grace_seconds=3)
        raise RunFailed(
            f'psql could not finish {script.name} on build "{server.build.name}"',
            detail=process.tail(output),
        )
    return masked(output)
