"""What it takes to link a build's server and modules again, kept beside its installation."""

from __future__ import annotations

import functools
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from pgweigh import process
from pgweigh.builds.build import Build, Link
from pgweigh.builds.cache import read_record, write_record
from pgweigh.builds.compiling import Compilation

SERVER = "postgres"
_COMMANDS = "links.json"


def installed_at(prefix: Path, name: str) -> Path:
    """The server or a module, in the layout that pgweigh gives what it compiles."""
    return prefix / ("bin" if name == SERVER else "lib") / name


def save_link_kit(compilation: Compilation, prefix: Path, kit: Path) -> None:
    """Copy the linker's inputs out of the work tree, which will move on to other sources."""
    root, links = compilation.build_dir, {}
    for directory, argv in compilation.link_commands():
        output = argv[argv.index("-o") + 1]
        name = Path(output).name
        if name != SERVER and not installed_at(prefix, name).is_file():
            continue
        words = {re.sub(r".*[=,]", "", word) for word in argv if word != output}
        named = (root / directory / word for word in words if not word.startswith(("-", "/")))
        for path in filter(Path.is_file, named):
            _keep(path, kit / os.path.relpath(path, root))
        (kit / directory).mkdir(parents=True, exist_ok=True)
        # Meson pads the library path with Xs, and fills it in when it installs.
        argv = [word for word in argv if not re.fullmatch(r"-Wl,-rpath,X+", word)]
        links[name] = {"directory": directory, "argv": argv, "env": compilation.recipe.variables}
    if SERVER in links:
        write_record(kit / _COMMANDS, links)
    else:
        shutil.rmtree(kit, ignore_errors=True)


def _keep(path: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(path, target)
    if path.suffix != ".a":
        return
    with path.open("rb") as file:
        only_names_members = file.read(7) == b"!<thin>"
    if only_names_members:
        for member in process.run(["ar", "t", path.name], cwd=path.parent).text.splitlines():
            _keep(path.parent / member, target.parent / member)
    else:  # for comparing them
        (members := target.with_suffix(".members")).mkdir(exist_ok=True)
        process.run(["ar", "x", target], cwd=members)


@functools.cache
def _members_of(archive: Path) -> list[Path]:
    """The object files of an archive in a kit."""
    folder = archive.with_suffix(".members")
    names = process.run(["ar", "t", archive.name], cwd=archive.parent).text.splitlines()
    return [
        Path(os.path.normpath((folder if folder.is_dir() else archive.parent) / n)) for n in names
    ]


def read_links(kit: Path) -> dict[str, Link]:
    """By the name of what is linked: `postgres`, or a module such as `plpgsql.so`."""
    return {
        name: Link(kit / link["directory"], link["argv"], link["env"])
        for name, link in (read_record(kit / _COMMANDS) or {}).items()
    }


def links_of(build: Build) -> dict[Path, Link]:
    """Its extensions' too, by where the result is installed."""
    own = read_links(build.link_kit) if build.link_kit else {}
    places = {installed_at(build.prefix, name): link for name, link in own.items()}
    return places | {installed: link for link, installed in build.added_links}


def inputs_of(link: Link) -> Iterator[tuple[str, list[Path]]]:
    """Its objects and archives, each with its object files."""
    for word in link.argv:
        if word.endswith((".o", ".a")) and not word.startswith(("-", "/")):
            path = Path(os.path.normpath(link.directory / word))
            yield word, _members_of(path) if word.endswith(".a") else [path]


def objects_of(links: Iterable[Link]) -> set[Path]:
    return {path for link in links for _, members in inputs_of(link) for path in members}
