"""Where the builds differ by more, or by less, than the user meant them to."""

from __future__ import annotations

from collections.abc import Iterator

from pgweigh.analysis.notes import listed
from pgweigh.builds import Build, BuildPlan, git, parts
from pgweigh.builds.machine_code import same_machine_code
from pgweigh.builds.preloading import to_preload
from pgweigh.cluster.datadir import checksums_by_default
from pgweigh.engine.context import RunContext
from pgweigh.engine.jit import remarks_on_jit
from pgweigh.engine.preflight import loaded_by_hand
from pgweigh.model import Note

_CLIENTS = {
    "psql": "src/bin/psql/",
    "pgbench": "src/bin/pgbench/",
    "libpq": "src/interfaces/libpq/",
    "the clients' shared code": "src/fe_utils/",
}


def remarks_on_builds(run: RunContext, *, measuring: bool) -> Iterator[Note]:
    baseline = run.plans[0]
    for plan in run.plans[1:]:
        yield from lacking_commits(baseline, plan)
    if not measuring:
        return
    if len({checksums_by_default(build) for build in run.builds}) > 1:
        state = "on" if run.snapshots.checksums else "off"
        yield Note(f"Data checksums are {state}, the baseline's default, on all builds.")
    shares_client = {each.runs_own_programs for each in run.study.workloads.values()} != {True}
    for plan, build in zip(run.plans[1:], run.builds[1:], strict=True):
        yield from unmeasured_change(baseline, plan, shares_client=shares_client)
        yield from identical_code(run.builds[0], build)
    yield from remarks_on_jit(run.study, run.builds)
    by_hand = loaded_by_hand(run.study)
    for build in run.builds:
        if names := to_preload(build, (), by_hand):
            yield Note(f"{build.name} has {listed(names)} in shared_preload_libraries.")


def lacking_commits(baseline: BuildPlan, plan: BuildPlan) -> Iterator[Note]:
    if not (baseline.compiled and plan.compiled):
        return
    theirs, own = baseline.compiled.base, plan.compiled.base
    if not (theirs.commit and own.commit and own.major == theirs.major):
        return
    for repository in filter(None, dict.fromkeys((own.repository, theirs.repository))):
        if found := git.lacking(repository, own.commit, theirs.commit):
            count, base = found
            text = (
                f"{plan.spec.name} lacks {count} commit{'s' * (count > 1)} of {baseline.spec.name}"
            )
            if base == own.commit:
                yield Note(f"{text}: it is itself their merge base, {base[:10]}.")
            else:
                hint = f"Rebase the branch, or take the merge base as the baseline: -b {base[:10]}"
                text += ", whose effect is in the figures too."
                yield Note(text, level="warning", hint=hint)
            return


def unmeasured_change(
    baseline: BuildPlan, plan: BuildPlan, *, shares_client: bool
) -> Iterator[Note]:
    if not (plan.compiled and (change := plan.change(baseline))):
        return
    name, changed = plan.spec.name, parts.changed_code(*change)
    if left_out := parts.uncompiled(*change, plan.compiled.recipe.enabled):
        yield Note(
            f"What {name} changes in {listed(left_out, most=4)} is not compiled here, and so not "
            "measured.",
            hint="Code that is left out needs another platform, a --build-option, or an entry in "
            "meson.build.",
            level="warning",
        )
    clients = [c for c, prefix in _CLIENTS.items() if any(p.startswith(prefix) for p in changed)]
    if clients and shares_client:
        yield Note(
            f"{name} changes {listed(clients)}, which is not measured: one psql and one pgbench "
            "serve all builds.",
            hint='To measure a patched client, use a workload of kind = "command".',
            level="warning",
        )


def identical_code(baseline: Build, build: Build) -> Iterator[Note]:
    compiled = baseline.info.origin == build.info.origin == "compiled"
    differs = baseline.info.identity != build.info.identity
    if compiled and differs and same_machine_code(baseline, build):
        yield Note(
            f"{baseline.name} and {build.name} compile to identical machine code, so the "
            "difference in their source or flags is not measured.",
            level="warning",
        )
