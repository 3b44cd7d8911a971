"""What the commands that measure share: progress, then the report, advice and the status."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from pathlib import Path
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
                _show(interruption.run, report_format)
        finally:
            if interruption.directory:
                tell(f"To go on: pgweigh resume {shlex.quote(str(interruption.directory))}")
        raise typer.Exit(INTERRUPTED) from None
    if isinstance(run, Bisection):
        show(run.report(report_format.value))
        tell(f"The bisection is saved in {run.directory}")
        raise typer.Exit
    try:
        present(run, report_format)
    finally:
        tell(f"The run is saved in {run.directory}")
    raise typer.Exit(run.exit_status(fail_if_slower))


def present(run: Run, report_format: Format) -> None:
    """The report on stdout, and on stderr what only its sender can use."""
    from pgweigh.report.advice import advice, attachments

    _show(run, report_format)
    if run.data.manifest.records_digest:
        return  # a bundle is someone else's run, and is unpacked only for the moment
    if report_format in (Format.text, Format.markdown):
        for name, script in attachments(run.analysis).items():
            _attach(run.directory / "attachments" / name, script)
    for line in advice(run.analysis, run.directory):
        tell(line)


def _show(run: Run, report_format: Format) -> None:
    show(run.report(report_format.value))
    for error in run.errors:
        complain(error)


def _attach(file: Path, script: str) -> None:
    try:
        file.parent.mkdir(exist_ok=True)
        file.write_text(script, "utf-8", "surrogateescape")
    except OSError as error:
        tell(f"Could not write {file}: {error.strerror}. --format html has the script too.")
    else:
        tell(f"Attach this file to the reply: {file}")
