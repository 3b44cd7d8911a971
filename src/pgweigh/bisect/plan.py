"""What a bisection sets out to do. With the runs and counts beside it, this is all its state."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pgweigh.bisect.history import Commit
from pgweigh.errors import BadInput, RunFailed
from pgweigh.results import codec

_FILE = "bisect.json"
_FORMAT = 2


@dataclass(frozen=True)
class Plan:
    study: dict[str, Any]
    """Its first build is the pattern for those of all commits."""
    commits: tuple[Commit, ...]
    inputs: dict[str, str]
    command: str = ""
    may_count: bool = True
    """Format 1 knew only timing, and its stored runs are those of such a search."""

    def save(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        store(directory / _FILE, {"format": _FORMAT}, self)


def store(path: Path, header: dict[str, Any], value: object) -> None:
    """Whole or not at all."""
    draft = path.with_name(f"{path.name}.new")
    try:
        draft.write_bytes(codec.encode(header, value, indent=1))
        draft.rename(path)
    except OSError as error:
        raise RunFailed("cannot write this file", error.strerror, where=str(path)) from None


def is_bisection(directory: Path) -> bool:
    return (directory / _FILE).is_file()


def read_plan(directory: Path) -> Plan:
    path = directory / _FILE
    try:
        raw = json.loads(path.read_bytes())
        if raw["format"] > _FORMAT:
            raise BadInput("a later pgweigh wrote this", hint="Upgrade pgweigh.", where=str(path))
        return codec.decode(Plan, {"may_count": False} | raw)
    except (OSError, ValueError, KeyError, TypeError) as error:
        hint = "Start the bisection again."
        raise BadInput("this file cannot be read", str(error), hint, str(path)) from None
