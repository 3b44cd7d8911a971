"""Names the functions whose time per execution changed, as far as the samples support it."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

from pgweigh import stats
from pgweigh.analysis.notes import texts
from pgweigh.analysis.points import PointRecords
from pgweigh.analysis.stacks import SampledBuild
from pgweigh.analysis.values import FunctionChange, ProfileDifference
from pgweigh.model import Profile

_FALSE_NAMES = 0.01
"""The chance that sampling error names any function in a run."""
_TOLERANCE = 1.15
"""Two starts of one server differ by up to this in a function, through memory placement."""
_TOLERANCE_OF_ONE_ROUND = 1.5
_LARGEST_DRIFT = 1.5
_LEAST_SHARE = 0.005
_MOST_FUNCTIONS = 30


def profile_differences(
    points: Sequence[PointRecords], builds: Sequence[str]
) -> Iterator[ProfileDifference]:
    """The first build is the baseline."""
    others = builds[1:] or builds
    tables = len(others) * sum(
        len({(p.step, p.server) for p in point.profiles}) for point in points
    )
    for point in points:
        steps: dict[tuple[str, str], dict[str, list[Profile]]]
        steps = defaultdict(lambda: defaultdict(list))
        for profile in point.profiles:
            steps[profile.step, profile.server][profile.build].append(profile)
        for (step, server), profiles in steps.items():
            sides = {
                name: SampledBuild(
                    [p for p in profiles[name] if p.executions and p.seconds_per_sample]
                )
                for name in builds
            }
            for build in others:
                before, after = sides[builds[0]], sides[build]
                rounds = [*profiles[builds[0]], *profiles[build]]
                notes = texts(note for profile in rounds for note in profile.notes)
                if not before.samples or not after.samples:
                    names, notes = [], (*notes, "A side has no samples.")
                elif build == builds[0]:
                    names = [name for name, _ in after.own.most_common()]
                else:
                    names = _Contrast(before, after, _FALSE_NAMES / tables).ranked()
                yield ProfileDifference(
                    point.point,
                    step,
                    builds[0],
                    build,
                    before.samples / (before.exposure or 1),
                    after.samples / (after.exposure or 1),
                    before.samples,
                    after.samples,
                    tuple(_function(name, before, after) for name in names[:_MOST_FUNCTIONS]),
                    notes,
                    before.seconds_by_stack(),
                    after.seconds_by_stack(),
                    server,
                )


def _function(name: str, before: SampledBuild, after: SampledBuild) -> FunctionChange:
    costlier = max(before, after, key=lambda side: side.total[name] / side.exposure)
    callers = costlier.callers[name].most_common(3)
    return FunctionChange(
        name,
        before.own[name] / before.exposure,
        after.own[name] / after.exposure,
        before.total[name] / before.exposure,
        after.total[name] / after.exposure,
        tuple(caller for caller, count in callers if count >= costlier.total[name] / 10),
    )


class _Contrast:
    def __init__(self, before: SampledBuild, after: SampledBuild, alpha: float) -> None:
        self.before, self.after = before, after
        self.names = sorted(before.total.keys() | after.total.keys())
        self.alpha = alpha / (2 * len(self.names))
        self.whole = max(side.samples / side.exposure for side in (before, after))
        drift, tolerance = self._drift(), _TOLERANCE_OF_ONE_ROUND
        if min(len(before.rounds), len(after.rounds)) > 1:
            drift, tolerance = min(max(drift, 1 / _LARGEST_DRIFT), _LARGEST_DRIFT), _TOLERANCE
        self.unchanged = (min(1, drift) / tolerance, max(1, drift) * tolerance)
        """The ratios of cost that need no explanation."""

    def ranked(self) -> list[str]:
        own = self._supported(with_callees=False)
        total = self._supported(with_callees=True)
        sources = self._sources(total)
        sizes = {name: abs(change) for name, change in own.items()}
        largest = max((abs(total[name]) for name in sources), default=0)
        for name in sources:
            size = abs(total[name])
            caller = next(iter(_function(name, self.before, self.after).callers), None)
            # Of a chain of wrappers the outermost is the name that a reader knows. Below it,
            # only a major branch is worth a line.
            if caller not in sources or largest / 2 < size < 0.85 * abs(total[caller]):
                sizes[name] = max(sizes.get(name, 0), size)
        return sorted(sizes, key=lambda name: (-sizes[name], name))

    def _costs(self, name: str, with_callees: bool) -> tuple[float, float]:
        before, after = self.before, self.after
        return (
            before.counts(with_callees)[name] / before.exposure,
            after.counts(with_callees)[name] / after.exposure,
        )

    def _drift(self) -> float:
        """The typical function's ratio: a machine that slows down slows all of them."""
        shared = sorted(
            (self.after.own[name] / count, min(count, self.after.own[name]))
            for name, count in self.before.own.items()
            if self.after.own[name]
        )
        weights = list(accumulate(weight for _, weight in shared))
        for (ratio, _), reached in zip(shared, weights, strict=True):
            if reached >= weights[-1] / 2:
                return ratio * self.before.exposure / self.after.exposure
        return 1.0

    def _supported(self, with_callees: bool) -> dict[str, float]:
        """The changes, in seconds per execution, that neither sampling nor the rounds explain."""
        scale = self.after.exposure / self.before.exposure
        expected = (self.unchanged[0] * scale, self.unchanged[1] * scale)
        changes = {}
        for name in self.names:
            old, new = self._costs(name, with_callees)
            counts = [side.counts(with_callees)[name] for side in (self.before, self.after)]
            if (
                abs(new - old) >= _LEAST_SHARE * self.whole
                and stats.count_changed(counts[0], counts[1], expected, self.alpha)
                and self._rounds_agree(name, with_callees)
            ):
                changes[name] = new - old
        return changes

    def _rounds_agree(self, name: str, with_callees: bool) -> bool:
        """Every round of one side must lie beyond every round of the other, and by a margin."""
        old, new = (
            [round_.counts(with_callees)[name] / round_.exposure for round_ in side.rounds]
            for side in (self.before, self.after)
        )
        if max(old) >= min(new) and max(new) >= min(old):
            return False
        estimates = [stats.estimate(costs) for costs in (old, new)]
        error = math.hypot(*(e.error for e in estimates if e.rounds > 1))
        return abs(estimates[1].mean - estimates[0].mean) > 3 * error

    def _sources(self, changes: dict[str, float]) -> set[str]:
        """The functions that changed as a whole, and do not merely lead to one that did."""
        strength = {name: abs(changes[name]) / max(self._costs(name, True)) for name in changes}
        through: dict[str, Counter[str]] = defaultdict(Counter)
        for side in (self.before, self.after):
            chains: Counter[tuple[str, ...]] = Counter()
            for stack, count in side.stacks.items():
                chains[tuple(name for name in dict.fromkeys(stack) if name in changes)] += count
            for chain, count in chains.items():
                for depth, name in enumerate(chain):
                    # The samples in which a callee changed more sharply than this function.
                    if any(strength[name] < 0.9 * strength[c] for c in chain[depth + 1 :]):
                        through[name]["before" if side is self.before else "after"] += count
        return {
            name
            for name, change in changes.items()
            if not self._is_trunk(name) and self._explained(through[name]) / change < 0.5
        }

    def _explained(self, counts: Counter[str]) -> float:
        return counts["after"] / self.after.exposure - counts["before"] / self.before.exposure

    def _is_trunk(self, name: str) -> bool:
        """Most of the work passes through it on both sides, like `main`."""
        return all(side.total[name] > side.samples / 2 for side in (self.before, self.after))
