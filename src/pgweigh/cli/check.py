"""pgweigh check"""

import functools
from pathlib import Path
from typing import Annotated

import typer

from pgweigh.cli import options
from pgweigh.cli.outcome import carry_out, command_line


def check(
    context: typer.Context,
    path: Annotated[
        Path | None,
        typer.Argument(metavar="[STUDY]", help="A study file to take builds and checks from."),
    ] = None,
    builds: options.Builds = None,
    repo: options.Repo = None,
    cflags: options.Cflags = None,
    build_options: options.BuildOptions = None,
    checks: options.Checks = None,
    out: options.Out = None,
    report_format: options.ReportFormat = options.Format.text,
) -> None:
    """Check that builds are correct, and measure nothing.

    Runs the checks named by --check, else the study's, else regress, warnings and indent.
    """
    from pgweigh.study import checks_study

    study = checks_study(
        builds or (),
        repo,
        checks or (),
        path=path,
        cflags=options.joined(cflags),
        build_options=build_options or (),
    )

    from pgweigh import api

    work = functools.partial(api.check, study, out=out, command=command_line(context))
    carry_out(work, report_format)
