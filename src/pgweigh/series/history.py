"""A history: each commit against the last one before it that was built."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from pgweigh.bisect.history import commits_between
from pgweigh.builds.cache import digest
from pgweigh.builds.git import find_commit, git, resolve
from pgweigh.builds.sources import from_ref
from pgweigh.errors import BadInput
from pgweigh.reviewing.no_code import differ_in_code
from pgweigh.series.ledger import Ledger, Reviewed
from pgweigh.series.planner import Planner, Recheck, refuse_too_many
from pgweigh.series.timeline import Timeline
from pgweigh.study import BuildSpec, Study

_NOT_IN_AN_EXTENSION = (
    r"(.*/)?(\.[^/]*(/|$)|(docs?|expected)/|(README|LICEN[CS]E|CHANGE|NEWS)[^/]*$|[^/]*\.(md|rst)$)"
)


def ends_of(text: str) -> tuple[str, str]:
    first, dots, last = text.partition("..")
    if not (first and dots) or last.startswith("."):
        hint = "A..B means the commits after A, up to B, as in master~30..master."
        raise BadInput(f'"{text}" is not a range of commits', hint=hint)
    return first, last or "HEAD"


class History(Planner):
    def __init__(self, ledger: Ledger, study: Study, text: str, say: Callable[[str], None]) -> None:
        super().__init__(ledger, study)
        self._tried_with = digest(self.compiler)[:16]
        first, last = (resolve(self.repository, ref) for ref in ends_of(text))
        self._start = self._earliest(first, last, text)
        count = git(
            self.repository, "rev-list", "--count", "--first-parent", f"{self._start}..{last}"
        )
        refuse_too_many(int(count.text), "commits", "Give a shorter range.")
        self._names = () if self._start == last else self._between(self._start, last)
        self._parents = dict(zip(self._names, (self._start, *self._names), strict=False))
        self._tree = functools.lru_cache(2)(functools.partial(from_ref, self.repository))
        notes = list(self._changes(last))
        for note in notes:
            say(note)
        header = self.header(
            "history", re.sub(r"\b([0-9a-f]{10})[0-9a-f]{30,}", r"\1", text), self._names
        )
        earlier = ledger.header.notes if ledger.header else ()
        self.begin(replace(header, start=self._start, notes=(*earlier, *notes)))
        self.timeline = Timeline(ledger)

    def _between(self, first: str, last: str) -> tuple[str, ...]:
        return tuple(commit.id for commit in commits_between(self.repository, first, last)[1:])

    def _earliest(self, first: str, last: str, text: str) -> str:
        """A range that slides, as master~50..master does, adds to the history."""
        if not self.leads_to(first, last):
            hint = "Give the older commit first. For two branches, start from their git merge-base."
            raise BadInput(f'the start of "{text}" is not an ancestor of its end', hint=hint)
        known = self.ledger.header.start if self.ledger.header and self.ledger.reviewed else first
        if not (find_commit(self.repository, known) and self.leads_to(known, last)):
            raise BadInput(
                f"this history starts at {known[:10]}, which is not an ancestor of {last[:10]}",
                detail="The branch was rewritten, or this is another one.",
                hint="Begin a new history with another --out.",
                where=str(self.ledger.directory),
            )
        return known if self.leads_to(known, first) else first

    def _changes(self, last: str) -> Iterator[str]:
        if not (known := self.ledger.header) or not self.ledger.reviewed:
            return
        if known.compiler != self.compiler:
            yield (
                f"The compiler changed from {known.compiler} to {self.compiler}. Both sides of "
                "each comparison come from one compiler, so that shows as no change."
            )
        end = known.names[-1] if known.names else last
        if not (self.leads_to(end, last) or self.leads_to(last, end)):
            gone = len(set(known.names) - set(self._names))
            yield f"The branch was rewritten, and the history lost {gone} of its commits."

    def _baselines(self) -> Iterator[tuple[str, str, bool]]:
        """Each commit, its baseline, and whether its record is current. One without may build."""
        baseline = self._start
        for name in self._names:
            record = self.ledger.reviewed.get(name)
            is_current = record is not None and self.stands(record, self._tried_with)
            if record and record.status != "no code":
                is_current &= record.baseline == baseline
            yield name, baseline, is_current
            baseline = name if not (record and is_current) or record.was_built else baseline

    def due(self) -> list[str]:
        return [name for name, _, is_current in self._baselines() if not is_current]

    def draft(self, name: str) -> Reviewed:
        baseline = next(baseline for each, baseline, _ in self._baselines() if each == name)
        subject, author, date = self.described(name)
        draft = Reviewed(name, self.options, name, baseline, self._tried_with)
        draft = replace(draft, subject=subject, author=author, date=date)
        return draft if self._changes_code(name) else replace(draft, status="no code")

    def _changes_code(self, name: str) -> bool:
        before, after = self._tree(self._parents[name]), self._tree(name)
        if not self.base.extensions:
            return differ_in_code(before, after)
        folder = re.escape(git(self.repository, "rev-parse", "--show-prefix").text.rstrip("\n"))
        return differ_in_code(before, after, re.compile(f"(?!{folder})|{_NOT_IN_AN_EXTENSION}"))

    def builds(self, record: Reviewed) -> tuple[BuildSpec, BuildSpec]:
        return self.at(record.baseline), self.at(record.name)

    def can_do_without(self, baseline: str) -> bool:
        """Only a commit whose own review is still under way may yet turn out not to build."""
        record = self.ledger.reviewed.get(baseline)
        return baseline != self._start and not (record and record.was_built)

    def rechecks(self) -> Iterator[Recheck]:
        return self.timeline.rechecks()
