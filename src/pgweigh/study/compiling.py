"""Giving --cflags and --build-option to the builds that are compiled."""

from __future__ import annotations

from collections.abc import Sequence

from pgweigh.errors import BadInput
from pgweigh.study.build_model import BuildSpec


def with_flags(
    builds: tuple[BuildSpec, ...], cflags: str | None, options: Sequence[str]
) -> tuple[BuildSpec, ...]:
    """If no build would be compiled, the releases are. A build's own flags outrank these."""
    if not (cflags or options):
        return builds
    compiled = {_family(build) for build in builds if build.asks_to_compile}
    compiled = compiled or {_family(build) for build in builds if build.source.kind == "release"}
    if not compiled:
        raise BadInput(
            "--cflags and --build-option need a build that can be compiled",
            hint="In place of an installation, name a release, git ref, source tree or tarball.",
        )
    return tuple(
        build.model_copy(
            update={
                "cflags": " ".join(filter(None, [cflags, build.cflags])) or None,
                "build_options": (*options, *build.build_options),
            }
        )
        if _family(build) in compiled
        else build
        for build in builds
    )


def shared_flags(builds: Sequence[BuildSpec]) -> tuple[str | None, tuple[str, ...]]:
    """Those of all the compiled builds, if they agree."""
    flags = {(build.cflags, build.build_options) for build in builds if build.asks_to_compile}
    return flags.pop() if len(flags) == 1 else (None, ())


def _family(build: BuildSpec) -> object:
    """Builds of one major release are compiled together, or not at all."""
    return build.source.text.partition(".")[0] if build.source.kind == "release" else build.source
