"""Find the commit that changed the speed."""

from pgweigh.bisect.bisector import Bisector
from pgweigh.bisect.history import Commit, commits_between
from pgweigh.bisect.outcome import Outcome, Probe
from pgweigh.bisect.plan import Plan, is_bisection, read_plan

__all__ = [
    "Bisector",
    "Commit",
    "Outcome",
    "Plan",
    "Probe",
    "commits_between",
    "is_bisection",
    "read_plan",
]
