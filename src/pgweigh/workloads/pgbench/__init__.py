"""The `pgbench` kind."""

from pgweigh.workloads.pgbench.arguments import check_options
from pgweigh.workloads.pgbench.program import PgbenchProgram
from pgweigh.workloads.pgbench.workload import Pgbench

__all__ = ["Pgbench", "PgbenchProgram", "check_options"]
