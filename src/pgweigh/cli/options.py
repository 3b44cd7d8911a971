"""Options that several commands share."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from pgweigh.errors import BadInput

if TYPE_CHECKING:
    from pgweigh.study import Options
    from pgweigh.study.choices import SeriesChoices

T = TypeVar("T")


class Format(StrEnum):
    text = "text"
    markdown = "markdown"
    json = "json"
    csv = "csv"
    html = "html"


class Schedule(StrEnum):
    auto = "auto"
    duet = "duet"
    alternate = "alternate"
    solo = "solo"


class Layouts(StrEnum):
    auto = "auto"
    on = "on"
    off = "off"


Builds = Annotated[
    list[str] | None,
    typer.Option(
        "-b",
        "--build",
        metavar="SPEC",
        help="[NAME=]SOURCE[+PATCH]...[,SETTING=VALUE]... Repeat it; the first is the baseline. "
        "SOURCE is a release, a git ref, DIR@REF, a directory or a tarball. "
        "PATCH is a file, commit:REF, revert:REF or ext:DIR[@REF].",
    ),
]
Repo = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where git refs are. By default, the current checkout."),
]
Checks = Annotated[
    list[str] | None,
    typer.Option("--check", metavar="NAME", help="A correctness check, such as regress."),
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The run directory to make.")]
ReportFormat = Annotated[Format, typer.Option("--format", help="The report on stdout.")]
FailIfSlower = Annotated[
    bool, typer.Option("--fail-if-slower", help='Exit with status 1 on a "worse" verdict.')
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the points over a Dask cluster.")
]
RunDirectory = Annotated[
    Path, typer.Argument(metavar="RUN", help="A run directory, a listed name, or last.")
]
Workload = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="A psql script, a study file, or a directory with a study.toml."
    ),
]
Setup = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE", help="A psql script or a dump that makes the data; repeatable."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("-c", metavar="NAME=VALUE", help="A server setting for all builds."),
]
Variables = Annotated[
    list[str] | None,
    typer.Option("-v", metavar="NAME=A,B,C", help="A variable; several values sweep."),
]
Only = Annotated[
    list[str] | None,
    typer.Option(metavar="WORKLOAD", help="Measure only this workload of a study."),
]
Threshold = Annotated[
    str | None,
    typer.Option(
        metavar="PERCENT",
        help="The smallest change of interest. By default 2% for times, 0.1% for counts.",
    ),
]
Cflags = Annotated[
    list[str] | None, typer.Option(metavar="FLAGS", help="Compiler flags for all compiled builds.")
]
BuildOptions = Annotated[
    list[str] | None,
    typer.Option(
        "--build-option",
        metavar="OPTION",
        help="For all compiled builds, such as --with-llvm, -Dcassert=true or CC=clang.",
    ),
]
Seed = Annotated[
    int | None, typer.Option(metavar="N", help="Seeds all that is random. By default 0.")
]
EachPatch = Annotated[
    bool, typer.Option("--each-patch", help="Measure a patch series cumulatively.")
]
Metrics = Annotated[
    list[str] | None,
    typer.Option("-m", "--metric", metavar="NAME", help="Also observe this, like wal_bytes."),
]
Profile = Annotated[
    bool, typer.Option("--profile", help="Also show in which functions the time changed.")
]
Rounds = Annotated[
    int | None,
    typer.Option(metavar="N", help="A fixed count. By default, until the verdicts settle."),
]
MaxTime = Annotated[
    str | None,
    typer.Option(metavar="DURATION", help="Limit on measuring, builds excluded, such as 10m."),
]
ScheduleChoice = Annotated[Schedule | None, typer.Option(help="How the builds share the machine.")]
LayoutsChoice = Annotated[
    Layouts | None, typer.Option(help="Link compiled builds in a fresh order for each round.")
]
ReviewProfile = Annotated[bool, typer.Option("--profile", help="Profile the cases that are timed.")]
Topics = Annotated[
    list[str] | None,
    typer.Option(metavar="PART", help="Only this area or topic of the suite, such as planner."),
]
With = Annotated[
    list[Path] | None,
    typer.Option("--with", metavar="SCRIPT", help="Count and search from this script too."),
]
CorpusSetup = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE", help="A dump or a script; plan queries over its data."),
]
ReviewThreshold = Annotated[
    str | None,
    typer.Option(metavar="PERCENT", help="The smallest change of interest. By default 3%."),
]
DryRun = Annotated[
    bool,
    typer.Option("--dry-run", help="Print builds, cells and statement roles; build nothing."),
]


def how_to_run(
    profile: bool,
    each_patch: bool,
    rounds: int | None,
    max_time: str | None,
    threshold: str | None,
    schedule: Schedule | None,
    layouts: Layouts | None,
    seed: int | None,
) -> Options:
    """Only those that were given are set, since a repeated run keeps the others."""
    from pgweigh import study

    values = {
        "profile": profile or None,
        "each_patch": each_patch or None,
        "rounds": rounds,
        "max_time": None if max_time is None else study.parse_duration(max_time),
        "threshold": None if threshold is None else study.parse_threshold(threshold),
        "schedule": schedule and schedule.value,
        "layouts": layouts and layouts.value,
        "seed": seed,
    }
    return study.Options.model_validate({k: v for k, v in values.items() if v is not None})


def review_choices(
    repo: Path | None,
    cflags: list[str] | None,
    build_options: list[str] | None,
    settings: list[str] | None,
    metrics: list[str] | None,
    checks: list[str] | None,
    only: list[str] | None,
    scripts: list[Path] | None,
    setup: list[str] | None,
    how: Options,
) -> SeriesChoices:
    from pgweigh.study import parse_setting

    return {
        "repo": repo,
        "cflags": joined(cflags),
        "build_options": build_options or (),
        "settings": dict(map(parse_setting, settings or ())),
        "metrics": metrics or (),
        "checks": checks or (),
        "only": only or (),
        "scripts": scripts or (),
        "setup": setup or (),
        "options": how,
    }


def joined(texts: list[str] | None, separator: str = " ") -> str | None:
    return separator.join(texts) if texts else None


def once(values: list[T] | None, option: str) -> T | None:
    """For an option that looks as if it could be repeated."""
    if values and len(values) > 1:
        raise BadInput(f"{option} can be given only once", hint="Run the command once for each.")
    return values[0] if values else None


def parse_variables(texts: list[str] | None) -> dict[str, Any]:
    from pgweigh.study import parse_variable

    swept = dict(map(parse_variable, texts or ()))
    if len(swept) < len(texts or ()):
        raise BadInput("-v names a variable twice", hint="List its values together: -v n=1,2,3.")
    return swept


def parse_clients(text: str | None) -> list[int]:
    try:
        return [int(word) for word in text.split(",")] if text is not None else []
    except ValueError:
        raise BadInput(f'bad --clients "{text}"', hint="Give numbers, as in 1,4,16.") from None
