"""The typed description of an experiment. All paths in it are absolute."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    BeforeValidator,
    Discriminator,
    SerializeAsAny,
    StrictBool,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)

from pgweigh.errors import BadInput
from pgweigh.study import fields, paths
from pgweigh.study.build_model import BuildSpec
from pgweigh.study.checks import Checks
from pgweigh.study.document import Place
from pgweigh.study.fields import (
    Arguments,
    Count,
    File,
    Named,
    Settings,
    Several,
    Text,
    written,
)
from pgweigh.study.kinds import DEFAULT_KIND, KINDS, workload_class
from pgweigh.study.validation import Frozen, Written, at
from pgweigh.study.values import nearest


class Background(Frozen):
    script: File | None = None
    """Without one the sessions are idle."""
    clients: fields.CountOrZero = 1
    loop: StrictBool = True
    """Otherwise each session runs the script once, and stays connected."""

    @property
    def is_busy(self) -> bool:
        return bool(self.script and self.loop and self.clients)


def _name_or_directory(value: Any, key: str, context: Written) -> str | Path:
    path = fields.path(value, key, context)
    return path if "/" in value or value[0] == "." or paths.exists(path / "Makefile") else value


class Swept(Frozen):
    sweep: fields.Sweep | None = None
    points: fields.Points | None = None

    def check_keys(self) -> None:
        super().check_keys()
        self.refuse_both("sweep", "points")


class BaseWorkload(Swept):
    """The keys of every workload. A kind's subclass adds its own, and says what it can do."""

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
    holds_real_data: ClassVar[bool] = False
    """What it runs comes from a real server, as a dump does, and may name others."""

    kind: str = ""
    setup: fields.Files | None = None
    """Scripts and dumps, in order."""
    vacuum: StrictBool = True
    """Run VACUUM ANALYZE after the last dump of the set-up."""
    database: Text | None = None
    """None means the one in which the set-up ended."""
    reset: File | None = None
    warmup: fields.Executions | None = None
    """None leaves it to pgweigh."""
    cold: StrictBool = False
    extensions: Several[Annotated[str | Path, written(_name_or_directory)]] = ()
    """Names from contrib, or directories with a PGXS makefile."""
    settings: Settings = {}
    schedule: Literal["auto", "duet", "alternate", "solo"] = "auto"
    metrics: Several[Text] = ()
    """Empty means the kind's default."""
    background: Several[Background] = ()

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

    def check_keys(self) -> None:
        super().check_keys()
        if self.schedule == "duet" and not self.may_duet:
            which = "with a follower" if self.has_follower else f'of kind "{self.kind}"'
            with at("schedule"):
                raise BadInput(
                    f"a workload {which} cannot run as a duet",
                    detail="A duet compares CPU time, which is unfair to a step that waits.",
                    hint='Use "auto", "alternate" or "solo".',
                )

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


class MixPart(Frozen):
    script: File | None = None
    builtin: fields.Builtin | None = None
    weight: fields.CountOrZero = 1

    def check_keys(self) -> None:
        self.refuse_both("script", "builtin")
        if not (self.script or self.builtin):
            raise BadInput('a part of a mix needs the key "script" or "builtin"')


class PgbenchOptions(Frozen):
    script: File | None = None
    builtin: fields.Builtin | None = None
    mix: Several[MixPart] = ()
    scale: Count | None = None
    clients: Count = 1
    threads: Count = 1
    protocol: fields.Protocol = "simple"
    duration: fields.Duration | None = None
    transactions: Count | None = None
    args: Arguments = ()

    def check_keys(self) -> None:
        super().check_keys()
        self.refuse_both("script", "builtin")
        self.refuse_both("script", "mix")
        self.refuse_both("builtin", "mix")
        self.refuse_both("duration", "transactions")

    @property
    def parts(self) -> tuple[MixPart, ...]:
        """What the keys name to run; `args` may name more."""
        alone = MixPart.model_construct(script=self.script, builtin=self.builtin)
        return self.mix or (alone,) * bool(self.script or self.builtin)


class PgbenchLoad(PgbenchOptions):
    def check_keys(self) -> None:
        if self.transactions is None:
            raise BadInput(
                '"load" needs the key "transactions"',
                "With a duration, a faster build would write more WAL and have more to replay.",
            )
        super().check_keys()


Load = Annotated[
    Annotated[File, Tag("a file")] | Annotated[PgbenchLoad, Tag("a table")],
    Discriminator(lambda value: "a table" if isinstance(value, dict | Frozen) else "a file"),
]


def _as_its_kind(table: Any, info: ValidationInfo) -> Any:
    if not isinstance(table, dict):
        return table
    with at("kind"):
        if (kind := fields.text(table.get("kind", DEFAULT_KIND), "kind")) not in KINDS:
            raise BadInput(f'"kind" cannot be "{kind}"', hint=nearest(kind, KINDS))
    spec = workload_class(kind).Spec
    for key in (key for key in table if key not in spec.written_keys() and info.context):
        if owners := [name for name in KINDS if key in workload_class(name).Spec.written_keys()]:
            with at(key):
                message = f'unknown key "{key}" for a workload of kind "{kind}"'
                raise BadInput(message, hint=f'It belongs to kind = "{owners[0]}".')
    return spec.model_validate({**table, "kind": kind}, context=info.context)


class CustomMetric(Frozen):
    sql: Text | None = None
    output: fields.Pattern | None = None
    unit: fields.Word = ""
    better: Literal["lower", "higher", "none"] = "lower"
    read: Literal["after", "delta"] = "after"
    threshold: fields.Threshold | None = None

    def check_keys(self) -> None:
        self.refuse_both("sql", "output")
        if not self.sql and not self.output:
            raise BadInput('a metric needs the key "sql" or "output"')
        if self.output and self.read == "delta":
            with at("read"):
                raise BadInput('read = "delta" is only for a metric with "sql"')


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
    scripts: tuple[Path, ...] = ()
    """From --with: the author's own scripts, which a review searches from too."""
    setup: tuple[Path, ...] = ()
    """From a review's --setup: the scripts and dumps over whose data its corpus is generated."""
    since: Path | None = None
    """An earlier review, whose findings are tried first."""

    @model_validator(mode="before")
    @classmethod
    def _as_format_2_stored_them(cls, table: Any) -> Any:
        return (
            {k: v for k, v in table.items() if k != "stage"} if isinstance(table, dict) else table
        )


class Experiment(Frozen):
    """The keys that a study has just as its file does."""

    title: Text | None = None
    settings: Settings = {}
    sweep: fields.Sweep = {}
    workloads: Named[Annotated[SerializeAsAny[BaseWorkload], BeforeValidator(_as_its_kind)]] = {}
    metrics: Named[CustomMetric] = {}
    checks: Checks = {}


class Study(Experiment):
    directory: Path
    """Where scripts and commands run."""
    builds: tuple[BuildSpec, ...]
    options: Options = Options()
    left_out: tuple[str, ...] = ()
    """Files in the folder of a query set that look like SQL, but are not named as queries are."""


def rewritten(value: Any, replace: Callable[[Any], Any]) -> Any:
    """A copy of a model in which each part that `replace` gives something for is replaced."""
    if (replacement := replace(value)) is not None:
        return replacement
    if isinstance(value, Frozen):
        return value.model_copy(update={name: rewritten(part, replace) for name, part in value})
    if isinstance(value, dict):
        return {key: rewritten(part, replace) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(rewritten(part, replace) for part in value)
    return value
