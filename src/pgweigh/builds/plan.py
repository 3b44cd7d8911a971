"""From specs to plans, with every check that is cheap made before any long build."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pgweigh.builds import installation, parts, prebuilt, sources, upstream
from pgweigh.builds.applying import apply_patch
from pgweigh.builds.cache import Entry, Say, digest, say_nothing
from pgweigh.builds.patches import Patch, read_patches
from pgweigh.builds.recipe import OLDEST_COMPILED, Recipe, make_recipe, named_options, part_options
from pgweigh.builds.requirements import check_machine
from pgweigh.builds.source_tree import SourceTree
from pgweigh.errors import BadInput
from pgweigh.study.build_model import BuildSpec, Source

_SETTING_TABLES = [
    f"src/backend/utils/misc/{name}" for name in ("guc.c", "guc_tables.c", "guc_parameters.dat")
]
_ENTRY_LAYOUT = 3
"""Raised when a cached build must hold more than it did."""
_Wish = tuple[BuildSpec, list[Patch]]
pinned_sources: dict[Source, SourceTree] = {}
"""In the process of one job: those that are not read again, or cannot be, as in a sandbox."""


@dataclass(frozen=True)
class Compiled:
    """What is to be compiled, and how."""

    base: SourceTree
    source: SourceTree
    patches: tuple[str, ...]
    recipe: Recipe

    @property
    def identity(self) -> str:
        return digest(self.source.digest, self.recipe.key)

    @property
    def entry(self) -> Entry:
        return Entry(f"build-{digest(self.identity, _ENTRY_LAYOUT)[:20]}")

    def __str__(self) -> str:
        how = " ".join([self.recipe.compiler, self.recipe.cflags, *self.recipe.arguments()])
        return f"{' + '.join([self.base.label, *self.patches])}, {how}"


@dataclass(frozen=True)
class BuildPlan:
    spec: BuildSpec
    version: str | None = None
    """Of a prebuilt release or an installation."""
    compiled: Compiled | None = None

    @property
    def needs_compiling(self) -> bool:
        return self.compiled is not None and not self.compiled.entry.record()

    @property
    def touched_files(self) -> tuple[str, ...]:
        """What its patches add or change, relative to the top of the source."""
        if not self.compiled:
            return ()
        before, after = self.compiled.base.files, self.compiled.source.files
        return tuple(sorted(path for path in after if before.get(path) != after[path]))

    @property
    def identity(self) -> str | None:
        """A digest of the patched source, tests included, and how it is compiled, if it is."""
        return self.compiled.identity if self.compiled else None

    def change(self, baseline: BuildPlan) -> tuple[SourceTree, SourceTree] | None:
        """The sources before and after its patch, branch or edit, if it has one."""
        if not self.compiled:
            return None
        before, after = self.compiled.base, self.compiled.source
        if self is not baseline and baseline.compiled:
            other = baseline.compiled.source
            if parts.differ_by_a_patch(other, after):
                before = other
        return (before, after) if before.digest != after.digest else None

    def twin(
        self,
        *,
        assertions: bool = True,
        cflags: str | None = "-O0",
        extra_patches: Sequence[Path] = (),
        say: Say = say_nothing,
    ) -> BuildPlan:
        """The same source, compiled with `cflags` after its own. A release's is fetched."""
        spec, own = self.spec, self.compiled
        source = own.source if own else load_source(spec.source, say)
        options = (*spec.build_options, *["-Dcassert=true"] * assertions)
        flags = f"{spec.cflags or ''} {cflags or ''}"
        twin = plan_compile(source, read_patches(extra_patches), flags, options, timed=False)
        check_machine(twin.recipe)
        if own:
            twin = dataclasses.replace(twin, base=own.base, patches=own.patches + twin.patches)
        return BuildPlan(spec, compiled=twin)

    def describe(self) -> str:
        if self.compiled:
            return f"{self.compiled} ({'to compile' if self.needs_compiling else 'cached'})"
        if self.spec.source.kind == "installation":
            return f"{self.version}, installed in {self.spec.source.path}"
        return f"{self.version}, prebuilt"

    def unknown_settings(self, names: Iterable[str]) -> list[str]:
        """Names that the source surely lacks. With nothing to compile, ask the server instead."""
        if not self.compiled or not self.needs_compiling:
            return []
        tables = b"".join(self.compiled.source.read(path) or b"" for path in _SETTING_TABLES)
        known = set(re.findall(r"""["'](\w+)["']""", tables.decode(errors="replace").lower()))
        return [name for name in names if known and "." not in name and name.lower() not in known]


