"""pgweigh run"""

import functools
from typing import Annotated

import typer

from pgweigh.cli import options
from pgweigh.cli.outcome import carry_out, command_line
from pgweigh.cli.output import show


def run(
    context: typer.Context,
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FILE]...",
            help="A psql script, a log, a C file, a study, a run, a bundle, or - for stdin. "
            "Several files, a folder or a glob are a query set.",
        ),
    ] = None,
    builds: options.Builds = None,
    repo: options.Repo = None,
    cflags: options.Cflags = None,
    build_options: options.BuildOptions = None,
    sql: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="In place of FILE: a psql script.")
    ] = None,
    pgbench: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|FILE[@WEIGHT]",
            help="In place of FILE: a pgbench built-in or script. Repeat it for a mix.",
        ),
    ] = None,
    clients: Annotated[
        list[str] | None,
        typer.Option(metavar="N,N", help="pgbench's clients; several values sweep."),
    ] = None,
    scale: Annotated[list[int] | None, typer.Option(metavar="N", help="pgbench's scale.")] = None,
    setup: options.Setup = None,
    no_vacuum: Annotated[
        bool, typer.Option("--no-vacuum", help="Do not vacuum and analyze a restored dump.")
    ] = False,
    each_patch: options.EachPatch = False,
    settings: options.Settings = None,
    variables: options.Variables = None,
    metrics: options.Metrics = None,
    profile: options.Profile = False,
    checks: options.Checks = None,
    only: options.Only = None,
    preset: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Another size of the study, such as full."),
    ] = None,
    rounds: options.Rounds = None,
    max_time: options.MaxTime = None,
    threshold: options.Threshold = None,
    schedule: options.ScheduleChoice = None,
    layouts: options.LayoutsChoice = None,
    seed: options.Seed = None,
    out: options.Out = None,
    report_format: options.ReportFormat = options.Format.text,
    fail_if_slower: options.FailIfSlower = False,
    dry_run: options.DryRun = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Compare builds on a script or a study."""
    from pgweigh import study as studies
    from pgweigh.study.choices import Choices
    from pgweigh.study.idle_options import idle_option

    if fail_if_slower and len(builds or ()) == 1 and not each_patch:
        raise idle_option("--fail-if-slower", "one build is compared with nothing", "Add -b.")
    choices = Choices(
        builds=builds or (),
        repo=repo,
        cflags=options.joined(cflags),
        build_options=build_options or (),
        pgbench=pgbench,
        clients=options.parse_clients(options.joined(clients, ",")),
        scale=options.once(scale, "--scale"),
        setup=setup,
        vacuum=not no_vacuum,
        sql=sql or (),
        settings=dict(map(studies.parse_setting, settings or ())),
        variables=options.parse_variables(variables),
        metrics=metrics or (),
        checks=checks or (),
        only=only or (),
        preset=options.once(preset, "--preset"),
        options=options.how_to_run(
            profile, each_patch, rounds, max_time, threshold, schedule, layouts, seed
        ),
    )

    from pgweigh import api

    if dry_run:
        show(api.dry_run(files, **choices))
        return
    work = functools.partial(
        api.run, files, out=out, command=command_line(context), scheduler=scheduler, **choices
    )
    carry_out(work, report_format, fail_if_slower)
