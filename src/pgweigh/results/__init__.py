"""The run directory: a manifest, one appended record per round, and artifacts."""

from pgweigh.results.directory import RunDirectory

__all__ = ["RunDirectory"]
