"""What the site says of a series, censored, and ready for the pages and the feed."""

from __future__ import annotations

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import NamedTuple

from pgweigh.analysis import Finding
from pgweigh.report import figures
from pgweigh.report.review import PROBLEMS, headline, problem_groups
from pgweigh.report.site.privacy import Censor
from pgweigh.report.table import metric_title
from pgweigh.series.values import Creep, Entry, Series

_HASH = re.compile(r"\b([0-9a-f]{10})[0-9a-f]{30}(?:[0-9a-f]{24})?\b")


class Mention(NamedTuple):
    """How a commit or a patch is named, wherever it is."""

    label: str
    slug: str = ""
    """Empty if it has no page."""
    subject: str = ""
    author: str = ""
    day: str = ""

    @property
    def words(self) -> str:
        return f"{self.label} ({self.subject})" if self.subject else self.label


@dataclass(frozen=True)
class Change:
    """A finding or a creep."""

    key: str
    """The same in every run."""
    slug: str
    verdict: str
    headline: str
    size: str
    metric: str
    magnitude: float
    causes: tuple[Mention, ...]
    """Its entry; for a creep, the commits that contributed, the largest first."""
    found: float
    is_creep: bool = False
    first_look: bool = False
    includes: tuple[Mention, ...] = ()
    fixed_by: Mention | None = None
    fixed: float = 0.0


class Contents:
    def __init__(self, series: Series) -> None:
        self.series = series
        self.noun = "commit" if series.kind == "history" else "patch"
        names = [*(entry.name for entry in series.entries), *series.waiting]
        self.directories: set[str | Path] = {
            series.directory.absolute(),
            series.directory.resolve(),
            *(os.path.dirname(name) for name in names if name.startswith("/")),  # noqa: PTH120
        }
        self.censor = Censor(self.directories)
        self._labels = _labels(names)
        self._entries = {entry.name: entry for entry in series.entries}
        self._mentions = {entry.name: self._mention(entry) for entry in series.entries}
        self.title = self.mention(series.title).label
        self.changes_of = {entry.name: tuple(self._changes(entry)) for entry in series.entries}
        changes = [change for own in self.changes_of.values() for change in own]
        self.changes = sorted(
            [*changes, *map(self.creep, series.creeps)],
            key=lambda change: (change.fixed_by is not None, -change.magnitude),
        )
        self.fixes: dict[Mention, list[Change]] = defaultdict(list)
        for change in changes:
            if change.fixed_by:
                self.fixes[change.fixed_by].append(change)
        self.updated = max((each.finished for each in series.entries), default=0.0)

    def mention(self, name: str) -> Mention:
        if known := self._mentions.get(name):
            return known
        if name in self._labels:
            return Mention(self.censor.verbatim(self._labels[name]))
        return Mention(self.censor.prose(_HASH.sub(r"\1", name)))

    def _mention(self, entry: Entry) -> Mention:
        texts = (self._labels[entry.name], entry.subject, entry.author, entry.date[:10])
        label, subject, author, day = map(self.censor.verbatim, texts)
        return Mention(label, entry.slug, subject, author, day)

    def _changes(self, entry: Entry) -> Iterator[Change]:
        seen: list[str] = []
        for finding in entry.findings:
            seen.append(key := f"{entry.name} {finding.verdict} {finding.kind} {finding.title}")
            fix = entry.fixed_by.get(finding.title) if finding.verdict == "worse" else None
            leader = finding.results[0]
            ratio = leader.ratio or 0
            yield Change(
                key=f"{key} {seen.count(key)}",
                slug=entry.slug,
                verdict=finding.verdict,
                headline=self.censor.verbatim(headline(finding)),
                size=_size(finding),
                metric=f"Leak per {finding.leak.per}" if finding.leak else metric_title(leader),
                magnitude=abs(math.log(ratio)) if ratio > 0 else math.inf,
                causes=(self.mention(entry.name),),
                found=entry.finished,
                first_look=entry.first_look,
                includes=tuple(map(self.mention, entry.includes)),
                fixed_by=self.mention(fix) if fix else None,
                fixed=self._entries[fix].finished if fix and fix in self._entries else 0.0,
            )

    def creep(self, creep: Creep) -> Change:
        steps = sorted((s for s in creep.steps if s.ratio > 1), key=lambda step: -step.ratio)
        growth = f"{creep.ratio - 1:.1%} more instructions after {len(steps)} small increases"
        return Change(
            key=creep.slug,
            slug=creep.slug,
            verdict="worse",
            headline=f'"{self.censor.verbatim(creep.title)}" takes {growth}',
            size=percent(creep.ratio),
            metric="Instructions",
            magnitude=math.log(creep.ratio),
            causes=tuple(self.mention(step.commit) for step in steps),
            found=creep.finished,
            is_creep=True,
        )

    def troubles(self, entry: Entry) -> list[str]:
        """Why it has no review, and what went wrong in the one that it has."""
        problems = (
            f'"{each.step}" {PROBLEMS[each.kind]}.'
            for group in problem_groups(entry.problems)
            for each in group
        )
        is_out = entry.status in ("failed", "does not apply") and not entry.problems
        reason = self.censor.prose(entry.detail.strip()) or "No reason is known." * is_out
        return [text for text in (reason, *map(self.censor.verbatim, problems)) if text]

    def outcome(self, entry: Entry) -> str:
        worse = [change for change in self.changes_of[entry.name] if change.verdict == "worse"]
        is_fixed = worse and all(change.fixed_by for change in worse) and not entry.problems
        return "fixed" if is_fixed else entry.status


def percent(ratio: float) -> str:
    """A change that is too small for one decimal gets two."""
    if ratio > 2:
        return f"{ratio:,.1f}x"
    if abs(ratio - 1) < 0.00005:
        return "0%"
    return f"{ratio - 1:+.{1 if abs(ratio - 1) >= 0.01 else 2}%}"


def _size(finding: Finding) -> str:
    if finding.leak:
        return figures.quantity(finding.leak.bytes, "bytes")
    return figures.change(finding.results[0])[0]


def _labels(names: Sequence[str]) -> dict[str, str]:
    """A path from outside the working directory keeps the fewest components that tell it apart."""
    labels = {name: _HASH.sub(r"\1", name) for name in names}
    paths = {
        name: PurePath(name.replace(f"{Path.home()}/", "/", 1)).parts
        for name in names
        if name.startswith(("/", "~", "../"))
    }
    uses = Counter(parts[-n:] for parts in paths.values() for n in range(1, len(parts) + 1))
    for name, parts in paths.items():
        tails = (parts[-n:] for n in range(1, len(parts)))
        labels[name] = "/".join(next((tail for tail in tails if uses[tail] == 1), parts[-1:]))
    return labels
