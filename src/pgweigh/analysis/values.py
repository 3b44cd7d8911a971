"""What an analysis yields. Attributes are named as in the JSON report; see docs/reports.md."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pgweigh.model import (
    BuildInfo,
    CheckResult,
    Clock,
    Depth,
    FindingKind,
    Growth,
    Leak,
    Machine,
    Manifest,
    Outline,
    PlanChanges,
    Point,
    Purpose,
    ScheduleName,
    Value,
)

Verdict = Literal["better", "worse", "same", "unclear"]


class Observation(NamedTuple):
    """The two sides' values in one round."""

    round: int
    purpose: Purpose
    started: float
    baseline_value: float | None
    value: float | None
    counted: bool
    disturbance: str | None


class BuildValue(NamedTuple):
    build: str
    value: float | None
    interval: tuple[float, float] | None
    lower_bound: bool


@dataclass(frozen=True)
class Result:
    """One build against the baseline in one cell. A build measured alone is its own baseline."""

    workload: str
    step: str
    params: dict[str, Value]
    metric: str
    unit: str
    baseline: str
    build: str
    threshold: float
    kind: Literal["time", "count"]
    better: Literal["lower", "higher", "none"]
    clock: Clock | None = None
    baseline_value: float | None = None
    value: float | None = None
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    """The ratio's 95% interval."""
    rounds: int = 0
    schedule: ScheduleName | None = None
    verdict: Verdict = "unclear"
    changed: bool = False
    """A real change, also where the metric has no better direction and the verdict is `unclear`."""
    exact: bool = False
    """A count that was the same in every round, on each side."""
    voided: bool = False
    """A note makes these values unfit for a verdict."""
    over_layouts: bool = False
    lower_bound: bool = False
    """The build never finished, so `value` and `ratio` are only lower bounds."""
    baseline_lower_bound: bool = False
    """The baseline never finished, so its value is a lower bound and `ratio` an upper one."""
    baseline_interval: tuple[float, float] | None = None
    value_interval: tuple[float, float] | None = None
    method: str | None = None
    host: str | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """Those of `notes` that must not be overlooked."""
    hints: tuple[str, ...] = ()
    """For whoever made the run, and not for the readers of its report."""
    failed_on: tuple[str, ...] = ()
    """The builds on which the step failed."""
    observations: tuple[Observation, ...] = field(default=(), repr=False)
    screened: bool = False
    """What made a case a suspect in a review. It gives no verdict."""
    reproducer: str | None = None
    """In a review, for a changed row: a study file, relative to the run directory."""
    sql: str | None = None
    """The step's statements, whole."""
    script: str | None = field(default=None, repr=False)
    """In a review, those with their set-up, for psql."""
    calls: int | None = None
    """How often the application ran it."""
    cure: str | None = None
    """A setting that was measured to bring back the baseline's speed."""

    @property
    def point(self) -> Point:
        return Point(self.workload, tuple(self.params.items()))

    @property
    def sides(self) -> tuple[BuildValue, BuildValue]:
        """The baseline, then the build."""
        return (
            BuildValue(
                self.baseline,
                self.baseline_value,
                self.baseline_interval,
                self.baseline_lower_bound,
            ),
            BuildValue(self.build, self.value, self.value_interval, self.lower_bound),
        )


@dataclass(frozen=True)
class Summary:
    """One build's rows at one point, for one metric."""

    workload: str
    params: dict[str, Value]
    build: str
    metric: str
    better: int
    worse: int
    same: int
    unclear: int
    rows: int = 0
    """Those with a ratio to be trusted, which alone go into the figures below."""
    ratio: float | None = None
    """The geometric mean."""
    interval: tuple[float, float] | None = None
    baseline_total: float | None = None
    total: float | None = None
    total_interval: tuple[float, float] | None = None
    """Of `total / baseline_total`. In an application's totals each row counts `calls` times."""

    @property
    def point(self) -> Point:
        return Point(self.workload, tuple(self.params.items()))


@dataclass(frozen=True)
class Trend:
    """One build's change from a sweep's first value to its last."""

    workload: str
    step: str
    params: dict[str, Value]
    """The other variables."""
    metric: str
    build: str
    variable: str
    first: Value
    last: Value
    ratio: float
    interval: tuple[float, float] | None = None
    """The ratio's 95% interval, from the noise within each of the two points."""
    paired: bool = False
    """Points are measured one after another, so the machine's drift is part of the ratio."""


@dataclass(frozen=True)
class FunctionChange:
    """Times are seconds per execution of the step; `total` includes callees."""

    name: str
    baseline_self: float
    self: float
    baseline_total: float
    total: float
    callers: tuple[str, ...]


@dataclass(frozen=True)
class ProfileDifference:
    point: Point
    step: str
    baseline: str
    build: str
    baseline_seconds: float
    seconds: float
    baseline_samples: int
    samples: int
    functions: tuple[FunctionChange, ...]
    """Largest change first. For a build measured alone, the costliest functions."""
    notes: tuple[str, ...]
    baseline_stacks: dict[str, float] = field(repr=False)
    stacks: dict[str, float] = field(repr=False)
    """Seconds per execution by folded stack."""
    server: str = ""
    """`primary` or `follower`, where a build has both."""


