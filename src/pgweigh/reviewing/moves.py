"""How far each case's work moved between two builds, however little. A history adds these up."""

from __future__ import annotations

import gzip
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pgweigh.builds.cache import digest
from pgweigh.model import Case
from pgweigh.results import codec
from pgweigh.reviewing.sweep import Lead

_MOVES, _CASES = "moves.json", "moved-cases.json.gz"
_MOST_DERIVED = 100
"""A change to much-used code moves tens of thousands of them, and the suite's steps with them."""


class Move(NamedTuple):
    key: str
    """The same for the case in every review, even if the test around it is edited."""
    origin: str
    title: str
    ratio: float
    is_confirmed: bool
    """It passes the threshold, and did so again in a second count."""
    is_derived: bool


def keep_moves(run: Path, moved: Sequence[Lead], standing: Sequence[Lead]) -> None:
    confirmed, moves, cases, derived = set(map(_key, standing)), {}, {}, 0
    for lead in sorted(moved, key=lambda lead: -max(_ratio(lead), 1 / _ratio(lead))):
        key, is_derived = _key(lead), lead.batch.kind == "derived"
        is_explained = lead.pair.new.changed or lead.pair.old.changed or key in confirmed
        if is_explained and key not in moves and not (is_derived and derived >= _MOST_DERIVED):
            names = key, lead.batch.origin, lead.title
            moves[key] = Move(*names, _ratio(lead), key in confirmed, is_derived)
            cases[key] = vars(lead.case)
            derived += is_derived
    (run / _MOVES).write_text(json.dumps(list(moves.values())))
    by_origin = dict(sorted(cases.items(), key=lambda item: item[1]["origin"]))
    (run / _CASES).write_bytes(gzip.compress(json.dumps(by_origin).encode(), 3))


def read_moves(run: Path) -> list[Move]:
    file = run / _MOVES
    return [Move(*each) for each in json.loads(file.read_bytes())] if file.exists() else []


def moved_case(run: Path, key: str) -> Case:
    return codec.decode(Case, json.loads(gzip.decompress((run / _CASES).read_bytes()))[key])


def _key(lead: Lead) -> str:
    return digest(lead.batch.origin, lead.batch.parts[lead.index].sql)[:12]


def _ratio(lead: Lead) -> float:
    return lead.pair.new.work / lead.pair.old.work
