"""The typed description of an experiment. All paths in it are absolute."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SerializeAsAny, field_validator

from pgweigh.model import StageName, Value
from pgweigh.study.document import Place
from pgweigh.study.kinds import workload_class

Settings = dict[str, str]
"""Server settings by lower-case name, as PostgreSQL would read them."""
Count = int | str
"""A whole number, or text with `${name}` that becomes one at each point."""
Seconds = float | str


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True)


class Source(Frozen):
    kind: Literal["release", "installation", "tree", "git", "tarball"]
    text: str
    """As the user wrote it; for a release, its number."""
    path: Path | None = None
    """The installation, tree, repository or tarball."""
    ref: str | None = None
    changes: Path | None = None
    """A diff on top of the ref: how a run keeps uncommitted or unpublished work."""


class Commit(Frozen):
    """A commit, or its reverse, as a patch. The diff is kept, so no repository is needed later."""

    name: str
    diff: str
    """A character for each byte."""


class Extension(Frozen):
    """A directory with a PGXS makefile, as it is or at a commit."""

    name: str
    """For reports, such as `myext@main`."""
    path: Path
    commit: str | None = None


class BuildSpec(Frozen):
    name: str
    source: Source
    patches: tuple[Path | Commit, ...] = ()
    """Files, directories, archives or commits, in order; globs are already expanded."""
    settings: Settings = {}
    cflags: str | None = None
    build_options: tuple[str, ...] = ()
    initdb: tuple[str, ...] = ()
    env: dict[str, str] = {}
    reference: bool = False
    extensions: tuple[Extension, ...] = ()

    @property
    def asks_to_compile(self) -> bool:
        has_flags = bool(self.patches or self.cflags or self.build_options)
        return has_flags or self.source.kind not in ("release", "installation")


class Background(Frozen):
    script: Path | None = None
    """Without one the sessions are idle."""
    clients: Count = 1
    loop: bool = True
    """Otherwise each session runs the script once, and stays connected."""

    @property
    def is_busy(self) -> bool:
        return bool(self.script and self.loop and int(self.clients))


class BaseWorkload(Frozen):
    """The keys of every workload. A kind's subclass adds its own, and says what it can do."""

    readers: ClassVar[Mapping[str, Callable[[Any], Any]]] = {}
    """For each key of its own, a function of `entries`."""
    gives: ClassVar[tuple[str, ...]] = (
        *("time", "cpu", "instructions", "wal_bytes", "wal_records", "memory"),
        *("buffers", "rows_read", "index_scans"),
    )
    default_metrics: ClassVar[tuple[str, ...]] = ("time",)
    prints: ClassVar[bool] = False
    """Its output can be searched for a study's own metrics."""
    in_one_backend: ClassVar[bool] = False
    """So the server's CPU time can stand for its time, and it can run as a duet."""
    starts_its_server: ClassVar[bool] = False
    """Its steps are the phases of one operation, and only after the last can SQL be run."""
    runs_own_programs: ClassVar[bool] = False
    """Its clients are each build's own."""
    once_a_round: ClassVar[bool] = False
    """It cannot be repeated on one cluster, and so is neither rehearsed nor warmed up."""
    links_own_code: ClassVar[bool] = False
    """Its sessions link a module, in the layout that their round asks for."""

    kind: str = ""
    setup: Path | tuple[Path, ...] | None = None
    """Scripts and dumps, in order."""
    vacuum: bool = True
    """Run VACUUM ANALYZE after the last dump of the set-up."""
    database: str | None = None
    """None means the one in which the set-up ended."""
    reset: Path | None = None
    warmup: Seconds | None = None
    """Executions of a step; for pgbench, seconds. None leaves it to pgweigh."""
    cold: bool = False
    extensions: tuple[str | Path, ...] = ()
    """Names from contrib, or directories with a PGXS makefile."""
    settings: Settings = {}
    schedule: Literal["auto", "duet", "alternate", "solo"] = "auto"
    metrics: tuple[str, ...] = ()
    """Empty means the kind's default."""
    background: tuple[Background, ...] = ()
    sweep: dict[str, tuple[Value, ...]] | None = None
    points: tuple[dict[str, Value], ...] | None = None

    @field_validator("extensions")
    @classmethod
    def _directories_are_paths(cls, extensions: tuple[str | Path, ...]) -> tuple[str | Path, ...]:
        # JSON has only text, so a stored directory is known by its leading slash.
        return tuple(Path(each) if str(each).startswith("/") else each for each in extensions)

    @property
    def setups(self) -> tuple[Path, ...]:
        return (self.setup,) if isinstance(self.setup, Path) else self.setup or ()

    @property
    def has_follower(self) -> bool:
        """Each build runs a second server, which replicates the first."""
        return False

    @property
    def may_duet(self) -> bool:
        return self.in_one_backend and not self.has_follower

    @classmethod
    def check_keys(cls, entry: Any) -> None:
        """Refuse keys of its `Entry` that do not go together."""

    def check_builds(self, names: Sequence[str], place: Place) -> None:
        """Refuse a key that names a build which the run lacks."""

    def old_build(self) -> BuildSpec | None:
        """A build that it starts from, besides those that are compared."""
        return None

    def other_files(self, directory: Path) -> list[Path]:
        """Files that it may read, though none of its keys is their path."""
        return []

    def own_setup(self) -> Path | None:
        """A psql script that makes its schema, where there is no `setup`."""
        return None


