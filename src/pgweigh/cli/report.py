"""pgweigh report"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pgweigh.cli import options
from pgweigh.cli.outcome import present
from pgweigh.cli.output import show, tell
from pgweigh.errors import BadInput

if TYPE_CHECKING:
    from pgweigh.engine.packing import Packed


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
    with_data: Annotated[
        bool, typer.Option("--with-data", help="Put dumps and logs in the bundle, not digests.")
    ] = False,
) -> None:
    """Print the report of an earlier run, a bundle, a bisection, a queue or a history."""
    from pgweigh import api, ci
    from pgweigh.bisect import is_bisection
    from pgweigh.series.ledger import is_series

    if with_data and not bundle:
        raise BadInput("--with-data goes with --bundle", hint="Add --bundle FILE.tar.gz.")
    if is_series(directory):
        if baseline or bundle:
            hint = 'Name an entry\'s run, which is its "run" in --format json.'
            raise BadInput("--baseline and --bundle are not for a queue or a history", hint=hint)
        show(ci.load_site(directory).report(report_format.value))
        return
    path = api.run_directory(directory)
    if is_bisection(path):
        if baseline or bundle:
            hint = f"Name one of the runs inside it, such as {path / 'ends'}."
            raise BadInput("--baseline and --bundle are not for a bisection", hint=hint)
        show(api.load_bisection(path).report(report_format.value))
        return
    run = api.load(path, baseline)
    if bundle:
        packed = run.bundle(bundle, with_data=with_data)
        tell(
            "\n".join([f"The bundle is saved in {bundle}. It holds, in bytes:", *_contents(packed)])
        )
    present(run, report_format)


def _contents(packed: "Packed") -> Iterator[str]:
    for name, size in packed.files.items():
        remark = " (passwords or paths replaced)" * (name in packed.edited)
        yield f"{size:>10,}  {name}{remark}"
    if packed.left_out:
        yield "Of these it holds only the SHA-256 digest; --with-data packs them:"
        yield from (f"{digest[:10]}  {name}" for name, digest in packed.left_out.items())
