"""How far a review goes."""

from __future__ import annotations

from dataclasses import dataclass

from pgweigh.model import Depth, Suspect


@dataclass(frozen=True)
class Scope:
    depth: Depth = "whole"
    earlier: tuple[Suspect, ...] | None = None
    """The regressions to try first. By default, those of the review that --since names."""
    keeps_moves: bool = False
    """Store how far each case's work moved, however little."""