class WorkloadWithStandby(BaseWorkload):
    standby: Literal["async", "sync"] | None = None

    @property
    def has_follower(self) -> bool:
        return self.standby is not None


class PgbenchOptions(Frozen):
    script: Path | None = None
    builtin: str | None = None
    scale: Count | None = None
    clients: Count = 1
    threads: Count = 1
    protocol: str = "simple"
    duration: Seconds | None = None
    transactions: Count | None = None
    args: tuple[str, ...] = ()


def _as_its_kind(value: Any) -> Any:
    if isinstance(value, dict):
        return workload_class(value["kind"]).Spec.model_validate(value)
    return value


class CustomMetric(Frozen):
    sql: str | None = None
    output: str | None = None
    unit: str = ""
    better: Literal["lower", "higher", "none"] = "lower"
    read: Literal["after", "delta"] = "after"
    threshold: float | None = None


class RegressCheck(Frozen):
    name: Literal["regress"] = "regress"


class WorldCheck(Frozen):
    name: Literal["world"] = "world"
    suites: tuple[str, ...] = ()
    """Empty means all."""


class WarningsCheck(Frozen):
    name: Literal["warnings"] = "warnings"


class HeadersCheck(Frozen):
    name: Literal["headers"] = "headers"


class IndentCheck(Frozen):
    name: Literal["indent"] = "indent"


class DifferentialCheck(Frozen):
    name: Literal["differential"] = "differential"
    settings: Settings = {}
    script: Path | None = None
    """None means the regression suite."""
    excepted: tuple[str, ...] = Field(default=(), alias="except")
    """Tests to leave out."""


class IsolationCheck(Frozen):
    name: Literal["isolation"] = "isolation"
    specs: tuple[Path, ...]


class UpgradeCheck(Frozen):
    name: Literal["upgrade"] = "upgrade"
    old: tuple[BuildSpec, ...] = Field(alias="from")
    setup: Path | None = None


class RepeatCheck(Frozen):
    name: Literal["repeat"] = "repeat"
    script: Path
    background: Path | None = None
    """Run in a loop by another session."""
    times: int = 50


class MutantsCheck(Frozen):
    name: Literal["mutants"] = "mutants"
    patches: tuple[Path, ...]
    """One mutant each."""


class QueryCheck(Frozen):
    name: Literal["query"] = "query"
    sql: str


CheckSpec = Annotated[
    RegressCheck
    | WorldCheck
    | WarningsCheck
    | HeadersCheck
    | IndentCheck
    | DifferentialCheck
    | IsolationCheck
    | UpgradeCheck
    | RepeatCheck
    | MutantsCheck
    | QueryCheck,
    Field(discriminator="name"),
]


class Options(Frozen):
    """How to run a study: what the command line adds to it."""

    settings: Settings = {}
    """From -c: above the study's and a workload's, below a build's."""
    metrics: tuple[str, ...] = ()
    """From -m: observed besides each workload's own."""
    profile: bool = False
    each_patch: bool = False
    rounds: int | None = None
    max_time: float | None = None
    threshold: float | None = None
    schedule: Literal["auto", "duet", "alternate", "solo"] = "auto"
    layouts: Literal["auto", "on", "off"] = "auto"
    seed: int = 0
    parts_follow_changes: bool = True
    """Turn on the optional parts that the builds' changes touch. All steps of a bisection must
    have the same ones."""
    topics: tuple[str, ...] = ()
    """The parts of the standing suite that a review is limited to."""
    stage: StageName | None = None
    """A review sets it for each of its parts."""


class Study(Frozen):
    title: str | None = None
    directory: Path
    """Where scripts and commands run."""
    builds: tuple[BuildSpec, ...]
    settings: Settings = {}
    sweep: dict[str, tuple[Value, ...]] = {}
    workloads: dict[
        str, Annotated[SerializeAsAny[BaseWorkload], BeforeValidator(_as_its_kind)]
    ] = {}
    metrics: dict[str, CustomMetric] = {}
    checks: dict[str, CheckSpec] = {}
    options: Options = Options()


def rewritten(value: Any, replace: Callable[[Any], Any]) -> Any:
    """A copy of a model in which each part that `replace` gives something for is replaced."""
    if (replacement := replace(value)) is not None:
        return replacement
    if isinstance(value, BaseModel):
        return value.model_copy(update={name: rewritten(part, replace) for name, part in value})
    if isinstance(value, dict):
        return {key: rewritten(part, replace) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(rewritten(part, replace) for part in value)
    return value
