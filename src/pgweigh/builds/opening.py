"""From plans to builds that are ready to run."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from pgweigh.builds import installation, prebuilt
from pgweigh.builds.build import Build
from pgweigh.builds.cache import Say, say_nothing
from pgweigh.builds.plan import BuildPlan, plan_builds
from pgweigh.study.model import BuildSpec, Source


@contextlib.contextmanager
def open_builds(
    plans: Sequence[BuildPlan], scratch: Path, say: Say = say_nothing
) -> Iterator[list[Build]]:
    """Make the builds, and keep them from being pruned. The server user must reach `scratch`."""
    with contextlib.ExitStack() as stack:
        builds = [stack.enter_context(_open(plan, say)) for plan in plans]
        yield [installation.within_reach(build, scratch) for build in builds]


@contextlib.contextmanager
def open_release(release: str, scratch: Path, say: Say = say_nothing) -> Iterator[Build]:
    """A prebuilt release, whatever the other builds of the run are."""
    spec = BuildSpec(name=release, source=Source(kind="release", text=release))
    with open_builds(plan_builds([spec], say=say), scratch, say) as (build,):
        yield build


@contextlib.contextmanager
def _open(plan: BuildPlan, say: Say) -> Iterator[Build]:
    spec = plan.spec
    if prefix := spec.source.path:
        facts = installation.read_facts(prefix, spec)
        identity = installation.code_identity(prefix)
        yield installation.make_build(spec, prefix, facts, origin="installation", identity=identity)
    else:
        with prebuilt.open_prefix(plan.version, say) as (prefix, facts):
            yield installation.make_build(spec, prefix, facts, origin="prebuilt")
