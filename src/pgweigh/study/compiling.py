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


def repeated_with_flags(
    earlier: tuple[BuildSpec, ...],
    named: tuple[BuildSpec, ...],
    cflags: str | None,
    options: Sequence[str],
) -> tuple[BuildSpec, ...]:
    """The builds of a repeated run. New flags take the place of those that its builds shared."""
    compiled = [build for build in earlier if build.asks_to_compile]
    old_cflags, old_options = {b.cflags for b in compiled}, {b.build_options for b in compiled}
    if named:
        cflags = cflags or (old_cflags.pop() if len(old_cflags) == 1 else None)
        options = options or (old_options.pop() if len(old_options) == 1 else ())
        return with_flags(named, cflags, options)
    if not compiled:
        return with_flags(earlier, cflags, options)

    def renewed(build: BuildSpec) -> BuildSpec:
        own_cflags = None if cflags and len(old_cflags) == 1 else build.cflags
        own_options = () if options and len(old_options) == 1 else build.build_options
        flags = " ".join(filter(None, [own_cflags, cflags])) or None
        return build.model_copy(update={"cflags": flags, "build_options": (*own_options, *options)})

    families = set(map(_family, compiled))
    return tuple(renewed(build) if _family(build) in families else build for build in earlier)


def _family(build: BuildSpec) -> object:
    """Builds of one major release are compiled together, or not at all."""
    return build.source.text.partition(".")[0] if build.source.kind == "release" else build.source
