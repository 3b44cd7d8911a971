"""Frozen values that all packages share. Run directories store them, so fields are only added."""

from __future__ import annotations

import hashlib
import operator
from dataclasses import astuple, dataclass, field, replace
from typing import Any, Literal

Value = bool | int | float | str
Params = tuple[tuple[str, Value], ...]
"""A point's variables in the sweep's order; the last one forms a table's rows."""

Clock = Literal["cpu", "elapsed"]
ScheduleName = Literal["duet", "alternate", "solo"]
Purpose = Literal["timing", "layout", "output", "resources", "counts", "instructions", "profile"]
"""What a round is for. `layout` rounds time freshly linked binaries and, where a cell has them,
decide its verdict. The others read what would disturb a time, so they give none: numbers in a
step's `output`, WAL and memory (`resources`), and what must be asked in SQL (`counts`)."""


@dataclass(frozen=True)
class Point:
    workload: str
    params: Params = ()

    def __str__(self) -> str:
        values = ((name, str(v).lower() if isinstance(v, bool) else v) for name, v in self.params)
        return " ".join([self.workload, *(f"{name}={value}" for name, value in values)])


@dataclass(frozen=True)
class Cell:
    point: Point
    step: str
    metric: str


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    better: Literal["lower", "higher", "none"] = "lower"
    kind: Literal["time", "count"] = "count"
    """Picks the default threshold. Rates and latencies are times."""
    threshold: float | None = None
    """A fraction; the metric's own threshold."""
    method: str | None = None
    """How it was read, where there is a choice, such as "valgrind"."""


@dataclass(frozen=True)
class Note:
    """A remark that becomes a footnote on the results it matches; None matches all."""

    text: str
    step: str | None = None
    metric: str | None = None
    build: str | None = None
    level: Literal["info", "warning", "voids"] = "info"
    """A `warning` is shown loudly. `voids` also makes the verdicts it matches `unclear`."""
    hint: str = ""
    """What the user can do about it, which no reply holds. `RUN` stands for the run directory."""
    failed: bool = False
    """The step itself failed on `build`."""


@dataclass(frozen=True)
class Sample:
    """One build's value for one cell in one round, per execution or per transaction."""

    build: str
    step: str
    metric: str
    value: float
    schedule: ScheduleName
    clock: Clock | None = None
    """None for a count."""
    executions: int = 1
    lower_bound: bool = False
    """The build never finished the step, and `value` is how long it had run by then."""
    sliced: bool = False


@dataclass(frozen=True)
class RoundSpec:
    point: Point
    index: int
    """Counts from 0 within a point and purpose, and sets the rotation."""
    purpose: Purpose = "timing"
    seed: int = 0


@dataclass(frozen=True)
class Round:
    spec: RoundSpec
    samples: tuple[Sample, ...]
    started: float = 0.0
    """Seconds since the epoch."""
    seconds: float = 0.0
    notes: tuple[Note, ...] = ()
    disturbance: str | None = None
    """Outside evidence against this round. It counts only if the machine would not go quiet."""
    load_average: float | None = None
    host: str | None = None
    tolerated: str | None = None
    """The same evidence, in a round that always counts. Only older runs have it."""
    suspended: bool = False
    """pgweigh itself was stopped, as by Ctrl-Z, so the round is disturbed and never counts."""
    failed_steps: tuple[str, ...] = ()
    """A line for each step that failed on some build."""
    dropped_rows: tuple[str, ...] = ()
    """Those whose samples were left out, since their schedule misled."""
    overhead_seconds: float = 0.0
    """The part of `seconds` in which nothing was timed."""


@dataclass(frozen=True)
class QueryPlan:
    step: str
    build: str
    text: str


@dataclass(frozen=True)
class Usage:
    """One shape of statement in an application's log, and what became of it."""

    shape: str
    """Its text, without any value."""
    calls: int
    seconds: float
    """Of all its calls, as logged; 0 if the log has no durations."""
    step: str | None = None
    """Its row, if it is timed."""
    reason: str | None = None
    """Why it cannot be run."""
    error: str | None = None
    fails_on: tuple[str, ...] = ()
    """The builds that cannot run it, if another can."""
    plan_changed: bool = False
    values_from: str | None = None
    values: tuple[str, ...] = ()
    """The sets of values that its row is timed with."""


@dataclass(frozen=True)
class Outline:
    """What the rehearsal found at a point. A later outline of a point replaces an earlier one."""

    point: Point
    steps: tuple[str, ...]
    """Unique labels in the order of the rows."""
    notes: tuple[Note, ...] = ()
    plans: tuple[QueryPlan, ...] = ()
    host: str | None = None
    rehearsal: dict[str, Any] = field(default_factory=dict)
    """Only older runs have it."""
    metrics: tuple[str, ...] = ()
    """Those that were asked for, so that one without a value still gets its rows."""
    query_set: bool = False
    """The steps are files that do not depend on one another."""
    round_trips: bool = True
    """Each execution costs one between client and server."""
    titles: dict[str, str] = field(default_factory=dict)
    """By step, its label uncut, where that is longer."""
    sql: dict[str, str] = field(default_factory=dict)
    """By step, its statements."""
    application: tuple[Usage, ...] = ()


