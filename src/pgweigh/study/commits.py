"""`commit:REF`, `commit:A..B` and `revert:REF`, as the patches that they stand for."""

from __future__ import annotations

import re
from pathlib import Path

from pgweigh import process
from pgweigh.errors import BadInput
from pgweigh.study.build_model import Commit

FORM = re.compile(r"(commit|revert):(.*)")
_MOST_COMMITS = 500
_DIFF = ("diff-tree", "--patch", "--binary", "--full-index", "--find-renames")


def read_commits(verb: str, text: str, checkout: Path | None) -> tuple[Commit, ...]:
    """In the order in which they apply."""
    if checkout is None:
        raise BadInput(
            f'"{verb}:{text}" needs a git repository',
            hint="Run pgweigh in a PostgreSQL checkout, or name one with --repo DIR.",
        )

    def git(*arguments: str) -> process.Finished:
        finished = process.run(["git", "-C", checkout, *arguments], check=False)
        if finished.status:
            raise BadInput(
                f'there is no commit "{text}" in {checkout}',
                detail=process.tail(finished.errors, 1),
                hint="Check the name, fetch it, or choose the repository with --repo.",
            )
        return finished

    if "..." in text:
        raise BadInput(
            f'range "{text}" has three dots', hint="Write A..B for the commits after A, up to B."
        )
    most = f"--max-count={_MOST_COMMITS + 1 if '..' in text else 1}"
    listing = git("rev-list", "--first-parent", "--parents", most, "--end-of-options", text, "--")
    newest_first = [line.split() for line in listing.text.splitlines()]
    if not 0 < len(newest_first) <= _MOST_COMMITS:
        raise BadInput(
            f'"{text}" must hold from 1 to {_MOST_COMMITS} commits',
            hint="A..B means the commits after A, up to B. For more, name B as a build: -b B.",
        )
    commits = []
    for commit, *parents in newest_first if verb == "revert" else reversed(newest_first):
        if not parents:
            raise BadInput(f"commit {commit[:10]} has no parent in {checkout}")
        ends = (commit, parents[0]) if verb == "revert" else (parents[0], commit)
        if diff := git(*_DIFF, *ends).stdout:
            commits.append(Commit(name=f"{verb}:{commit[:10]}", diff=diff.decode("latin-1")))
    if not commits:
        raise BadInput(f'"{text}" changes no file')
    return tuple(commits)
