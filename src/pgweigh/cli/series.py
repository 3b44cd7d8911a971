"""pgweigh queue and pgweigh history"""

import functools
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from pgweigh.cli import options
from pgweigh.cli.output import INTERRUPTED, show, tell
from pgweigh.errors import BadInput

if TYPE_CHECKING:
    from pgweigh.ci import Site


class SiteFormat(StrEnum):
    text = "text"
    markdown = "markdown"
    json = "json"


Out = Annotated[
    Path, typer.Option(metavar="DIR", help="The site. Run again, the command goes on in it.")
]
ReportFormat = Annotated[SiteFormat, typer.Option("--format", help="The report on stdout.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the entries over a Dask cluster.")
]
MaxTime = Annotated[
    str | None,
    typer.Option(
        metavar="DURATION",
        help="Limit on all the reviews, builds excluded. Each entry then gets a first look first.",
    ),
]


def queue(
    patches: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATCH]...", help="Each file or folder is one entry."),
    ] = None,
    *,
    base: Annotated[
        list[str], typer.Option("-b", "--build", metavar="SPEC", help="The base, such as master.")
    ],
    refs: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Each branch that matches is one entry."),
    ] = None,
    out: Out,
    repo: options.Repo = None,
    cflags: options.Cflags = None,
    build_options: options.BuildOptions = None,
    settings: options.Settings = None,
    metrics: options.Metrics = None,
    profile: options.ReviewProfile = False,
    checks: options.Checks = None,
    only: options.Topics = None,
    scripts: options.With = None,
    setup: options.CorpusSetup = None,
    rounds: options.Rounds = None,
    max_time: MaxTime = None,
    threshold: options.ReviewThreshold = None,
    schedule: options.ScheduleChoice = None,
    layouts: options.LayoutsChoice = None,
    seed: options.Seed = None,
    report_format: ReportFormat = SiteFormat.text,
    fail_if_slower: options.FailIfSlower = False,
    scheduler: Scheduler = None,
    no_sandbox: Annotated[
        bool, typer.Option("--no-sandbox", help="Let the entries' code run with your rights.")
    ] = False,
) -> None:
    """Review many patches or branches, each on its own, and write a site."""
    from pgweigh import ci

    if len(base) > 1:
        hint = "Give the patches as arguments: pgweigh queue -b master patches/*"
        raise BadInput("a queue has one base, so -b can be given only once", hint=hint)
    how = options.how_to_run(profile, False, rounds, max_time, threshold, schedule, layouts, seed)
    choices = options.review_choices(
        repo, cflags, build_options, settings, metrics, checks, only, scripts, setup, how
    )
    work = functools.partial(
        ci.queue, base[0], patches, refs=refs or (), sandbox=not no_sandbox, **choices
    )
    _carry_out(work, out, scheduler, report_format, fail_if_slower)


def history(
    commits: Annotated[str, typer.Argument(metavar="A..B", help="The commits after A, up to B.")],
    *,
    build: Annotated[
        list[str] | None,
        typer.Option("-b", "--build", metavar="SPEC", help="For an extension's history: 18+ext:."),
    ] = None,
    out: Out,
    repo: options.Repo = None,
    cflags: options.Cflags = None,
    build_options: options.BuildOptions = None,
    settings: options.Settings = None,
    metrics: options.Metrics = None,
    profile: options.ReviewProfile = False,
    checks: options.Checks = None,
    only: options.Topics = None,
    scripts: options.With = None,
    setup: options.CorpusSetup = None,
    rounds: options.Rounds = None,
    max_time: MaxTime = None,
    threshold: options.ReviewThreshold = None,
    schedule: options.ScheduleChoice = None,
    layouts: options.LayoutsChoice = None,
    seed: options.Seed = None,
    report_format: ReportFormat = SiteFormat.text,
    fail_if_slower: options.FailIfSlower = False,
    scheduler: Scheduler = None,
) -> None:
    """Find which commits slowed down or sped up what, and write a site."""
    from pgweigh import ci

    how = options.how_to_run(profile, False, rounds, max_time, threshold, schedule, layouts, seed)
    choices = options.review_choices(
        repo, cflags, build_options, settings, metrics, checks, only, scripts, setup, how
    )
    work = functools.partial(ci.history, commits, build=options.once(build, "-b"), **choices)
    _carry_out(work, out, scheduler, report_format, fail_if_slower)


def _carry_out(
    work: Callable[..., "Site"],
    out: Path,
    scheduler: str | None,
    report_format: SiteFormat,
    fail_if_slower: bool,
) -> NoReturn:
    from pgweigh.cli.progress import stderr_progress

    progress = stderr_progress()
    try:
        site = work(out=out, scheduler=scheduler, progress=progress)
    except KeyboardInterrupt:
        progress.status("")
        tell("Interrupted. The finished entries are kept, and the same command goes on.")
        raise typer.Exit(INTERRUPTED) from None
    finally:
        progress.status("")
    show(site.report(report_format.value))
    tell(f"The site is {site.directory / 'index.html'}")
    if site.waiting:
        tell("To review the entries that are waiting, run the same command again.")
    raise typer.Exit(site.exit_status(fail_if_slower))
