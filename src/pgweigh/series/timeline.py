"""What a history's reviews show together: fixes, creep, and the course of each case that moved."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pgweigh.analysis import Finding
from pgweigh.analysis.findings import script_for
from pgweigh.analysis.masking import masked_run
from pgweigh.analysis.review import suspects_of
from pgweigh.builds.cache import digest
from pgweigh.model import Suspect
from pgweigh.results import RunDirectory
from pgweigh.reviewing.moves import Move, moved_case, read_moves
from pgweigh.reviewing.scope import regressions_in
from pgweigh.series import creep, fixes
from pgweigh.series.fixes import Regression, Span
from pgweigh.series.ledger import Ledger, Reviewed, analysis_of
from pgweigh.series.planner import Recheck
from pgweigh.series.values import Creep, Step, Track

_MOST_TRACKS = 200
_MOST_LIKELY = 3
_WORK = ("instructions", "extension_instructions", "copied_bytes")


class Timeline:
    """It follows the ledger, and reads each run once."""

    def __init__(self, ledger: Ledger) -> None:
        assert ledger.header
        self._ledger, self._header = ledger, ledger.header
        self._threshold = ledger.header.threshold
        self._moves = functools.cache(lambda run: read_moves(ledger.path(run)))
        self._suspects = functools.cache(lambda run: regressions_in(ledger.path(run)))

    def _built(self) -> list[Reviewed]:
        """For as long as each one's baseline is the one before."""
        found: list[Reviewed] = []
        for record in map(self._ledger.reviewed.get, self._header.names):
            if not record or record.options != self._header.options:
                break
            if record.was_built:
                if record.baseline != (found[-1].name if found else self._header.start):
                    break
                found.append(record)
        return found

    def _findings(self, record: Reviewed) -> Sequence[Finding]:
        review = self._ledger.analysis(record.run).review if record.has_news else None
        return review.findings if review else ()

    def _regressions(self, built: Sequence[Reviewed]) -> Iterator[tuple[Regression, Finding]]:
        for position, record in enumerate(built):
            if worse := [each for each in self._findings(record) if each.verdict == "worse"]:
                for finding, suspect in zip(worse, self._suspects(record.run), strict=True):
                    timed = "time", finding.results[0].ratio or math.inf
                    key = f"{record.name[:10]} {suspect.case.id}"
                    yield (
                        Regression(key, position, suspect, *fixes.grown_count(suspect) or timed),
                        finding,
                    )

    def _spans(self, built: Sequence[Reviewed]) -> dict[str, dict[Span, float]]:
        """By the key of a regression."""
        places = {record.name: position for position, record in enumerate(built)}
        found: dict[str, dict[Span, float]] = defaultdict(dict)
        for each in self._ledger.rechecked:
            if each.baseline in places and each.commit in places:
                for key, ratio in each.ratios.items():
                    found[key][places[each.baseline], places[each.commit]] = ratio
        return found

    def _courses(self, built: Sequence[Reviewed]) -> dict[str, creep.Course]:
        return creep.courses((record.name, self._moves(record.run)) for record in built)

    def _creep_key(self, crept: creep.Crept) -> str:
        commits = [step.commit for step in crept.steps]
        return digest(crept.move.key, commits, self._header.start, self._header.options)[:16]

    def rechecks(self) -> Iterator[Recheck]:
        built, wanted = self._built(), defaultdict[Span, list[Regression]](list)
        spans = self._spans(built)
        for regression, finding in self._regressions(built):
            likely = self._likely_fixes(finding, built, regression.position)
            arguments = spans[regression.key], self._threshold, len(built) - 1, likely
            if span := fixes.next_span(regression, *arguments):
                wanted[span].append(regression)
        for (first, last), own in wanted.items():
            suspects = {each.key: _named(each.suspect, each.key) for each in own}
            ratios = functools.partial(_ratios, {each.key: each.metric for each in own})
            yield Recheck(built[first].name, built[last].name, suspects, ratios)
        known = {key for each in self._ledger.rechecked for key in each.ratios}
        for crept in creep.creeps(self._courses(built).values(), self._threshold):
            if (key := self._creep_key(crept)) not in known:
                run = self._ledger.path(self._ledger.reviewed[crept.steps[-1].commit].run)
                case = moved_case(run, crept.move.key)
                suspect = Suspect(case.id, case, "", {_WORK[0]: (0, 0)})
                ratios = functools.partial(_growth, key, crept.leaps)
                yield Recheck(self._header.start, built[-1].name, {key: suspect}, ratios)

    def _likely_fixes(self, finding: Finding, built: Sequence[Reviewed], after: int) -> list[int]:
        """The later commits with a gain in the same code."""
        gains = (
            position
            for position in range(after + 1, len(built))
            for each in self._findings(built[position])
            if each.verdict == "better" and {*each.changed_functions} & {*finding.changed_functions}
        )
        return list(dict.fromkeys(gains))[:_MOST_LIKELY]

    def outcome(self) -> tuple[dict[str, dict[str, str]], tuple[Track, ...], tuple[Creep, ...]]:
        """First, by commit and title, the commit that fixed each regression."""
        built, fixed = self._built(), defaultdict[str, dict[str, str]](dict)
        spans, courses, tracks = self._spans(built), self._courses(built), {}
        for regression, finding in self._regressions(built):
            steps = [Step(commit := built[regression.position].name, regression.ratio)]
            if span := fixes.fix_of(regression, spans[regression.key], self._threshold):
                fixed[commit][finding.title] = built[span[1]].name
                steps.append(Step(built[span[1]].name, spans[regression.key][span]))
            if (
                all(regression.suspect.counts.get(regression.metric, ()))
                and steps[0].ratio < math.inf
            ):
                names = finding.results[0].workload, finding.title, regression.metric
                tracks[names] = Track(*names, tuple(steps))
        creeps = tuple(self._creeps(courses))
        crept = {(each.origin, each.title) for each in creeps}
        moved = (c for c in courses.values() if c.has_leapt or _names(c.move)[:2] in crept)
        ranked = sorted(
            moved, key=lambda c: (_names(c.move)[:2] not in crept, -creep.reach(c.steps))
        )
        for course in ranked[:_MOST_TRACKS]:
            tracks[_names(course.move)] = Track(*_names(course.move), tuple(course.steps))
        return fixed, tuple(sorted(tracks.values(), key=lambda t: -creep.reach(t.steps))), creeps

    def _creeps(self, courses: dict[str, creep.Course]) -> Iterator[Creep]:
        """Those that a count of both ends has confirmed."""
        checks = {key: each for each in self._ledger.rechecked for key in each.ratios}
        for crept in creep.creeps(courses.values(), self._threshold):
            check = checks.get(key := self._creep_key(crept))
            if check and check.ratios[key] >= 1 + self._threshold:
                run, move = self._ledger.path(check.run), crept.move
                (suspect,) = suspects_of(masked_run(RunDirectory.open(run).read()))
                rows = self._ledger.analysis(check.run).results
                time = next((r for r in rows if r.metric == "time" and not r.screened), None)
                yield Creep(
                    *(move.origin, move.title, f"creep-{move.key}", check.ratios[key], crept.steps),
                    *(script_for(suspect.case, "time"), check.commit, time, run, check.finished),
                )


def _names(move: Move) -> tuple[str, str, str]:
    return move.origin, move.title, "instructions"


def _named(suspect: Suspect, key: str) -> Suspect:
    """Regressions of different commits may have one title."""
    return replace(suspect, case=replace(suspect.case, title=key))


def _ratios(metrics: dict[str, str], run: Path) -> dict[str, float]:
    suspects = {each.earlier: each for each in suspects_of(RunDirectory.open(run).read())}
    rows = (r for r in analysis_of(run).results if r.metric == "time" and r.changed)
    times = {row.step: row.ratio for row in rows}

    def ratio(key: str, metric: str) -> float:
        if metric == "time" or key not in suspects:
            return times.get(key) or 1.0
        return fixes.count_ratio(*suspects[key].counts.get(metric, (1, 1)))

    return {key: ratio(key, metric) for key, metric in metrics.items()}


def _growth(key: str, leaps: float, run: Path) -> dict[str, float]:
    suspects = suspects_of(RunDirectory.open(run).read())
    pairs = (each.counts[name] for each in suspects for name in _WORK if name in each.counts)
    return {key: next((fixes.count_ratio(*pair) / leaps for pair in pairs), 1.0)}
