"""A build's twin that counts: linked as the build was, from objects with counters."""

from __future__ import annotations

import dataclasses
import os
import shutil
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from pgweigh import hardware, process
from pgweigh.builds import Build, installation
from pgweigh.builds.build import Link
from pgweigh.builds.cache import digest, lock, note_use
from pgweigh.builds.link_kit import SERVER, inputs_of, links_of, objects_of
from pgweigh.builds.linking import fill_all_but
from pgweigh.builds.recipe import isolated
from pgweigh.counting.assembly import Function
from pgweigh.counting.objects import SOURCES, CannotCount, Objects, open_objects

_WRAPPED = ("memcpy", "memmove", "memset", "strlen")
"""By copying.c."""


@dataclass(frozen=True)
class CountingBuild:
    build: Build
    """Never to be timed."""
    functions: dict[int, Function]
    """By fingerprint. A build that pgweigh did not compile has only its extensions' here."""
    variables: str
    """A digest of the initial values of all global variables, which any code may read."""
    binaries: dict[str, Path]
    """Those with counters, by name."""

    @property
    def is_whole(self) -> bool:
        return SERVER in self.binaries


_made: dict[tuple[Path, Path, frozenset[Path] | None], CountingBuild] = {}


def counting_build(
    build: Build, scratch: Path, only: frozenset[Path] | None = None
) -> CountingBuild:
    """With `only`, just these object files get counters. Raises CannotCount."""
    # A second build waits here, and then finds most of its objects made.
    with lock("instrumenting"):
        for key in [key for key in _made if not key[1].exists()]:
            del _made[key]
        if (key := (build.prefix, scratch, only)) not in _made:
            _made[key] = _make(build, scratch, only)
        twin = _made[key].build
        own = dataclasses.replace(
            build, prefix=twin.prefix, env=installation.environment(twin.prefix, build.spec)
        )
        return dataclasses.replace(_made[key], build=own)


def _make(build: Build, scratch: Path, only: frozenset[Path] | None) -> CountingBuild:
    links = links_of(build)
    inputs = {place: dict(inputs_of(link)) for place, link in links.items()}
    paths = objects_of(links.values())
    with open_objects() as objects:
        twins = objects.instrumented(paths if only is None else paths.intersection(only))
        units = {twin: objects.unit(twin) for twin in twins.values()}
        twins = {path: twin for path, twin in twins.items() if units[twin].functions}
        wanted = [p for p, own in inputs.items() if any(twins.keys() & m for m in own.values())]
        copy = _linkable_copy(build, scratch, wanted)
        binaries = {place: copy.prefix / os.path.relpath(place, build.prefix) for place in wanted}

        def link(place: Path) -> None:
            binaries[place].unlink(missing_ok=True)
            swaps = {w: [twins.get(m, m) for m in members] for w, members in inputs[place].items()}
            _link(links[place], swaps, binaries[place], build.prefix / "lib", objects)

        with ThreadPoolExecutor(hardware.usable_cpus()) as pool:
            list(pool.map(link, wanted))
    return CountingBuild(
        copy,
        {each.fingerprint: each for unit in units.values() for each in unit.functions},
        digest(sorted(item for unit in units.values() for item in unit.exported.items())),
        {path.name: path for path in binaries.values()},
    )


def _linkable_copy(build: Build, scratch: Path, replaced: Collection[Path]) -> Build:
    if not replaced:
        return build
    if not build.link_kit:
        return installation.copy_build(build, scratch)
    prefix = installation.new_directory(scratch, "counting")
    fill_all_but({path.name for path in replaced}, build, prefix)
    return dataclasses.replace(build, prefix=prefix)


def _link(
    link: Link, swaps: dict[str, list[Path]], output: Path, libraries: Path, objects: Objects
) -> None:
    """A module is kept in the cache. The server is large, and differs with most patches."""
    names = [path.name for members in swaps.values() for path in members]
    kept = objects.folder / f"{digest(link.argv, names, _WRAPPED)[:24]}.so"
    is_kept = all(path.parent == objects.folder for each in swaps.values() for path in each)
    if not (is_kept and kept.exists()):
        argv = [_swapped(word, swaps, output) for word in link.argv]
        argv[argv.index("-o") + 1] = str(output)
        argv += [str(_joiner(link.argv[0], output.name, objects.folder)), f"-L{libraries}"]
        argv += (f"-Wl,--wrap={name}" for name in _WRAPPED)
        finished = process.run(
            isolated([*argv, "-Wl,--strip-debug"], link.env), cwd=link.directory, check=False
        )
        if finished.status:
            raise CannotCount("the counting build does not link", process.tail(finished.errors))
        if is_kept and output.name != SERVER:
            Path(shutil.copy(output, kept.with_suffix(".new"))).replace(kept)
    else:
        shutil.copy(kept, output)
    note_use(kept)
    output.chmod(0o755)


def _swapped(word: str, swaps: dict[str, list[Path]], output: Path) -> str:
    if word not in swaps or word.endswith(".o"):
        return str(swaps.get(word, [word])[0])
    archive = output.with_name(f"{output.name}-{digest(word)[:8]}.a")
    if not archive.exists():
        process.run(["ar", "qcsT", archive, *swaps[word]])
    return str(archive)


def _joiner(compiler: str, name: str, folder: Path) -> Path:
    path = folder / f"binary-{digest(compiler, name, _WRAPPED)[:16]}.o"
    if not path.exists():
        options: process.Argv = ["-O2", "-fPIC", f'-DNAME="{name}"', "-c", SOURCES / "binary.c"]
        options = [*options, "-include", SOURCES / "copying.c"]
        process.run([compiler, "-xc", *options, "-o", path.with_suffix(".new")])
        path.with_suffix(".new").replace(path)
    note_use(path)
    return path
