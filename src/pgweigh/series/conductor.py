"""Hands out a planner's reviews within the time limit, and records how each one ends."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pgweigh.analysis import Analysis
from pgweigh.analysis.review import SAME_RESULTS
from pgweigh.builds.applying import DoesNotApply
from pgweigh.engine.progress import Progress
from pgweigh.errors import BadInput
from pgweigh.model import Depth
from pgweigh.reviewing.scope import Scope, regressions_in
from pgweigh.series.ledger import Rechecked, Reviewed
from pgweigh.series.planner import Planner, Recheck, command_for
from pgweigh.series.values import Status
from pgweigh.series.workers import carry_out
from pgweigh.series.workers.jobs import Job, Outcome
from pgweigh.study import BuildSpec
from pgweigh.temporary import remove_tree

_FIRST_LOOK_SECONDS = 20, 240
"""Below the least, a look would see too little to be worth its compile."""
_SEARCH_SECONDS = 120, 300
"""With more than the most, a review needs no limit but its own."""


class Conductor:
    def __init__(
        self, planner: Planner, progress: Progress, publish: Callable[[], None], *, sandboxed: bool
    ) -> None:
        self._planner, self._ledger, self._progress = planner, planner.ledger, progress
        self._write_site, self._sandboxed = publish, sandboxed
        assert self._ledger.header
        self._header = self._ledger.header
        self._limit = planner.study.options.max_time
        self._left = self._limit or math.inf
        self._running: dict[Path, tuple[str, Callable[[Job, Outcome], None]]] = {}
        self._given_up: set[object] = set()

    def run(self, scheduler: str | None) -> None:
        self._write_site()
        for job, outcome in carry_out(self._next, scheduler, self._progress):
            self._left -= outcome.measuring_seconds / len(self._running)
            self._running.pop(job.path)[1](job, outcome)
            self._publish()
        for record in self._shallow():
            self._ledger.save(replace(record, settled_at=self._limit))
        self._publish()

    def _publish(self) -> None:
        self._ledger.save(replace(self._header, waiting=tuple(self._planner.due())))
        self._write_site()

    def _next(self) -> Job | None:
        """Every entry has its first review before any is looked at again."""
        running = {name for name, _ in self._running.values()}
        while due := [name for name in self._planner.due() if name not in running]:
            if (draft := self._planner.draft(due[0])).status:
                self._save(replace(draft, finished=draft.finished or time.time()))
            elif self._left > 0:
                share = _within(self._left / len(due), *_FIRST_LOOK_SECONDS)
                return self._review(replace(draft, first_look=bool(self._limit)), share)
            else:
                break
        if not running:
            rechecks = (
                each for each in self._planner.rechecks() if _key(each) not in self._given_up
            )
            if recheck := next(rechecks, None):
                return self._recheck(recheck)
        shallow = [each for each in self._shallow() if each.name not in running]
        if due or not shallow or self._left < _SEARCH_SECONDS[0]:
            return None
        share = _within(self._left / len(shallow), *_SEARCH_SECONDS)
        return self._review(replace(shallow[0], first_look=False), share)

    def _shallow(self) -> list[Reviewed]:
        """Those that have had only a first look, unless as much time has left them so before."""
        records = filter(None, map(self._ledger.reviewed.get, self._header.names))
        due, limit = set(self._planner.due()), self._limit or math.inf
        return [
            each
            for each in records
            if each.first_look and each.status in ("regression", "gain", "nothing found")
            if limit > (each.settled_at or 0) and each.name not in due | self._given_up
        ]

    def _review(self, draft: Reviewed, seconds: float) -> Job:
        earlier = (
            regressions_in(self._ledger.path(draft.earlier_run)) if draft.earlier_run else None
        )
        depth: Depth = "first look" if draft.first_look else "whole"
        scope = Scope(depth, earlier, keeps_moves=self._header.kind == "history")
        limit = seconds if self._limit and seconds < _SEARCH_SECONDS[1] else None
        what = "Taking a first look at" if draft.first_look else "Reviewing"
        self._progress.say(f"{what} {_shown(draft)}")
        builds, record = self._planner.builds(draft), functools.partial(self._reviewed, draft)
        return self._job(draft.name, builds, scope, limit, record)

    def _recheck(self, recheck: Recheck) -> Job:
        builds = self._planner.at(recheck.baseline), self._planner.at(recheck.commit)
        self._progress.say(f"Trying earlier findings on {builds[0].name} and {builds[1].name}")
        scope = Scope("recheck", tuple(recheck.suspects.values()))
        return self._job(
            "recheck", builds, scope, None, functools.partial(self._rechecked, recheck)
        )

    def _job(
        self,
        name: str,
        builds: tuple[BuildSpec, BuildSpec],
        scope: Scope,
        seconds: float | None,
        record: Callable[[Job, Outcome], None],
    ) -> Job:
        study = self._planner.study
        options = study.options.model_copy(update={"max_time": seconds})
        checks = {} if scope.depth == "recheck" else study.checks
        study = study.model_copy(update={"builds": builds, "options": options, "checks": checks})
        path = self._ledger.new_run(name)
        self._running[path] = name, record
        return Job(builds[1].name, study, scope, command_for(study), path, self._sandboxed)

    def _reviewed(self, draft: Reviewed, job: Job, outcome: Outcome) -> None:
        error, is_second = outcome.error, bool(draft.status)
        is_everyones = isinstance(error, BadInput) or not self._planner.can_do_without(
            draft.baseline
        )
        if error and outcome.fault == "baseline" and is_everyones:
            raise error
        record = replace(draft, seconds=outcome.seconds, finished=time.time(), settled_at=None)
        if error:
            is_stale = isinstance(error, DoesNotApply)
            record = replace(record, status="does not apply" if is_stale else "failed")
            detail = "\n".join(filter(None, [error.message, error.detail]))
            record = replace(record, detail=detail, is_machines_fault=outcome.fault == "machine")
        else:
            analysis = self._ledger.analysis(job.path.name)
            (status, detail), review = _status(analysis), analysis.review
            has_news = bool(review and (review.findings or review.problems or review.since))
            record = replace(record, status=status, detail=detail, has_news=has_news)
            record = replace(record, run=job.path.name)
        if is_second and (error or self._knows_less(record, draft)):
            self._given_up.add(draft.name)
            self._progress.say(f"{_shown(draft)} keeps its first look. {error or ''}".strip())
            remove_tree(job.path)
            return
        self._save(record)
        if is_second:
            remove_tree(self._ledger.path(draft.run))

    def _knows_less(self, whole: Reviewed, first: Reviewed) -> bool:
        """A search that ran out of time must not make a confirmed regression vanish."""
        review = self._ledger.analysis(whole.run).review
        is_open = review is not None and bool(review.undecided or review.left_out)
        return first.status == "regression" and whole.status != "regression" and is_open

    def _save(self, record: Reviewed) -> None:
        self._ledger.save(record)
        reason = record.detail.partition("\n")[0]
        self._progress.say(f"{_shown(record)}: {record.status}" + f" ({reason})" * bool(reason))

    def _rechecked(self, recheck: Recheck, job: Job, outcome: Outcome) -> None:
        if outcome.error:
            self._given_up.add(_key(recheck))
            self._progress.say(f"They could not be tried: {outcome.error}")
        else:
            ends, ratios = (recheck.baseline, recheck.commit), recheck.ratios(job.path)
            self._ledger.save(Rechecked(*ends, ratios, job.path.name, time.time()))


def _within(value: float, least: float, most: float) -> float:
    return min(max(value, least), most)


def _key(recheck: Recheck) -> tuple[str, ...]:
    return recheck.baseline, recheck.commit, *recheck.suspects


def _shown(record: Reviewed) -> str:
    return record.name[:10] if record.name == record.revision else record.name


def _status(analysis: Analysis) -> tuple[Status, str]:
    """An error or another result may be what the patch is for, so neither makes it fail."""
    review = analysis.review
    assert review
    verdicts = {finding.verdict for finding in review.findings}
    if crashed := next((each for each in review.problems if each.kind == "crash"), None):
        return "failed", f"the server crashes in {crashed.workload}: {crashed.step}"
    if endless := next((each for each in review.problems if each.kind == "endless"), None):
        return "failed", f"{endless.workload}: {endless.step} does not finish"
    if names := [c.name for c in analysis.checks if c.passed is False and c.name != SAME_RESULTS]:
        return "failed", f"it fails the check {names[0]}"
    if verdicts:
        return "regression" if "worse" in verdicts else "gain", ""
    was_built = any(build.sha256 for build in analysis.builds)
    return "nothing found" if was_built else "no code", ""
