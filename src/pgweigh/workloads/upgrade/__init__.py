"""The `upgrade` kind: pg_upgrade from one old build to each build."""

from pgweigh.workloads.upgrade.program import PgUpgrade
from pgweigh.workloads.upgrade.workload import Upgrade, UpgradeStage

__all__ = ["PgUpgrade", "Upgrade", "UpgradeStage"]
