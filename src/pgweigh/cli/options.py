"""Options that several commands share."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    text = "text"
    markdown = "markdown"
    json = "json"
    csv = "csv"
    html = "html"


Builds = Annotated[
    list[str] | None,
    typer.Option(
        "-b",
        "--build",
        metavar="SPEC",
        help="[NAME=]SOURCE[+PATCH]...[,SETTING=VALUE]... Repeat it; the first is the baseline. "
        "SOURCE is a release, a git ref, DIR@REF, a directory or a tarball.",
    ),
]
Repo = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where git refs are. By default, the current checkout."),
]
Checks = Annotated[
    list[str] | None,
    typer.Option("--check", metavar="NAME", help="A correctness check, such as regress."),
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The run directory to make.")]
ReportFormat = Annotated[Format, typer.Option("--format", help="The report on stdout.")]
FailIfSlower = Annotated[
    bool, typer.Option("--fail-if-slower", help='Exit with status 1 on a "worse" verdict.')
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the points over a Dask cluster.")
]
RunDirectory = Annotated[Path, typer.Argument(metavar="RUN", help="A run directory.")]
