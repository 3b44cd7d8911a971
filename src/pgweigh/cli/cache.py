"""pgweigh cache list|prune"""

import time
from typing import Annotated

import typer

from pgweigh.cli.output import show, tell
from pgweigh.errors import BadInput

app = typer.Typer(no_args_is_help=True, help="See and remove cached builds.")

_DEFAULT_AGE = "30d"


@app.command("list")
def list_entries() -> None:
    """Show what is cached, the most recently used first."""
    from pgweigh.builds import list_cache
    from pgweigh.builds.pruning import cache_size
    from pgweigh.study import describe_size

    items = list_cache()
    if not items:
        show("The cache is empty.")
        return
    width = max(len(item.kind) for item in items)
    lines = [f"{'last used':16}  {'size':>9}  {'kind':{width}}  what"]
    for item in items:
        used = time.strftime("%Y-%m-%d %H:%M", time.localtime(item.last_used))
        what = item.description + (" (in use)" if item.in_use else "")
        lines.append(f"{used}  {describe_size(item.bytes):>9}  {item.kind:{width}}  {what}")
    total, most = describe_size(sum(item.bytes for item in items)), describe_size(cache_size())
    lines.append(f"{total} in {items[0].path.parent}; PGWEIGH_CACHE_SIZE allows {most}")
    show("\n".join(lines))


@app.command()
def prune(
    max_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Keep at most this much, such as 5GB.")
    ] = None,
    older_than: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION",
            help=f"Remove what was unused for this long. With no other option, {_DEFAULT_AGE}.",
        ),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Remove everything.")] = False,
) -> None:
    """Remove cached builds, the least recently used first. Those in use stay."""
    from pgweigh.builds import list_cache, prune_cache
    from pgweigh.study import describe_size, parse_duration, parse_size

    max_bytes = None if max_size is None else parse_size(max_size)
    max_age = None if older_than is None else parse_duration(older_than)
    if everything and (max_size or older_than):
        raise BadInput(
            "--all does not go with --max-size or --older-than", hint="Give one or the other."
        )
    if everything:
        max_bytes, max_age = 0, 0.0
    elif max_bytes is None and max_age is None:
        max_age = parse_duration(_DEFAULT_AGE)
    removed = prune_cache(max_bytes, max_age)
    for item in removed:
        show(f"removed {item.description} ({describe_size(item.bytes)})")
    left = list_cache()
    freed, kept = (describe_size(sum(item.bytes for item in items)) for items in (removed, left))
    show(f"Freed {freed}; {kept} remain.")
    if busy := [item.description for item in left if item.in_use]:
        tell(f"In use by a running pgweigh: {', '.join(busy)}")
