"""Correctness checks, one to a module. Each judges a build against the baseline."""

from pgweigh.checks.bench import Bench, Subject
from pgweigh.checks.catalog import inspect_checks, run_check, twins_suffice
from pgweigh.checks.verdict import Verdict

__all__ = [
    "Bench",
    "Subject",
    "Verdict",
    "inspect_checks",
    "run_check",
    "twins_suffice",
]
