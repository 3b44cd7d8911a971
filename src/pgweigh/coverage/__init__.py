"""Which functions a patch changes, and which of them a server executes."""

from pgweigh.coverage.change import Change, find_change
from pgweigh.coverage.tracer import CannotTrace, Trace, Tracer

__all__ = ["CannotTrace", "Change", "Trace", "Tracer", "find_change"]
