"""pgweigh resume"""

import functools
from typing import Annotated

import typer

from pgweigh.cli import options
from pgweigh.cli.outcome import carry_out
from pgweigh.errors import BadInput


def resume(
    directory: options.RunDirectory,
    rounds: Annotated[
        int | None, typer.Option(metavar="N", help="Go on to this many rounds in all.")
    ] = None,
    max_time: Annotated[
        str | None, typer.Option(metavar="DURATION", help="More time for what is still unclear.")
    ] = None,
    report_format: options.ReportFormat = options.Format.text,
    fail_if_slower: options.FailIfSlower = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Go on after Ctrl-C or a crash, or until an unclear row has a verdict."""
    from pgweigh import api
    from pgweigh.bisect import is_bisection
    from pgweigh.series.ledger import is_series
    from pgweigh.study import parse_duration

    if is_series(directory):
        hint = "Run the command that made it again."
        raise BadInput("the directory holds a queue or a history", hint=hint, where=str(directory))
    if is_bisection(api.run_directory(directory)):
        unfit = {
            "--rounds": rounds is not None,
            "--max-time": max_time is not None,
            "--scheduler": scheduler is not None,
            "--fail-if-slower": fail_if_slower,
            f"--format {report_format}": report_format not in ("text", "json"),
        }
        if given := [option for option, is_given in unfit.items() if is_given]:
            raise BadInput(f"a bisection takes no {' or '.join(given)}", hint="Leave it out.")
        carry_out(functools.partial(api.resume_bisection, directory), report_format)
    seconds = None if max_time is None else parse_duration(max_time)
    work = functools.partial(
        api.resume, directory, scheduler=scheduler, rounds=rounds, max_time=seconds
    )
    carry_out(work, report_format, fail_if_slower)
