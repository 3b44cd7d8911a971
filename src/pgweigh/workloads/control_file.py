"""What pg_controldata says of a cluster."""

from __future__ import annotations

from pathlib import Path

from pgweigh import process
from pgweigh.builds import Build


def read_control_file(build: Build, datadir: Path) -> dict[str, str]:
    printed = process.run([build.program("pg_controldata"), "-D", datadir], env=build.env).text
    fields = (line.partition(":") for line in printed.splitlines())
    return {name: value.strip() for name, _, value in fields}


def checkpoint_location(build: Build, datadir: Path) -> int:
    return parse_lsn(read_control_file(build, datadir)["Latest checkpoint location"])


def parse_lsn(text: str) -> int:
    high, low = text.split("/")
    return int(high, 16) << 32 | int(low, 16)
