"""pgweigh bisect"""

import functools
from enum import StrEnum
from typing import Annotated

import typer

from pgweigh.cli import options
from pgweigh.cli.outcome import carry_out, command_line


class TextOrJson(StrEnum):
    text = "text"
    json = "json"


def bisect(
    context: typer.Context,
    path: options.Workload,
    good: Annotated[str, typer.Argument(metavar="GOOD", help="A git ref before the change.")],
    bad: Annotated[str, typer.Argument(metavar="BAD", help="A later ref, slower or faster.")],
    build: Annotated[
        list[str] | None,
        typer.Option(
            "-b", "--build", metavar="SPEC", help="Search an extension's history: 18+ext:DIR."
        ),
    ] = None,
    setup: options.Setup = None,
    repo: options.Repo = None,
    cflags: options.Cflags = None,
    build_options: options.BuildOptions = None,
    settings: options.Settings = None,
    variables: options.Variables = None,
    only: options.Only = None,
    threshold: options.Threshold = None,
    seed: options.Seed = None,
    out: options.Out = None,
    report_format: Annotated[
        TextOrJson, typer.Option("--format", help="The report on stdout.")
    ] = TextOrJson.text,
) -> None:
    """Find the commit that changed the speed."""
    from pgweigh import api
    from pgweigh import study as studies

    work = functools.partial(
        api.bisect,
        path,
        good,
        bad,
        repo=repo,
        build=options.once(build, "-b"),
        setup=setup,
        cflags=options.joined(cflags),
        build_options=build_options or (),
        out=out,
        command=command_line(context),
        settings=dict(map(studies.parse_setting, settings or ())),
        variables=options.parse_variables(variables),
        only=only or (),
        options=studies.Options(
            threshold=None if threshold is None else studies.parse_threshold(threshold),
            seed=seed or 0,
        ),
    )
    carry_out(work, options.Format(report_format.value))
