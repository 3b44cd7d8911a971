"""The commits between two refs."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from pgweigh.builds.git import git, resolve
from pgweigh.errors import BadInput


@dataclass(frozen=True)
class Commit:
    id: str
    subject: str

    @property
    def short(self) -> str:
        return self.id[:10]


def commits_between(repository: Path, good: str, bad: str) -> tuple[Commit, ...]:
    """From `good` to `bad`, both included. A merge stands for all that it brought in."""
    first, last = resolve(repository, good), resolve(repository, bad)
    later = _log(repository, "--first-parent", "--ancestry-path", "--reverse", f"{first}..{last}")
    if not later:
        raise BadInput(
            f'"{good}" is not an ancestor of "{bad}"',
            hint="Give the older commit first, whichever is faster. For two branches, "
            "start from their git merge-base.",
        )
    return (*_log(repository, "-1", first), *later)


def _log(repository: Path, *arguments: str) -> list[Commit]:
    lines = git(repository, "rev-list", "--format=oneline", *arguments, "--").text.splitlines()
    return [Commit(*line.partition(" ")[::2]) for line in lines]
