"""A psql script."""

from pgweigh.workloads.sql.workload import Sql

__all__ = ["Sql"]
