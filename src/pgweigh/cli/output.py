"""Results go to stdout and all else to stderr, in any locale, whether or not anyone listens."""

from __future__ import annotations

import os
import sys
from typing import TextIO

from pgweigh.errors import PgweighError

INTERRUPTED = 130


def show(text: str) -> None:
    """Always UTF-8: a JSON, CSV or HTML report must not depend on the locale."""
    if sys.stdout is None:
        return
    lines = text if text.endswith("\n") else text + "\n"
    try:
        sys.stdout.flush()
        sys.stdout.buffer.write(lines.encode(errors="replace"))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        _silence(sys.stdout)
    except OSError as error:
        _silence(sys.stdout)
        raise OSError(error.errno, error.strerror, "standard output") from None


def tell(text: str, end: str = "\n") -> None:
    """A closed terminal or a full log must not end a night's run."""
    if sys.stderr is None:
        return
    try:
        print(text, end=end, file=sys.stderr, flush=True)
    except OSError:
        _silence(sys.stderr)


def complain(error: PgweighError) -> None:
    tell(f"error: {error}")


def _silence(stream: TextIO) -> None:
    # Otherwise Python tries again at exit, and changes the exit status when that fails.
    null = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, stream.fileno())
    os.close(null)
