"""Which probes a round gets."""

from __future__ import annotations

from pgweigh.model import Purpose
from pgweigh.probes.base import Probe
from pgweigh.probes.cpu import CpuProbe
from pgweigh.workloads import Side, Stage


def probes_for(stage: Stage, side: Side, purpose: Purpose) -> list[Probe]:
    """Outermost first, so that CPU time leaves out the reading of all else."""
    return [CpuProbe()]
