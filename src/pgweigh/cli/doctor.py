"""pgweigh doctor"""

from typing import Annotated

import typer

from pgweigh.cli.output import show


def doctor(
    noise: Annotated[
        bool, typer.Option(help="Measure the noise too, which takes about half a minute.")
    ] = True,
) -> None:
    """Show what this machine can measure, and its noise."""
    from pgweigh.cli.progress import stderr_progress
    from pgweigh.doctor import describe_machine, describe_noise

    show("\n".join(describe_machine()))
    if noise:
        progress = stderr_progress()
        try:
            lines = describe_noise(progress)
        finally:
            progress.status("")
        show("\n".join(["", *lines]))
