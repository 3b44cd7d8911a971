"""What a check concludes about one build, and the words that it shares with the others."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from pgweigh.errors import RunFailed

_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Verdict:
    passed: bool | None
    """None if the check could not run."""
    detail: str
    """One short line."""
    log: str = ""
    """The text of the diff or log to keep."""


class Broken(RunFailed):
    """The build cannot do what the baseline can, which fails the check.

    Any other PgweighError means that the check could not run.
    """


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('x') else 's'}"


def listed(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    if len(unique) <= _NAMES_SHOWN + 1:
        return ", ".join(unique)
    return f"{', '.join(unique[:_NAMES_SHOWN])} and {len(unique) - _NAMES_SHOWN} more"
