"""Linking the server again in another order, to tell a change from a lucky code layout."""

from __future__ import annotations

import contextlib
import os
import random
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from pgweigh import process
from pgweigh.builds import installation
from pgweigh.builds.build import Build
from pgweigh.builds.cache import make_readable, read_record, write_record
from pgweigh.builds.compiling import Compilation
from pgweigh.builds.recipe import isolated
from pgweigh.errors import RunFailed

_COMMAND = "link.json"


def save_link_kit(compilation: Compilation, kit: Path) -> None:
    """Copy the linker's inputs out of the work tree, which will move on to other sources."""
    if not (command := compilation.link_command()):
        return
    directory, argv = command
    root = compilation.build_dir
    inputs = [root / directory / word for word in argv if re.fullmatch(r"[^-/].*\.[oa]", word)]
    for archive in [path for path in inputs if path.suffix == ".a"]:
        with archive.open("rb") as file:
            if file.read(7) == b"!<thin>":  # only names its members
                members = process.run(["ar", "t", archive.name], cwd=archive.parent).text
                inputs += [archive.parent / member for member in members.splitlines()]
    for path in inputs:
        target = kit / os.path.relpath(path, root)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)
    (kit / directory).mkdir(parents=True, exist_ok=True)
    # Meson pads the library path with Xs, and fills it in when it installs.
    argv = [word for word in argv if not re.fullmatch(r"-Wl,-rpath,X+", word)]
    env = compilation.recipe.variables
    write_record(kit / _COMMAND, {"directory": directory, "argv": argv, "env": env})


@contextlib.contextmanager
def relink(build: Build, seed: int, scratch: Path) -> Iterator[Build]:
    """The build with its server's object files linked in an order that `seed` decides."""
    command = read_record(build.link_kit / _COMMAND) if build.link_kit else None
    if not build.link_kit or not command:
        raise RunFailed(f'build "{build.name}" cannot be linked again: pgweigh did not compile it')
    prefix = installation.new_directory(scratch, "layout")
    try:
        # Copies, because pg_ctl and initdb start the postgres that lies beside their real file.
        shutil.copytree(
            build.bindir, prefix / "bin", ignore=shutil.ignore_patterns("postgres"), symlinks=True
        )
        argv: list[str] = command["argv"]
        argv[argv.index("-o") + 1] = str(prefix / "bin/postgres")
        places = [index for index, word in enumerate(argv) if word.endswith(".o")]
        objects = [argv[index] for index in places]
        random.Random(seed).shuffle(objects)
        for index, name in zip(places, objects, strict=True):
            argv[index] = name
        # Only timed rounds use it, and debug information is most of a link's work.
        link = isolated([*argv, "-Wl,--strip-debug"], command.get("env", {}))
        process.run(link, cwd=build.link_kit / command["directory"])
        make_readable(prefix)
        for part in build.prefix.iterdir():
            if part.name != "bin":
                (prefix / part.name).symlink_to(part)
        yield installation.moved(build, prefix)
    finally:
        shutil.rmtree(prefix, ignore_errors=True)
