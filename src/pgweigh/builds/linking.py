"""Linking a build again in another order, to tell a change from a lucky code layout."""

from __future__ import annotations

import contextlib
import filecmp
import functools
import os
import random
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from pgweigh import process
from pgweigh.builds import installation
from pgweigh.builds.build import Build, Link
from pgweigh.builds.cache import make_readable
from pgweigh.builds.link_kit import SERVER, installed_at, objects_of, read_links
from pgweigh.builds.recipe import isolated
from pgweigh.errors import RunFailed

_FEW_MODULES = 6
_MOST_KEPT = 48
_PADDED = (".text", ".rodata", ".data", ".bss")
_PADDINGS = range(16, 4096, 16)


@contextlib.contextmanager
def relink(
    build: Build, seed: int, scratch: Path, modules: Collection[str] = ()
) -> Iterator[Build]:
    """The build with its server, and these modules, linked in an order that `seed` decides."""
    if not build.link_kit:
        raise RunFailed(f'build "{build.name}" cannot be linked again: pgweigh did not compile it')
    links = read_links(build.link_kit)
    prefix = installation.new_directory(scratch, "layout")
    try:
        names = links.keys() & {SERVER, *modules}
        fill_all_but(names, build, prefix)
        for name in names:
            link_shuffled(links[name], seed, installed_at(prefix, name), build.prefix / "lib")
        yield installation.moved(build, prefix)
    finally:
        shutil.rmtree(prefix, ignore_errors=True)


def fill_all_but(names: Collection[str], build: Build, prefix: Path) -> None:
    """Make `prefix` a light copy of a compiled build, which lacks what is to be linked again."""
    # Copies, because pg_ctl and initdb start the postgres that lies beside their real file.
    shutil.copytree(build.bindir, prefix / "bin", ignore=lambda *_: names, symlinks=True)
    (prefix / "lib").mkdir()
    make_readable(prefix)
    for part in (*build.prefix.iterdir(), *build.prefix.glob("lib/*")):
        if (
            part.name not in names
            and not (link := prefix / part.relative_to(build.prefix)).exists()
        ):
            link.symlink_to(part)


def link_shuffled(link: Link, seed: int, output: Path, libraries: Path) -> None:
    argv, chance = list(link.argv), random.Random(seed)
    argv[argv.index("-o") + 1] = str(output)
    places = [index for index, word in enumerate(argv) if word.endswith(".o")]
    objects = [argv[index] for index in places]
    chance.shuffle(objects)
    for index, name in zip(places, objects, strict=True):
        argv[index] = name
    # No order would move a module of one file, or the static libraries, which always come last.
    padding = output.with_suffix(".s")
    lines = [f".section {name}\n.skip {chance.choice(_PADDINGS)}\n" for name in _PADDED]
    padding.write_text("".join(lines) + '.section .note.GNU-stack,"",%progbits\n')
    argv.insert(places[0], str(padding))
    # Only timed rounds use it, and debug information is most of a link's work.
    argv += [f"-L{libraries}", "-Wl,--strip-debug"]
    process.run(isolated(argv, link.env), cwd=link.directory)
    padding.unlink()
    output.chmod(0o755)


def differing_modules(baseline: Build, build: Build) -> set[str]:
    old, new = baseline.link_kit, build.link_kit
    if not (old and new):
        return set()

    @functools.cache
    def differs(path: Path) -> bool:
        other = old / os.path.relpath(path, new)
        return not (other.exists() and filecmp.cmp(other, path, shallow=False))

    modules = ((name, link) for name, link in read_links(new).items() if name != SERVER)
    return {name for name, link in modules if any(map(differs, objects_of([link])))}


class Layouts:
    """Round n of every point has the same link order, so with several points each is kept."""

    def __init__(
        self, builds: Sequence[Build], scratch: Path, *, keep_on: contextlib.ExitStack | None
    ) -> None:
        self._scratch = scratch
        self._stack = keep_on
        self._differing = set[str]().union(*(differing_modules(builds[0], b) for b in builds[1:]))
        self._kept: dict[object, Build] = {}

    @contextlib.contextmanager
    def of(self, build: Build, seed: int, workload_text: str) -> Iterator[Build]:
        for link, installed in build.added_links:  # in place, since that copy is this run's own
            link_shuffled(link, seed, installed, build.prefix / "lib")
        if not build.link_kit:
            yield build
            return
        modules = self._modules(build, workload_text)
        key = (build.name, build.prefix, seed, frozenset(modules))
        if key in self._kept or (self._stack and len(self._kept) < _MOST_KEPT):
            if self._stack and key not in self._kept:
                linked = relink(build, seed, self._scratch, modules)
                self._kept[key] = self._stack.enter_context(linked)
            yield self._kept[key]
        else:
            with relink(build, seed, self._scratch, modules) as relinked:
                yield relinked

    def _modules(self, build: Build, workload_text: str) -> set[str]:
        """Those that differ. Between versions all do, so then only those that are named."""
        if len(self._differing) <= _FEW_MODULES:
            return self._differing
        names = {"plpgsql", *re.findall(r"\w+", workload_text.lower())}
        names.update(module.stem for module in installation.modules_of(build.prefix, names))
        return {module for module in self._differing if module.removesuffix(".so") in names}
