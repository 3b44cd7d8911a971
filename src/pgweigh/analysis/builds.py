"""What a reviewer would say about the builds, before looking at any figure."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from pgweigh.analysis.notes import listed
from pgweigh.model import BuildInfo, Note

_PART_NAMES = {"ssl": "OpenSSL", "icu": "ICU", "llvm": "LLVM"}


def same_code(one: BuildInfo, other: BuildInfo) -> bool:
    if one.identity and other.identity:
        return one.identity == other.identity
    return one.sha256 == other.sha256


def can_relink(one: BuildInfo, other: BuildInfo) -> bool:
    """Whether all the code in which they differ can be linked again."""
    servers = {each.server_identity or each.identity for each in (one, other)}
    only_extensions = len(servers) == 1 and bool(one.extensions or other.extensions)
    return only_extensions or one.origin == other.origin == "compiled"


def build_notes(builds: Sequence[BuildInfo], shared_settings: dict[str, str]) -> Iterator[Note]:
    """The first build is the baseline."""
    if names := [build.name for build in builds if build.assertions]:
        text = f"Assertions are enabled in {listed(names)}, so times are not those of production."
        yield Note(text, level="warning")
    if names := [build.name for build in builds if not build.optimized]:
        text = (
            f"Optimization is off (-O0) in {listed(names)}, so times are not those of production."
        )
        yield Note(text, level="warning")
    for place, build in enumerate(builds):
        if place:
            yield from _toolchain_notes(builds[0], build)
            yield from _packaging_notes(builds[0], build)
        twin = next((b for b in builds[:place] if _alike(b, build, shared_settings)), None)
        if twin:
            text = f"{twin.name} and {build.name} are the same build with the same settings."
            yield Note(text, level="warning")
    owners: dict[str, list[str]] = {}
    for build in builds:
        for text in build.notes:
            owners.setdefault(text, []).append(build.name)
    for text, names in owners.items():
        yield Note(text, build=names[0]) if len(names) == 1 else Note(f"{listed(names)}: {text}")


def _alike(one: BuildInfo, other: BuildInfo, shared: dict[str, str]) -> bool:
    return (
        same_code(one, other)
        and shared | one.settings == shared | other.settings
        and (one.initdb, one.env) == (other.initdb, other.env)
    )


def _toolchain_notes(baseline: BuildInfo, build: BuildInfo) -> Iterator[Note]:
    if baseline.compiler and build.compiler and baseline.compiler != build.compiler:
        yield Note(
            f"The compilers differ: {baseline.compiler} for {baseline.name}, "
            f"{build.compiler} for {build.name}."
        )
    known = baseline.cflags is not None and build.cflags is not None
    ours, theirs = _flags(baseline, known), _flags(build, known)
    parts = [
        f"only {name} has {' '.join(only)}"
        for name, own, other in ((baseline.name, ours, theirs), (build.name, theirs, ours))
        if (only := [flag for flag in own if flag not in other])
    ]
    if parts:
        yield Note(f"The build flags differ: {'; '.join(parts)}.")


def _packaging_notes(baseline: BuildInfo, build: BuildInfo) -> Iterator[Note]:
    if baseline.origin == build.origin == "compiled":
        return  # their flags tell it
    ours, theirs = baseline.parts or (), build.parts or ()
    differences = [
        f"only {name} has {listed(only, most=12)}"
        for name, own, other in ((baseline.name, ours, theirs), (build.name, theirs, ours))
        if (only := [_PART_NAMES.get(part, part) for part in own if part not in other])
    ]
    known = baseline.parts is not None and build.parts is not None and differences
    text = f"The build options differ: {'; '.join(differences)}." if known else ""
    if "compiled" in (baseline.origin, build.origin):
        compiled, other = sorted((baseline, build), key=lambda each: each.origin != "compiled")
        how = "prebuilt" if other.origin == "prebuilt" else "an installation"
        yield Note(
            f"{text} {other.name} is {how} and {compiled.name} was compiled here. Build options "
            "alone can make a function such as sha256() several times slower.".strip(),
        )
    elif text:
        yield Note(text)


def _flags(build: BuildInfo, with_cflags: bool) -> list[str]:
    """Without warnings and paths, which differ between any two builds and change no code."""
    cflags = (build.cflags or "") if with_cflags else ""
    try:
        words = shlex.split(cflags)
    except ValueError:
        words = cflags.split()
    return [
        flag
        for flag in dict.fromkeys([*words, *build.options])
        if "/" not in flag
        and flag != "-isystem"
        and (not flag.startswith("-W") or flag.startswith(("-Wl,", "-Wa,", "-Wp,")))
    ]
