"""A study that turns JIT on must have builds with JIT, or its settings would change nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pgweigh.analysis.notes import listed
from pgweigh.builds import Build, BuildPlan
from pgweigh.builds.installation import modules_directory
from pgweigh.builds.recipe import named_options
from pgweigh.engine.preflight import distinct_settings, needed_parts
from pgweigh.errors import BadInput
from pgweigh.model import Note
from pgweigh.study import BuildSpec, Study, points


def refuse_missing_jit(study: Study, plans: Sequence[BuildPlan]) -> None:
    """A build option that leaves LLVM out is obeyed, unless JIT settings are compared."""
    all_points = points(study)

    def wants_jit(spec: BuildSpec) -> bool:
        return "llvm" in needed_parts(study.model_copy(update={"builds": (spec,)}), all_points)

    compared = {
        frozenset(each for each in settings.items() if each[0].startswith("jit"))
        for spec in study.builds
        for settings in distinct_settings(study, all_points, spec)
    }
    chosen = "llvm" in named_options(each for b in study.builds for each in b.build_options)
    for plan in plans:
        obeyed = chosen and plan.compiled and len(compared) < 2
        if not obeyed and wants_jit(plan.spec) and not _has_jit(plan):
            raise BadInput(
                f'build "{plan.spec.name}" has no JIT',
                detail="A setting or a script turns JIT on, which would have no effect.",
                hint="Name a release or a source, which pgweigh then compiles with LLVM, or an "
                "installation that has JIT. Or give -c jit=off, and remove any SET jit.",
            )


def _has_jit(plan: BuildPlan) -> bool:
    if plan.compiled:
        return "llvm" in plan.compiled.recipe.enabled
    prefix = plan.spec.source.path
    return bool(prefix and (modules_directory(prefix) / "llvmjit.so").exists())


def remarks_on_jit(study: Study, builds: Sequence[Build]) -> Iterator[Note]:
    if "llvm" not in needed_parts(study, points(study)):
        return
    modules = {build.name: modules_directory(build.prefix) for build in builds}
    if names := [name for name, path in modules.items() if not (path / "llvmjit.so").exists()]:
        text = f"There is no JIT in {listed(names)}, so the jit settings have no effect there."
        yield Note(text, level="warning")
    if names := [
        name
        for name, path in modules.items()
        if (path / "llvmjit.so").exists() and not (path / "bitcode/postgres.index.bc").exists()
    ]:
        text = f"JIT cannot inline in {listed(names)}, which has no bitcode; only make installs it."
        yield Note(text, level="warning")
