"""The kinds of workload, one to a module or package."""

from pgweigh.workloads.base import Occasion, Rehearsal, Session, Step, Work, Workload
from pgweigh.workloads.command import Command
from pgweigh.workloads.pgbench import Pgbench
from pgweigh.workloads.recovery import Recovery
from pgweigh.workloads.restore import Restore
from pgweigh.workloads.sql import Sql
from pgweigh.workloads.stage import Side, Stage
from pgweigh.workloads.upgrade import Upgrade

KINDS: dict[str, type[Workload]] = {
    "sql": Sql,
    "pgbench": Pgbench,
    "command": Command,
    "recovery": Recovery,
    "upgrade": Upgrade,
    "restore": Restore,
}

__all__ = ["KINDS", "Occasion", "Rehearsal", "Session", "Side", "Stage", "Step", "Work", "Workload"]
