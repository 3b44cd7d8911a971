"""How far a review goes."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from pgweigh.analysis import analyse
from pgweigh.analysis.review import suspects_of
from pgweigh.errors import BadInput
from pgweigh.model import Depth, Suspect
from pgweigh.results import RunDirectory
from pgweigh.study import Options


@dataclass(frozen=True)
class Scope:
    depth: Depth = "whole"
    earlier: tuple[Suspect, ...] | None = None
    """The regressions of an earlier review, which are tried first."""
    keeps_moves: bool = False
    """Store how far each case's work moved, however little."""


def scope_of(options: Options) -> Scope:
    """A whole review, which follows the one that --since names."""
    if not options.since:
        return Scope()
    earlier = regressions_in(options.since)
    if not options.setup and any(each.case.needs_data for each in earlier):
        message = "this review found regressions on the data of its --setup"
        raise BadInput(message, hint="Give that --setup again.", where=str(options.since))
    return Scope(earlier=earlier)


def regressions_in(run: Path) -> tuple[Suspect, ...]:
    data = RunDirectory.open(run).read()
    if not (review := analyse(data).review):
        raise BadInput("--since needs a review, and this is a run", where=str(run))
    by_title = {(each.case.title, each.build): each for each in suspects_of(data)}
    return tuple(by_title[f.title, f.build] for f in review.findings if f.verdict == "worse")
