"""The commands, and the one place where errors become exit statuses."""

from __future__ import annotations

import contextlib
import errno
import signal
import sys
import tempfile
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from pgweigh.cli import bisect, cache, check, doctor, report, resume, review, run, runs, series
from pgweigh.cli.output import INTERRUPTED, complain, show, tell
from pgweigh.errors import PgweighError, RunFailed
from pgweigh.temporary import all_in_one_directory

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich would triple the time that --help takes
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run.run)
app.command()(review.review)
app.command()(series.queue)
app.command()(series.history)
app.command()(check.check)
app.command()(resume.resume)
app.command()(report.report)
app.command()(runs.runs)
app.command()(bisect.bisect)
app.command()(doctor.doctor)
app.add_typer(cache.app, name="cache")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        show(f"pgweigh {version('pgweigh')}")
        raise typer.Exit


@app.callback()
def _pgweigh(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Did this change make PostgreSQL faster, by how much, why, and is it still correct?

    \b
      pgweigh review -b master -b master+v3.patch
      pgweigh run test.sql -b 15 -b 16
      pgweigh run test.sql -b master -b master+v3.patch
      pgweigh run study.toml
    """


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    words = list(sys.argv[1:] if arguments is None else arguments)
    _interrupt_on_signals()
    try:
        with all_in_one_directory() if arguments is None else contextlib.nullcontext():
            app(words, prog_name="pgweigh", obj=words)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except PgweighError as error:
        _fail(error)
    except OSError as error:
        _fail(_explained(error))
    except MemoryError:
        _fail(RunFailed("out of memory"))
    except Exception:
        # Python's own status, 1, would read as a verdict.
        sys.excepthook(*sys.exc_info())
        tell("This is a bug in pgweigh.")
        sys.exit(RunFailed.exit_status)
    sys.exit(0)


def _fail(error: PgweighError) -> NoReturn:
    complain(error)
    sys.exit(error.exit_status)


def _explained(error: OSError) -> RunFailed:
    reason = error.strerror or str(error)
    hint, where = None, error.filename
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        where = error.filename2 or where  # a copy names its source first
        hint = "Make room on that disk; a run can be resumed."
        if not where:
            hint = f"Check the disks of the run directory, the cache and {tempfile.gettempdir()}."
    where = str(where) if where else None
    return RunFailed(reason[:1].lower() + reason[1:], hint=hint, where=where)


def _interrupt_on_signals() -> None:
    """Clean up after SIGTERM and SIGHUP as after Ctrl-C, unless nohup has turned one off."""
    # A script's `pgweigh ... &` starts with SIGINT ignored, and may still send one.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]

    def interrupt(*_: object) -> None:
        # A closing terminal sends several. SIG_IGN would pass to the programs that clean up.
        for number in numbers:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    for number in numbers:
        signal.signal(number, interrupt)
