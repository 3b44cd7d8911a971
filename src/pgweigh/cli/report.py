"""pgweigh report"""

from typing import Annotated

import typer

from pgweigh.cli import options
from pgweigh.cli.output import show
from pgweigh.errors import BadInput


def report(
    directory: options.RunDirectory,
    report_format: options.ReportFormat = options.Format.text,
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME", help="Compare with this build, not the first.")
    ] = None,
) -> None:
    """Print the report of an earlier run."""
    from pgweigh import api
    from pgweigh.bisect import is_bisection

    if is_bisection(directory):
        raise BadInput(
            f"{directory} holds a bisection",
            hint="`pgweigh resume` prints its outcome; `report` reads each run inside it.",
        )
    show(api.load(directory, baseline).report(report_format.value))
