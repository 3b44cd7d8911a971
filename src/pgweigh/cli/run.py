"""pgweigh run"""

import functools
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from pgweigh.cli import options
from pgweigh.cli.outcome import carry_out, command_line
from pgweigh.cli.output import show


class Schedule(StrEnum):
    auto = "auto"
    duet = "duet"
    alternate = "alternate"
    solo = "solo"


class Layouts(StrEnum):
    auto = "auto"
    on = "on"
    off = "off"


def run(
    context: typer.Context,
    path: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FILE]", help="A psql script, a study file, or a directory with a study.toml."
        ),
    ] = None,
    builds: options.Builds = None,
    repo: options.Repo = None,
    cflags: options.Cflags = None,
    build_options: options.BuildOptions = None,
    pgbench: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="In place of FILE: a pgbench built-in or script."),
    ] = None,
    clients: Annotated[
        str | None, typer.Option(metavar="N,N", help="pgbench's clients; several values sweep.")
    ] = None,
    scale: Annotated[int | None, typer.Option(metavar="N", help="pgbench's scale.")] = None,
    setup: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A psql script that makes the data, once.")
    ] = None,
    each_patch: Annotated[
        bool, typer.Option("--each-patch", help="Measure a patch series cumulatively.")
    ] = False,
    settings: options.Settings = None,
    variables: options.Variables = None,
    metrics: Annotated[
        list[str] | None,
        typer.Option("-m", "--metric", metavar="NAME", help="Also observe this, like wal_bytes."),
    ] = None,
    profile: Annotated[
        bool, typer.Option("--profile", help="Also show in which functions the time changed.")
    ] = False,
    checks: options.Checks = None,
    only: options.Only = None,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="Another size of the study, such as full.")
    ] = None,
    rounds: Annotated[
        int | None,
        typer.Option(metavar="N", help="A fixed count. By default, until the verdicts settle."),
    ] = None,
    max_time: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="Limit on measuring, builds excluded, such as 10m."),
    ] = None,
    threshold: options.Threshold = None,
    schedule: Annotated[
        Schedule, typer.Option(help="How the builds share the machine.")
    ] = Schedule.auto,
    layouts: Annotated[
        Layouts, typer.Option(help="Link compiled builds in a fresh order for each round.")
    ] = Layouts.auto,
    seed: options.Seed = 0,
    out: options.Out = None,
    report_format: options.ReportFormat = options.Format.text,
    fail_if_slower: options.FailIfSlower = False,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Print builds, cells and statement roles; build nothing."),
    ] = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Compare builds on a script or a study."""
    from pgweigh import study as studies

    study = studies.load_study(
        path,
        builds=builds or (),
        repo=repo,
        cflags=cflags,
        build_options=build_options or (),
        pgbench=pgbench,
        clients=options.parse_clients(clients),
        scale=scale,
        setup=setup,
        settings=dict(map(studies.parse_setting, settings or ())),
        variables=options.parse_variables(variables),
        metrics=metrics or (),
        checks=checks or (),
        only=only or (),
        preset=preset,
        options=studies.Options(
            profile=profile,
            each_patch=each_patch,
            rounds=rounds,
            max_time=None if max_time is None else studies.parse_duration(max_time),
            threshold=None if threshold is None else studies.parse_threshold(threshold),
            schedule=schedule.value,
            layouts=layouts.value,
            seed=seed,
        ),
    )

    from pgweigh import api

    if dry_run:
        show(api.dry_run(study))
        return
    work = functools.partial(
        api.run, study, out=out, command=command_line(context), scheduler=scheduler
    )
    carry_out(work, report_format, fail_if_slower)
