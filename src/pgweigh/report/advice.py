"""What only the sender of a reply can use: files to attach, logs to read and commands to run."""

from __future__ import annotations

import itertools
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from pgweigh.analysis import Analysis
from pgweigh.report.review import Text, review_blocks
from pgweigh.report.table import Footnotes

_MAKE_THE_BUILDS = ("-b", "--build", "--repo", "--cflags", "--build-option")
_TIME_LIMIT = re.compile(r"(.* --max-time )(\d+)([smh])")
_SECONDS = {"s": 1, "m": 60, "h": 3600}


def attachments(analysis: Analysis) -> dict[str, str]:
    """By name, the scripts that the text and Markdown reports say are attached."""
    blocks = review_blocks(analysis, Footnotes(analysis)) if analysis.review else ()
    return dict(each.attachment for each in blocks if isinstance(each, Text) and each.attachment)


def advice(analysis: Analysis, directory: Path) -> Iterator[str]:
    for check in analysis.checks:
        if check.log and not check.passed:
            yield f'The check "{check.name}" of {check.build} has its details in {check.log}'
    hints = [*analysis.hints]
    if review := analysis.review:
        yield from _repetition(analysis, directory)
        if review.finished and (review.undecided or review.left_out):
            hints.append("To decide what is still open, run: pgweigh resume RUN --max-time 5m")
    else:
        hints += (hint for result in analysis.results for hint in result.hints)
    for hint in _distinct(hints):
        yield re.sub(r"(?<=pgweigh )(\w+) RUN\b", lambda m: f"{m[1]} {_quoted(directory)}", hint)


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))


def _distinct(hints: list[str]) -> list[str]:
    """Of those that differ only in their time limit, the longest serves all."""
    longest: dict[str, tuple[int, str]] = {}
    for hint in hints:
        found = _TIME_LIMIT.fullmatch(hint)
        key, seconds = (found[1], int(found[2]) * _SECONDS[found[3]]) if found else (hint, 0)
        longest[key] = max(longest.get(key, (0, "")), (seconds, hint))
    return [hint for _, hint in longest.values()]


def _repetition(analysis: Analysis, directory: Path) -> Iterator[str]:
    assert analysis.review
    firsts = analysis.review.problems or [each.results[0] for each in analysis.review.findings]
    if firsts and firsts[0].reproducer:
        study = _quoted(directory / firsts[0].reproducer)
        command = " ".join(["pgweigh run", study, *_build_options(analysis.manifest.command)])
        yield f'To measure "{firsts[0].step}" again, run: {command}'


def _build_options(command: str) -> Iterator[str]:
    try:
        words = shlex.split(command)
    except ValueError:
        return
    for before, word in itertools.pairwise(words):
        is_joined = word.startswith("-b") or word.partition("=")[0] in _MAKE_THE_BUILDS
        if before in _MAKE_THE_BUILDS or is_joined or word == "--each-patch":
            yield shlex.quote(word)