def plan_builds(
    specs: Sequence[BuildSpec],
    *,
    each_patch: bool = False,
    say: Say = say_nothing,
    needed: Collection[str] = (),
    follow_changes: bool = True,
    compiles_here: bool = True,
) -> list[BuildPlan]:
    """Compiled builds get the optional parts that are `needed`, and those that a change touches."""
    wishes = _wishes(specs, each_patch)
    bases: dict[Source, SourceTree] = {}
    for spec, _ in wishes:
        if _is_compiled(spec, needed) and spec.source not in bases:
            bases[spec.source] = load_source(spec.source, say)
    # A prebuilt baseline would differ from its patched twin by a compiler too.
    releases = {
        text: base
        for source, base in bases.items()
        if source.kind == "release"
        for text in (source.text, base.label)
    }
    plans = []
    for spec, patches in wishes:
        source = spec.source
        if source.kind == "installation" and source.path:
            env = installation.environment(source.path, spec)
            plans.append(BuildPlan(spec, installation.server_version(source.path, env)))
            continue
        base = bases.get(source) or releases.get(source.text)
        version = None if base else prebuilt.resolve(source.text)
        if base := base or releases.get(version or ""):
            compiled = plan_compile(base, patches, spec.cflags, spec.build_options)
            plans.append(BuildPlan(spec, compiled=compiled))
        else:
            plans.append(BuildPlan(spec, version))
    changes = (plan.change(plans[0]) for plan in plans if follow_changes)
    wanted = set(needed).union(*(parts.touched(*change) for change in changes if change))
    wanted -= named_options(option for spec in specs for option in spec.build_options)
    if wanted and any(plan.compiled for plan in plans):
        titles = ", ".join(parts.PARTS[name].title for name in sorted(wanted))
        say(f"the compiled builds get {titles}, for the change or the workload")
        plans = [_with_parts(plan, wanted) for plan in plans]
    for plan in plans:
        if compiles_here and plan.compiled and plan.needs_compiling:
            check_machine(plan.compiled.recipe)
    return plans


def _is_compiled(spec: BuildSpec, needed: Collection[str]) -> bool:
    """No prebuilt release has JIT."""
    return spec.asks_to_compile or (spec.source.kind == "release" and "llvm" in needed)


def _with_parts(plan: BuildPlan, names: Collection[str]) -> BuildPlan:
    if not (compiled := plan.compiled):
        return plan
    options = (*plan.spec.build_options, *part_options(compiled.source, names))
    recipe = make_recipe(compiled.source, plan.spec.cflags, options)
    spec = plan.spec.model_copy(update={"build_options": options})
    return BuildPlan(spec, compiled=dataclasses.replace(compiled, recipe=recipe))


def plan_compile(
    base: SourceTree,
    patches: Sequence[Patch],
    cflags: str | None,
    options: Iterable[str],
    *,
    timed: bool = True,
) -> Compiled:
    source = base
    for patch in patches:
        source = apply_patch(source, patch)
    if patches and source.digest == base.digest:
        source = source.with_notes(["its patches change nothing that is compiled"])
    names = tuple(patch.name for patch in patches)
    return Compiled(base, source, names, make_recipe(source, cflags, options, timed=timed))


