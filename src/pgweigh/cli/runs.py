"""pgweigh runs"""

from pathlib import Path

from pgweigh.cli.output import show, tell
from pgweigh.errors import BadInput


def runs() -> None:
    """List earlier runs, the newest first. Each name will do for RUN."""
    from pgweigh import api

    paths = api.runs()
    if not paths:
        tell("There is no earlier run.")
        return
    width = max(len(path.name) for path in paths)
    show("\n".join(f"{path.name:{width}}  {_described(path)}" for path in paths))


def _described(path: Path) -> str:
    from pgweigh.bisect import is_bisection, read_plan
    from pgweigh.report.labels import one_line
    from pgweigh.results import RunDirectory

    try:
        if is_bisection(path):
            commits = read_plan(path).commits
            what = f"bisection from {commits[0].short} to {commits[-1].short}"
        else:
            what = ", ".join(build.name for build in RunDirectory.open(path).manifest.builds)
    except BadInput as error:
        what = error.message
    return one_line(what + f" (in {path.resolve()})" * path.is_symlink())
