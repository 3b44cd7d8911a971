"""pgweigh report"""

from typing import Annotated

import typer

from pgweigh.cli import options
from pgweigh.cli.output import show


def report(
    directory: options.RunDirectory,
    report_format: options.ReportFormat = options.Format.text,
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME", help="Compare with this build, not the first.")
    ] = None,
) -> None:
    """Print the report of an earlier run."""
    from pgweigh import api

    show(api.load(directory, baseline).report(report_format.value))