@dataclass(frozen=True)
class Failure:
    message: str
    detail: str | None = None
    hint: str | None = None
    exit_status: int = 3


@dataclass(frozen=True)
class Cure:
    """A setting with which a build was measured to lose a row's regression."""

    step: str
    build: str
    setting: str
    """As `name=value`."""


@dataclass(frozen=True)
class Ending:
    """Why a point got no more rounds. A later ending of a point replaces an earlier one."""

    point: Point
    reason: Literal["settled", "fixed", "round limit", "time limit", "failed"]
    failure: Failure | None = None
    notes: tuple[Note, ...] = ()
    cures: tuple[Cure, ...] = ()


@dataclass(frozen=True)
class Profile:
    """The sampled stacks of one step on one build, from one profile round."""

    point: Point
    step: str
    build: str
    index: int
    executions: int
    seconds_per_sample: float
    stacks: dict[str, int]
    """Sample counts by folded stack: `outer;inner`."""
    notes: tuple[Note, ...] = ()
    server: str = ""
    """`primary` or `follower`, where a build has both."""


@dataclass(frozen=True)
class Reach:
    """The changed functions that a build executed during a point's measured steps."""

    point: Point
    build: str
    functions: tuple[str, ...]


CORPUS = "corpus"
"""The origin of the cases that are generated over a schema."""


@dataclass(frozen=True)
class Case:
    """Some SQL that a review can count or time, and all that it needs in an empty database."""

    origin: str
    """A topic of the suite, a test, the catalog, or a script of the user's."""
    title: str
    setup: tuple[str, ...]
    sql: str
    settings: dict[str, str] = field(default_factory=dict)
    once: bool = False
    """Only its first execution is of interest, or it cannot be executed again."""
    needs_data: bool = False
    """Its database is not empty, but as the review's --setup leaves it."""

    @property
    def id(self) -> str:
        content = repr((self.setup, self.sql, sorted(self.settings.items()), self.once))
        return hashlib.sha256(content.encode()).hexdigest()[:10]


Depth = Literal["whole", "first look", "recheck"]
"""A first look has no search, and a recheck only tries earlier findings again."""
FindingKind = Literal["time", "memory", "leak", "wal", "plan", "locks"]


@dataclass(frozen=True)
class Blame:
    """The function whose instructions changed most, without those of its callees."""

    name: str
    file: str
    line: int
    baseline_instructions: int
    instructions: int


@dataclass(frozen=True)
class Growth:
    """How a case's work depends on one of its sizes."""

    dimension: str
    baseline_exponent: float
    exponent: float
    size: int
    """From which the change passes the threshold."""
    break_even: int | None = None
    """From which the build that is the quicker at small sizes is the slower."""


@dataclass(frozen=True)
class Leak:
    bytes: float
    per: str
    """`statement`, `row` or `call`."""
    context: str


@dataclass(frozen=True)
class Suspect:
    """A case that a review has chosen to time. Its rounds are those of the point `name`."""

    name: str
    case: Case
    build: str
    counts: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The baseline's and the build's, of the metrics that differed in two counts. A case with
    none is timed only because it spends its work in changed code."""
    is_counted: bool = True
    """Otherwise those values are from a first look, which gives no verdict."""
    changed_functions: tuple[str, ...] = ()
    repeat: int = 1
    cause: str = ""
    """Equal for suspects that probably differ for one reason; empty if there is no telling."""
    blame: Blame | None = None
    plans: tuple[tuple[str, ...], tuple[str, ...]] | None = None
    growth: Growth | None = None
    leak: Leak | None = None
    alike: tuple[str, ...] = ()
    """The other cases whose counts differ for the same cause, which it stands for."""
    earlier: str | None = None
    """The title of the finding of an earlier review that it tries again."""
    explained: tuple[str, str] | None = None
    """For a query of the corpus, both plans as EXPLAIN prints them."""
    commonness: float = 1.0
    """Less, the less its input is like what anyone runs."""
    places: dict[str, tuple[str, int]] = field(default_factory=dict)
    """For a profile, the file and line of each function of the build's own that it executes."""


@dataclass(frozen=True)
class PlanChanges:
    """Numbers of the corpus's queries, summed over all builds but the baseline."""

    planned: int = 0
    changed: int = 0
    executed: int = 0
    """Those of the changed plans that were, and so could be found `slower` or `faster`."""
    slower: int = 0
    faster: int = 0
    moved: int = 0
    """Those whose estimate of their rows changed."""
    checked: int = 0
    """Those of them whose rows were counted, and so could be found `closer` or `further`."""
    closer: int = 0
    further: int = 0
    on_users_data: bool = False

    def __add__(self, other: PlanChanges) -> PlanChanges:
        *numbers, on_users_data = map(operator.add, astuple(self), astuple(other))
        return replace(PlanChanges(*numbers), on_users_data=bool(on_users_data))


