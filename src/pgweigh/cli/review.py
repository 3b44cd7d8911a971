"""pgweigh review"""

import functools
from typing import Annotated

import typer

from pgweigh.cli import options
from pgweigh.cli.outcome import carry_out, command_line
from pgweigh.cli.output import show
from pgweigh.errors import BadInput


def review(
    context: typer.Context,
    stray: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    builds: options.Builds = None,
    repo: options.Repo = None,
    cflags: options.Cflags = None,
    build_options: options.BuildOptions = None,
    each_patch: options.EachPatch = False,
    settings: options.Settings = None,
    metrics: options.Metrics = None,
    profile: options.ReviewProfile = False,
    checks: options.Checks = None,
    only: options.Topics = None,
    scripts: options.With = None,
    setup: options.CorpusSetup = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="RUN", help="Say which regressions of this earlier review remain."),
    ] = None,
    rounds: options.Rounds = None,
    max_time: options.MaxTime = None,
    threshold: options.ReviewThreshold = None,
    schedule: options.ScheduleChoice = None,
    layouts: options.LayoutsChoice = None,
    seed: options.Seed = None,
    out: options.Out = None,
    report_format: options.ReportFormat = options.Format.text,
    fail_if_slower: options.FailIfSlower = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the builds and the suite; build nothing.")
    ] = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Find what a patch slows down, with no workload of your own."""
    from pgweigh import api
    from pgweigh.study.choices import ReviewChoices

    if stray:
        raise BadInput(
            f'review takes no file, but got "{stray[0]}"',
            hint=f"A patch goes in a build: -b master+{stray[0]}. A script goes after --with.",
        )
    how = options.how_to_run(
        profile, each_patch, rounds, max_time, threshold, schedule, layouts, seed
    )
    shared = options.review_choices(
        repo, cflags, build_options, settings, metrics, checks, only, scripts, setup, how
    )
    choices: ReviewChoices = {**shared, "since": since}
    if dry_run:
        show(api.dry_review(builds or (), **choices))
        return
    command = command_line(context)
    work = functools.partial(
        api.review, builds or (), out=out, command=command, scheduler=scheduler, **choices
    )
    carry_out(work, report_format, fail_if_slower)
