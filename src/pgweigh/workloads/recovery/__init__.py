"""The `recovery` kind: write WAL, crash, and time each build's way back."""

from pgweigh.workloads.recovery.workload import Recovery

__all__ = ["Recovery"]