@dataclass(frozen=True)
class Survey:
    """What a review has counted. Its suspects come before it, and a later survey replaces it."""

    suite_steps: int = 0
    narrowed: bool = False
    """Only the cases that execute changed code were counted."""
    counted: int = 0
    derived: int = 0
    """Those of them that are not the suite's."""
    mutants: int = 0
    limits: tuple[int, ...] = ()
    """The patch's constants on whose two sides mutants took different ways through its code."""
    unexamined: tuple[str, ...] = ()
    """Cases whose counts differ, but that were not timed and for which no suspect stands."""
    left_out: dict[str, int] = field(default_factory=dict)
    """By origin, the cases that there was no time to count."""
    reached: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By build, the changed functions that were executed."""
    lines: dict[str, dict[str, bool]] = field(default_factory=dict)
    """By build and `path:line`, whether each changed line of code was executed."""
    earlier: tuple[str, ...] | None = None
    """The titles of the regressions of the review that --since names."""
    plans: PlanChanges = PlanChanges()
    depth: Depth = "whole"


@dataclass(frozen=True)
class Problem:
    """A review's case that went wrong on a build, or is `skipped` since that cannot run it."""

    point: Point
    step: str
    build: str
    kind: Literal["crash", "error", "endless", "different", "skipped"]
    detail: str
    case: Case | None = None


@dataclass(frozen=True)
class CheckResult:
    name: str
    build: str
    passed: bool | None
    """None if the check could not run; `detail` says why."""
    detail: str
    log: str | None = None


@dataclass(frozen=True)
class BuildInfo:
    name: str
    version: str
    sha256: str
    """Of the postgres binary that ran."""
    identity: str = ""
    """Equal for two builds only if all of their code is."""
    source: str = ""
    origin: Literal["prebuilt", "installation", "compiled"] = "prebuilt"
    commit: str | None = None
    patches: tuple[str, ...] = ()
    compiler: str | None = None
    cflags: str | None = None
    options: tuple[str, ...] = ()
    assertions: bool = False
    optimized: bool = True
    settings: dict[str, str] = field(default_factory=dict)
    initdb: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    reference: bool = False
    notes: tuple[str, ...] = ()
    parts: tuple[str, ...] | None = None
    """The optional libraries that it was built with, if that is known."""
    extensions: tuple[str, ...] = ()
    """Those of this build alone."""
    server_identity: str = ""
    """`identity` without those extensions, if it has any."""


@dataclass(frozen=True)
class Machine:
    host: str
    cpu: str
    cpus: int
    memory_bytes: int
    system: str
    pinned_to: str | None = None
    """The CPU on which single-threaded steps ran, in words."""
    limits: str | None = None
    """Those of pgweigh's cgroup, in words."""


@dataclass(frozen=True)
class Manifest:
    builds: tuple[BuildInfo, ...]
    """The first is the baseline."""
    metrics: tuple[Metric, ...]
    machine: Machine
    title: str | None = None
    created: str = ""
    command: str = ""
    pgweigh_version: str = ""
    seed: int = 0
    threshold: float | None = None
    """A fraction, from --threshold; it outranks the metrics' own."""
    fixed_rounds: int | None = None
    settings: dict[str, str] = field(default_factory=dict)
    """Those that all builds share."""
    points: tuple[Point, ...] = ()
    """All that were planned, in the order of the tables."""
    notes: tuple[Note, ...] = ()
    study: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that the study reads, by path."""
    changed_functions: dict[str, tuple[str, ...] | None] = field(default_factory=dict)
    """For each build with another source than the baseline's; None if they cannot be known."""
    is_review: bool = False
    inputs_root: str | None = None
    """The directory for which `inputs/` stands, if the run has kept its files."""
    kept_builds: tuple[dict[str, Any], ...] = ()
    """The study's builds with their refs resolved, and what no commit holds in `sources/`."""
    scripts: dict[str, str] = field(default_factory=dict)
    """The text of the short scripts, for reports."""
    extended: bool = False
    """It was given more rounds after its verdicts had been seen."""
    records_digest: str | None = None
    """In a bundle, the SHA-256 of the records that it was made with."""


@dataclass(frozen=True)
class MoreRounds:
    """More rounds or time, from `resume`. The points that were still in doubt go on."""

    rounds: int | None
    seconds: float | None


Record = (
    Outline
    | Round
    | Ending
    | Profile
    | CheckResult
    | Note
    | Machine
    | Reach
    | Suspect
    | Survey
    | Problem
    | MoreRounds
)
"""What is appended to a run directory. A Machine is a worker that measured points."""


@dataclass(frozen=True)
class RunData:
    manifest: Manifest
    records: tuple[Record, ...] = ()