def load_source(source: Source, say: Say) -> SourceTree:
    if source in pinned_sources:
        return pinned_sources[source]
    path = source.path or Path.cwd()
    match source.kind:
        case "release":
            _check_major(int(source.text.partition(".")[0]), source)
            snapshot = upstream.release_source(source.text, say)
        case "git":
            snapshot = sources.from_ref(path, source.ref or "HEAD")
            if source.changes:
                note = f"has the changes that an earlier run kept, on top of {snapshot.label}"
                snapshot = with_diff(snapshot, source.changes).with_notes([note])
        case "tree":
            snapshot = sources.from_tree(path)
        case "tarball":
            snapshot = sources.from_tarball(path, say)
        case "installation":
            raise BadInput(
                f"{source.text} is an installation, which has no source to compile",
                hint="Name a release, a git ref, a source tree or a tarball.",
            )
    _check_major(snapshot.major, source)
    return snapshot


def with_diff(snapshot: SourceTree, diff: Path) -> SourceTree:
    return functools.reduce(apply_patch, read_patches([diff]), snapshot)


def _check_major(major: int | None, source: Source) -> None:
    if major is None:
        raise BadInput(
            f"{source.text} is not PostgreSQL's source",
            detail="It has no configure or meson.build with a version at its top.",
            hint="Run in a PostgreSQL checkout, or name one with --repo.",
        )
    if major < OLDEST_COMPILED:
        hint = f"pgweigh compiles {OLDEST_COMPILED} and later."
        raise BadInput(f"{source.text} is too old to compile", hint=hint)


def _wishes(specs: Sequence[BuildSpec], each_patch: bool) -> list[_Wish]:
    """Each spec with its patches read; with `each_patch`, after the steps that lead up to it."""
    given = [(spec, read_patches(spec.patches)) for spec in specs]
    if not each_patch:
        return given
    wishes: list[_Wish] = []
    for spec, patches in given:
        stem = spec.name.partition("+")[0]
        for count in range(len(patches) + 1):
            whole = count == len(patches)
            if not whole and any(_same((spec, patches[:count]), w) for w in (*given, *wishes)):
                continue
            name = f"{stem}+{_step_label(patches[:count])}" if count else spec.source.text
            keeps_name = whole and (not count or spec.name in (stem, name))
            name = spec.name if keeps_name else _unique(name, [s.name for s, _ in given + wishes])
            wishes.append((spec.model_copy(update={"name": name}), patches[:count]))
    return wishes


def _same(one: _Wish, other: _Wish) -> bool:
    fields = set(BuildSpec.model_fields) - {"name", "patches", "reference"}
    alike = all(getattr(one[0], name) == getattr(other[0], name) for name in fields)
    return alike and [p.files for p in one[1]] == [p.files for p in other[1]]


def _step_label(patches: list[Patch]) -> str:
    numbered = re.match(r"(?:v\d+-)?(\d{4})-", patches[-1].name)
    return numbered[1] if numbered else f"{len(patches):04}"


def _unique(name: str, taken: list[str]) -> str:
    candidates = [name, *(f"{name}#{number}" for number in range(2, len(taken) + 2))]
    return next(candidate for candidate in candidates if candidate not in taken)


def describe_builds(
    specs: Sequence[BuildSpec], each_patch: bool = False, needed: Collection[str] = ()
) -> list[tuple[str, str]]:
    """Each build's name and a line about it. Reads the patches; builds and downloads nothing."""
    wishes = _wishes(specs, each_patch)
    compiled = {spec.source for spec, _ in wishes if _is_compiled(spec, needed)}
    lines = []
    for spec, patches in wishes:
        source = spec.source
        added = [*(patch.name for patch in patches), *(each.name for each in spec.extensions)]
        line = " + ".join([f"{source.kind} {source.text}", *added])
        if source in compiled:
            line += " ".join(filter(None, [", compiled", spec.cflags, *spec.build_options]))
        elif source.kind == "release":
            line += ", prebuilt"
        lines.append((spec.name, line))
    return lines
