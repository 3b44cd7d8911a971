"""What run, check and resume share: progress while they work, then the report and the status."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

import typer

from pgweigh.cli.options import Format
from pgweigh.cli.output import INTERRUPTED, complain, show, tell

if TYPE_CHECKING:
    from pgweigh.api import Bisection, Run


def command_line(context: typer.Context) -> str:
    return shlex.join(["pgweigh", *context.obj])


def carry_out(
    work: Callable[..., Run | Bisection],
    report_format: Format,
    fail_if_slower: bool = False,
) -> NoReturn:
    """`work` is a function of pgweigh.api that still needs `progress`."""
    from pgweigh.api import Bisection, Interrupted
    from pgweigh.cli.progress import stderr_progress

    progress = stderr_progress()
    try:
        try:
            run = work(progress=progress)
        finally:
            progress.status("", None)
    except Interrupted as interruption:
        tell("Interrupted.")
        try:
            if interruption.run:
                _present(interruption.run, report_format)
        finally:
            if interruption.directory:
                tell(f"To go on: pgweigh resume {shlex.quote(str(interruption.directory))}")
        raise typer.Exit(INTERRUPTED) from None
    if isinstance(run, Bisection):
        show(run.report(report_format.value))
        tell(f"The bisection is saved in {run.directory}")
        raise typer.Exit
    try:
        _present(run, report_format)
    finally:
        tell(f"The run is saved in {run.directory}")
    if (review := run.analysis.review) and (review.undecided or review.left_out):
        again = f"pgweigh resume {shlex.quote(str(run.directory))} --max-time 5m"
        tell(f"To decide what is still open, run: {again}")
    raise typer.Exit(run.exit_status(fail_if_slower))


def _present(run: Run, report_format: Format) -> None:
    show(run.report(report_format.value))
    for error in run.errors:
        complain(error)
