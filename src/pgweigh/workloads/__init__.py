"""The kinds of workload, one to a module or package."""

from pgweigh.workloads.base import Occasion, Rehearsal, Session, Step, Work, Workload
from pgweigh.workloads.sql import Sql
from pgweigh.workloads.stage import Side, Stage

KINDS: dict[str, type[Workload]] = {
    "sql": Sql,
}

__all__ = ["KINDS", "Occasion", "Rehearsal", "Session", "Side", "Stage", "Step", "Work", "Workload"]
