"""From plans to builds that are ready to run, and to trees that are ready to test."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pgweigh.builds import installation, link_kit, prebuilt
from pgweigh.builds.build import Build
from pgweigh.builds.cache import Record, Say, say_nothing
from pgweigh.builds.compiling import Compilation, compiled_tree
from pgweigh.builds.extensions import with_own_extensions
from pgweigh.builds.meter import Status, show_nothing
from pgweigh.builds.plan import BuildPlan, Compiled, plan_builds
from pgweigh.builds.pruning import cache_size, keep_cache_within_size
from pgweigh.builds.recipe import System
from pgweigh.study.build_model import BuildSpec, Source


@contextlib.contextmanager
def open_builds(
    plans: Sequence[BuildPlan], scratch: Path, say: Say = say_nothing, status: Status = show_nothing
) -> Iterator[list[Build]]:
    """Make the builds, and keep them from being pruned. The server user must reach `scratch`."""
    with contextlib.ExitStack() as stack:
        builds = [stack.enter_context(_open(plan, say, status)) for plan in plans]
        extended = (with_own_extensions(build, scratch, say) for build in builds)
        yield [installation.within_reach(build, scratch) for build in extended]


@contextlib.contextmanager
def open_release(release: str, scratch: Path, say: Say = say_nothing) -> Iterator[Build]:
    """A prebuilt release, whatever the other builds of the run are."""
    spec = BuildSpec(name=release, source=Source(kind="release", text=release))
    with open_builds(plan_builds([spec], say=say), scratch, say) as (build,):
        yield build


@contextlib.contextmanager
def _open(plan: BuildPlan, say: Say, status: Status) -> Iterator[Build]:
    spec = plan.spec
    if plan.compiled:
        with _open_compiled(spec, plan.compiled, say, status) as build:
            yield build
    elif prefix := spec.source.path:
        facts = installation.read_facts(prefix, spec)
        identity = installation.code_identity(prefix)
        yield installation.make_build(spec, prefix, facts, origin="installation", identity=identity)
    else:
        assert plan.version
        with prebuilt.open_prefix(plan.version, say) as (prefix, facts):
            yield installation.make_build(spec, prefix, facts, origin="prebuilt")


@contextlib.contextmanager
def _open_compiled(
    spec: BuildSpec, compiled: Compiled, say: Say, status: Status
) -> Iterator[Build]:
    entry, recipe = compiled.entry, compiled.recipe

    if is_new := not entry.record():
        cache_size()  # a bad one is refused before the compile

    def fill(directory: Path) -> Record:
        with compiled_tree(compiled.source, recipe, spec.name, say, status) as compilation:
            return _install(compilation, compiled, directory)

    with entry.use(fill, say) as record:
        if is_new:
            keep_cache_within_size()
        build = installation.make_build(
            spec,
            entry.path / "install",
            {**record["facts"], "notes": ()},
            origin="compiled",
            identity=compiled.identity,
            commit=compiled.source.commit,
            patches=compiled.patches,
            compiler=recipe.compiler_version,
            cflags=recipe.cflags,
            options=(*recipe.arguments(), *(f"{k}={v}" for k, v in recipe.variables.items())),
            optimized=installation.optimizes(recipe.cflags),
            notes=compiled.source.notes,
        )
        kit = entry.path / "objects"
        yield dataclasses.replace(build, link_kit=kit if kit.is_dir() else None)


def _install(compilation: Compilation, compiled: Compiled, directory: Path) -> Record:
    compilation.install(directory / "install")
    link_kit.save_link_kit(compilation, directory / "install", directory / "objects")
    return {"description": str(compiled), "facts": installation.read_facts(directory / "install")}


@dataclass(frozen=True)
class Tree:
    """A compiled work tree, lent to one caller, who must not write in it."""

    source: Path
    build_dir: Path
    """Under make, the same as `source`."""
    system: System
    build: Build
    env: dict[str, str]
    """For running meson, ninja, make or the compiler here."""


@contextlib.contextmanager
def open_tree(
    plan: BuildPlan,
    *,
    assertions: bool = True,
    cflags: str | None = "-O0",
    extra_patches: Sequence[Path] = (),
    scratch: Path | None = None,
    say: Say = say_nothing,
    status: Status = show_nothing,
) -> Iterator[Tree]:
    """A locked, compiled tree of the plan's source, even if the plan is for a prebuilt release.

    With `scratch`, its build is sure to be readable by the server user.
    """
    twin = plan.twin(
        assertions=assertions, cflags=cflags, extra_patches=extra_patches, say=say
    ).compiled
    assert twin
    # The entry is locked before the tree, here as everywhere, so that no two processes deadlock.
    with (
        _open_compiled(plan.spec, twin, say, status) as build,
        compiled_tree(twin.source, twin.recipe, plan.spec.name, say, status) as compilation,
        compilation.tree.lend(),
    ):
        yield Tree(
            source=compilation.tree.source,
            build_dir=compilation.build_dir,
            system=twin.recipe.system,
            build=installation.within_reach(build, scratch) if scratch else build,
            env=compilation.env,
        )
