"""The kinds of workload. Each names its `Workload` class, which is imported when first needed."""

from __future__ import annotations

import pkgutil
from typing import Any

KINDS = {
    "sql": "pgweigh.workloads.sql.workload:Sql",
    "application": "pgweigh.workloads.application.workload:Application",
    "pgbench": "pgweigh.workloads.pgbench.workload:Pgbench",
    "command": "pgweigh.workloads.command:Command",
    "recovery": "pgweigh.workloads.recovery.workload:Recovery",
    "upgrade": "pgweigh.workloads.upgrade.workload:Upgrade",
    "restore": "pgweigh.workloads.restore:Restore",
    "replication": "pgweigh.workloads.replication.workload:Replication",
    "c": "pgweigh.workloads.c.workload:Microbenchmark",
}
DEFAULT_KIND = "sql"


def workload_class(kind: str) -> Any:
    """Its attribute `Spec` is the kind's subclass of BaseWorkload."""
    return pkgutil.resolve_name(KINDS[kind])