@dataclass(frozen=True)
class StepPlans:
    point: Point
    step: str
    plans: dict[str, str]
    """By build."""


@dataclass(frozen=True)
class FailedPoint:
    point: Point
    message: str
    detail: str | None
    hint: str | None
    exit_status: int


@dataclass(frozen=True)
class DisturbedRound:
    point: Point
    purpose: Purpose
    round: int
    reason: str
    load_average: float | None
    counted: bool


@dataclass(frozen=True)
class Coverage:
    """The functions that a build changes, by whether the measured steps executed them."""

    build: str
    reached: tuple[str, ...] | None
    unreached: tuple[str, ...] | None
    reached_lines: tuple[str, ...] | None = None
    unreached_lines: tuple[str, ...] | None = None
    """The changed lines that have code, as `path:line`. Only a review knows them."""


@dataclass(frozen=True)
class Cause:
    """The function that changed most. Counts give its instructions, and a profile its seconds."""

    name: str
    file: str | None = None
    line: int | None = None
    baseline_instructions: int | None = None
    instructions: int | None = None
    baseline_self: float | None = None
    self: float | None = None
    baseline_total: float | None = None
    total: float | None = None
    callers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Finding:
    """The changed rows of a review that have one cause."""

    build: str
    verdict: Verdict
    kind: FindingKind
    title: str
    results: tuple[Result, ...]
    """The leading one first. The other fields are about its case."""
    sql: str
    script: str
    function: Cause | None
    changed_functions: tuple[str, ...]
    growth: Growth | None = None
    leak: Leak | None = None
    plans: tuple[tuple[str, ...], tuple[str, ...]] | None = None
    alike: tuple[str, ...] = ()
    """Other cases whose counts differ for this cause."""
    explained: tuple[str, str] | None = None
    way: str | None = None
    """For a query of the corpus, what its change of plan has in common with those `alike`."""


@dataclass(frozen=True)
class Since:
    """Titles of regressions, against those of an earlier review."""

    fixed: tuple[str, ...]
    remain: tuple[str, ...]
    new: tuple[str, ...]


@dataclass(frozen=True)
class ProblemFound:
    workload: str
    step: str
    build: str
    kind: str
    detail: str
    reproducer: str | None
    sql: str = ""
    script: str = ""


@dataclass(frozen=True)
class Review:
    findings: tuple[Finding, ...] = ()
    problems: tuple[ProblemFound, ...] = ()
    skipped: tuple[ProblemFound, ...] = ()
    """Cases that some build cannot run."""
    suite_steps: int = 0
    narrowed: bool = False
    """Only the cases that execute changed code were counted."""
    screened: int = 0
    derived: int = 0
    """Those of the counted cases that are not the suite's."""
    mutants: int = 0
    limits: tuple[int, ...] = ()
    """The patch's constants on whose two sides mutants took different ways through its code."""
    suspects: int = 0
    cleared: tuple[Result, ...] = ()
    undecided: tuple[Result, ...] = ()
    """Suspects that timing has neither confirmed nor cleared."""
    unexamined: tuple[str, ...] = ()
    """Cases whose counts differ, but that were not timed and that belong to no finding."""
    left_out: tuple[str, ...] = ()
    """The origins of cases that there was no time to count."""
    left_out_steps: int = 0
    since: Since | None = None
    plans: PlanChanges = field(default_factory=PlanChanges)
    depth: Depth = "whole"
    finished: bool = True


@dataclass(frozen=True)
class Analysis:
    manifest: Manifest = field(repr=False)
    builds: tuple[BuildInfo, ...] = field(repr=False)
    """The baseline first."""
    results: tuple[Result, ...]
    notes: tuple[str, ...]
    """About the run as a whole."""
    warnings: tuple[str, ...]
    """Those of `notes` that must not be overlooked."""
    checks: tuple[CheckResult, ...]
    failures: tuple[FailedPoint, ...]
    trends: tuple[Trend, ...]
    profiles: tuple[ProfileDifference, ...]
    plans: tuple[StepPlans, ...]
    disturbed: tuple[DisturbedRound, ...]
    machines: tuple[Machine, ...]
    """Those that measured."""
    load_average: tuple[float, float] | None
    """The lowest and highest over the rounds."""
    coverage: tuple[Coverage, ...] | None = None
    """None if it is known for no build that changes the source."""
    review: Review | None = None
    summary: tuple[Summary, ...] = ()
    hints: tuple[str, ...] = ()
    outlines: dict[Point, Outline] = field(default_factory=dict, repr=False)

    @property
    def baseline(self) -> str:
        return self.builds[0].name

    @property
    def any_worse(self) -> bool:
        """Whether a build that is not just a reference got the verdict `worse`."""
        references = {build.name for build in self.builds if build.reference}
        return any(r.verdict == "worse" and r.build not in references for r in self.results)
