"""Confirm that two commits differ, find where the change came in, and confirm that."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path

from pgweigh.analysis import Analysis, Result
from pgweigh.bisect.history import Commit
from pgweigh.bisect.outcome import Outcome, Probe
from pgweigh.bisect.plan import Plan
from pgweigh.bisect.search import Search
from pgweigh.bisect.subject import at_commit
from pgweigh.builds import CompileFailed
from pgweigh.errors import BadInput, OutOfTime, RunFailed
from pgweigh.study import BuildSpec, Study

Weigh = Callable[[Study, Path], Analysis]
"""Runs a study into a directory, or finishes or reads the run that is there."""

_SPREAD_BELOW = 0.75


class Bisector:
    """Each step is a stored run, so running it again goes on from where it stopped."""

    def __init__(self, plan: Plan, directory: Path, weigh: Weigh, say: Callable[[str], None]):
        self._study = Study.model_validate(plan.study)
        self._commits = plan.commits
        self._directory = directory
        self._weigh = weigh
        self._say = say
        self._probes: dict[int, Probe] = {}

    def run(self) -> Outcome:
        commits = self._commits
        self._ends = self._largest_change()
        self._say(f'The ends differ by a factor of {self._ends.ratio:.3f} on "{self._ends.step}".')
        search = Search(0, len(commits) - 1)
        search.narrow(self._probe)
        parent, culprit = commits[search.good], commits[search.bad]
        final = self._ends
        if (parent, culprit) != (commits[0], commits[-1]):
            self._say(f"Weighing {culprit.short} against {parent.short}.")
            analysis = self._weigh(self._narrowed(parent, culprit), self._directory / "culprit")
            final = self._followed(analysis, culprit)
        whole = _log_ratio(self._ends)
        most = max((math.log(bound) / whole for bound in final.interval or ()), default=math.inf)
        return Outcome(
            good=commits[0],
            bad=commits[-1],
            ends=self._ends,
            probes=tuple(probe for _, probe in sorted(self._probes.items())),
            parent=parent,
            suspects=commits[search.good + 1 : search.bad + 1],
            culprit_result=final,
            share=_log_ratio(final) / whole,
            spread=_log_ratio(final) / whole < _SPREAD_BELOW and most < 1,
        )

    def _largest_change(self) -> Result:
        study = self._study.model_copy(update={"builds": self._builds(*self._ends_only())})
        analysis = self._weigh(study, self._directory / "ends")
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

    def _probe(self, number: int) -> float | None:
        commit = self._commits[number]
        skip_file = self._directory / f"skipped-{commit.short}.txt"
        if not skip_file.exists():
            try:
                probe = self._weigh_against_ends(commit)
            except RunFailed as error:
                # A full disk or a missing tool is no fault of the commit's.
                broken = isinstance(error, CompileFailed) or commit.short in str(error)
                if isinstance(error, OutOfTime) or not broken:
                    raise
                skip_file.write_text(str(error), errors="backslashreplace")
        if skip_file.exists():
            probe = Probe(commit, None, skipped_because=skip_file.read_text().splitlines()[0])
        self._probes[number] = probe
        found = probe.skipped_because or f"has {probe.progress:z.0%} of the change"
        self._say(f"{commit.short} {'is skipped: ' * (probe.progress is None)}{found}")
        return probe.progress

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
        own, end = self._followed(analysis, commit), self._followed(analysis, bad)
        if _log_ratio(end) / _log_ratio(self._ends) < 0.25:
            raise RunFailed(
                "the two ends no longer differ as they did",
                detail=f"Their ratio was {self._ends.ratio:.3f}, and is now {end.ratio:.3f}.",
                hint="The change is too near this machine's noise; make the workload show it more.",
            )
        return Probe(commit, _log_ratio(own) / _log_ratio(end), own.rounds)

    def _followed(self, analysis: Analysis, commit: Commit) -> Result:
        cell = (self._ends.step, self._ends.metric, commit.short)
        for result in analysis.results:
            if (result.step, result.metric, result.build) == cell and result.ratio:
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
