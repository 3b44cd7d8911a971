"""Did this change make PostgreSQL faster, by how much, why, and is it still correct?"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pgweigh.api import Bisection, Run, check, load, resume, review, run, runs
    from pgweigh.ci import Site, history, load_site, queue
    from pgweigh.errors import BadInput, PgweighError, RunFailed
    from pgweigh.study import Options, Study, load_study

__all__ = [
    "BadInput",
    "Bisection",
    "Options",
    "PgweighError",
    "Run",
    "RunFailed",
    "Site",
    "Study",
    "check",
    "history",
    "load",
    "load_site",
    "load_study",
    "queue",
    "resume",
    "review",
    "run",
    "runs",
]


def __getattr__(name: str) -> object:
    # Late, so that `pgweigh --help` does not wait for SciPy.
    if name in __all__:
        for module in ("errors", "study", "api", "ci"):
            if found := getattr(importlib.import_module(f"pgweigh.{module}"), name, None):
                return found
    raise AttributeError(f"module 'pgweigh' has no attribute {name!r}")
