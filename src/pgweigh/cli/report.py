"""pgweigh report"""

from pathlib import Path
from typing import Annotated

import typer

from pgweigh.cli import options
from pgweigh.cli.output import show, tell
from pgweigh.errors import BadInput


def report(
    directory: options.RunDirectory,
    report_format: options.ReportFormat = options.Format.text,
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME", help="Compare with this build, not the first.")
    ] = None,
    bundle: Annotated[
        Path | None,
        typer.Option(metavar="FILE.tar.gz", help="Also write one file that repeats the run."),
    ] = None,
) -> None:
    """Print the report of an earlier run, a bundle or a bisection."""
    from pgweigh import api
    from pgweigh.bisect import is_bisection

    path = api.run_directory(directory)
    if is_bisection(path):
        if baseline or bundle:
            hint = f"Name one of the runs inside it, such as {path / 'ends'}."
            raise BadInput("--baseline and --bundle are not for a bisection", hint=hint)
        show(api.load_bisection(path).report(report_format.value))
        return
    run = api.load(path, baseline)
    if bundle:
        run.bundle(bundle)
        tell(f"The bundle is saved in {bundle}")
    show(run.report(report_format.value))
