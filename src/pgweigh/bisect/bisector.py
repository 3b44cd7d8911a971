"""Confirm that two commits differ, find where the change came in, and confirm that."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pgweigh.analysis import Analysis, Result
from pgweigh.bisect.guide import Counter, Guide
from pgweigh.bisect.history import Commit
from pgweigh.bisect.outcome import Outcome, Probe
from pgweigh.bisect.plan import Plan
from pgweigh.bisect.search import Search
from pgweigh.bisect.subject import at_commit
from pgweigh.builds import CompileFailed
from pgweigh.errors import BadInput, OutOfTime, RunFailed
from pgweigh.study import BuildSpec, Study

T = TypeVar("T")
Weigh = Callable[[Study, Path], Analysis]
"""Runs a study into a directory, or finishes or reads the run that is there."""

_MOST = 0.75
"""Of the change: a commit that brings so much accounts for it."""


class Bisector:
    """Each step is stored, so running it again goes on from where it stopped.

    Counts only propose a pair of commits. All that is claimed comes from timing it and the ends.
    """

    def __init__(
        self, plan: Plan, directory: Path, weigh: Weigh, count: Counter, say: Callable[[str], None]
    ):
        self._study = Study.model_validate(plan.study)
        self._commits = plan.commits
        self._may_count = plan.may_count
        self._directory = directory
        self._weigh = weigh
        self._count = count
        self._say = say
        self._probes: dict[int, Probe] = {}
        self._pairs: dict[tuple[int, int], tuple[Result, str]] = {}
        """Those that were timed, each with the name of its run."""

    def run(self) -> Outcome:
        commits, last = self._commits, len(self._commits) - 1
        self._ends = self._largest_change()
        self._say(f'The ends differ by a factor of {self._ends.ratio:.3f} on "{self._ends.step}".')
        self._pairs[0, last] = self._ends, "ends"
        search, timed_because = Search(0, last), None
        if self._may_count and last > 1 and (timed_because := self._follow_counts(search)):
            self._say(f"The search goes on by timing, since {timed_because}.")
            search = Search(0, last)
        search.narrow(functools.partial(self._probe, self._timed))
        final = self._pair(search, "culprit")
        if self._pairs[search.good, search.bad][1] == "suspect":
            with contextlib.suppress(OSError):  # it is there already, or this is only being read
                (self._directory / "culprit").symlink_to("suspect")
        whole = _log_ratio(self._ends)
        most = max((math.log(bound) / whole for bound in final.interval or ()), default=math.inf)
        return Outcome(
            good=commits[0],
            bad=commits[-1],
            ends=self._ends,
            probes=tuple(probe for _, probe in sorted(self._probes.items())),
            parent=commits[search.good],
            suspects=commits[search.good + 1 : search.bad + 1],
            culprit_result=final,
            share=self._share(final),
            spread=self._share(final) < _MOST and most < 1,
            timed_because=timed_because,
        )

    def _follow_counts(self, search: Search) -> str | None:
        """Narrow the search to a pair that accounts for the change, or else say why not."""
        if self._ends.point in self._failed_points:
            return "a step fails or never ends on one of the ends"
        commits = self._commits
        guide = Guide(self._narrowed(*commits), commits, self._ends, self._directory, self._count)
        if why := guide.why_not():
            return why

        def counted(number: int) -> Probe:
            return guide.probe(number, (search.good, search.bad)) or self._timed(number)

        search.narrow(functools.partial(self._probe, counted))
        parent, suspect = commits[search.good], commits[search.bad]
        timing = functools.partial(self._pair, search, "suspect")
        result = self._unless_broken("suspect", [parent, suspect], timing)
        if isinstance(result, str):
            return f"counts led to {suspect.short}, but {result}"
        if result.changed and self._share(result) >= _MOST:
            return None
        return f"counts led to {suspect.short}, whose timing does not account for the change"

    def _pair(self, search: Search, name: str) -> Result:
        if (pair := (search.good, search.bad)) not in self._pairs:
            parent, commit = (self._commits[number] for number in pair)
            self._say(f"Weighing {commit.short} against {parent.short}.")
            analysis = self._weigh(self._narrowed(parent, commit), self._directory / name)
            self._pairs[pair] = self._followed(analysis, parent, commit), name
        return self._pairs[pair][0]

    def _share(self, result: Result) -> float:
        return _log_ratio(result) / _log_ratio(self._ends)

    def _largest_change(self) -> Result:
        study = self._study.model_copy(update={"builds": self._builds(*self._ends_only())})
        analysis = self._weigh(study, self._directory / "ends")
        self._failed_points = {failure.point for failure in analysis.failures}
        if changed := [result for result in analysis.results if result.changed and result.ratio]:
            return max(changed, key=lambda result: abs(_log_ratio(result)))
        for failure in analysis.failures:
            raise RunFailed(failure.message, failure.detail, failure.hint)
        raise BadInput(
            "the two ends do not clearly differ, so there is nothing to find",
            detail="\n".join(
                f"{result.step}: {result.verdict}, ratio {result.ratio or math.nan:.3f}"
                for result in analysis.results[:10]
            ),
            hint="Lower --threshold, or use a workload that shows the change more strongly.",
        )

    def _ends_only(self) -> tuple[Commit, Commit]:
        return self._commits[0], self._commits[-1]

    def _probe(self, weigh: Callable[[int], Probe], number: int) -> float | None:
        probe = self._probes[number] = weigh(number)
        found = f"is skipped: {probe.skipped_because}"
        if probe.progress is not None:
            found = f"has {probe.progress:z.0%} of the change, by {probe.weighed_by}"
        self._say(f"{probe.commit.short} {found}")
        return probe.progress

    def _timed(self, number: int) -> Probe:
        commit = self._commits[number]
        timing = functools.partial(self._weigh_against_ends, commit)
        found = self._unless_broken(commit.short, [commit], timing)
        return Probe(commit, None, skipped_because=found) if isinstance(found, str) else found

    def _unless_broken(self, name: str, commits: list[Commit], work: Callable[[], T]) -> T | str:
        """Or else how one of the commits failed, which is stored."""
        skip_file = self._directory / f"skipped-{name}.txt"
        if not skip_file.exists():
            try:
                return work()
            except RunFailed as error:
                # A full disk or a missing tool is no fault of the commit's.
                named = any(commit.short in str(error) for commit in commits)
                if isinstance(error, OutOfTime) or not (named or isinstance(error, CompileFailed)):
                    raise
                skip_file.write_text(str(error), errors="backslashreplace")
        return skip_file.read_text().splitlines()[0]

    def _weigh_against_ends(self, commit: Commit) -> Probe:
        good, bad = self._ends_only()
        study = self._narrowed(good, commit, bad)
        # With half the change as the threshold, rounds go on until the commit is clearly
        # on one side of the middle.
        half = math.expm1(abs(_log_ratio(self._ends)) / 2)
        options = study.options.model_copy(update={"threshold": half})
        analysis = self._weigh(
            study.model_copy(update={"options": options}), self._directory / f"probe-{commit.short}"
        )
        own, end = (self._followed(analysis, good, each) for each in (commit, bad))
        if _log_ratio(end) / _log_ratio(self._ends) < 0.25:
            raise RunFailed(
                "the two ends no longer differ as they did",
                detail=f"Their ratio was {self._ends.ratio:.3f}, and is now {end.ratio:.3f}.",
                hint="The change is too near this machine's noise; make the workload show it more.",
            )
        return Probe(commit, _log_ratio(own) / _log_ratio(end), own.rounds, weighed_by="timing")

    def _followed(self, analysis: Analysis, baseline: Commit, commit: Commit) -> Result:
        cell = (self._ends.step, self._ends.metric, baseline.short, commit.short)
        for result in analysis.results:
            if (result.step, result.metric, result.baseline, result.build) == cell and result.ratio:
                if not result.voided:
                    return result
                raise RunFailed(f"the script failed on {commit.short}", "\n".join(result.notes))
        for failure in analysis.failures:
            raise RunFailed(failure.message, failure.detail, failure.hint)
        raise RunFailed(f"the step gave no value on {commit.short}")

    def _narrowed(self, *commits: Commit) -> Study:
        """The study cut down to the point that is followed."""
        name, params = self._ends.workload, self._ends.params
        workload = self._study.workloads[name].model_copy(
            update={"sweep": None, "points": (params,) if params else None}
        )
        update = {"builds": self._builds(*commits), "workloads": {name: workload}, "sweep": {}}
        return self._study.model_copy(update=update)

    def _builds(self, *commits: Commit) -> tuple[BuildSpec, ...]:
        return tuple(at_commit(self._study.builds[0], commit) for commit in commits)


def _log_ratio(result: Result) -> float:
    assert result.ratio
    return math.log(result.ratio)
