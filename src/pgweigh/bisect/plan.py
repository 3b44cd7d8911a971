"""What a bisection sets out to do. With the runs stored beside it, this is all its state."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pgweigh.bisect.history import Commit
from pgweigh.errors import BadInput
from pgweigh.results import codec

_FILE = "bisect.json"
_FORMAT = 1


@dataclass(frozen=True)
class Plan:
    study: dict[str, Any]
    """Its first build is the pattern for those of all commits."""
    commits: tuple[Commit, ...]
    inputs: dict[str, str]
    command: str = ""

    def save(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        draft = directory / f"{_FILE}.new"
        draft.write_bytes(codec.encode({"format": _FORMAT}, self, indent=1))
        draft.rename(directory / _FILE)


def is_bisection(directory: Path) -> bool:
    return (directory / _FILE).is_file()


def read_plan(directory: Path) -> Plan:
    path = directory / _FILE
    try:
        raw = json.loads(path.read_bytes())
        if raw["format"] > _FORMAT:
            raise BadInput("a later pgweigh wrote this", hint="Upgrade pgweigh.", where=str(path))
        return codec.decode(Plan, raw)
    except (OSError, ValueError, KeyError, TypeError) as error:
        hint = "Start the bisection again."
        raise BadInput("this file cannot be read", str(error), hint, str(path)) from None
