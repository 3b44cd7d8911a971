"""Merges two builds' stacks into the frames of one flame graph."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from pgweigh.analysis import Analysis, ProfileDifference
from pgweigh.report import figures, prose
from pgweigh.report.html.rows import Json, rounded

_LEAST_SHARE = 0.0002
"""Smaller frames count as part of their caller, which keeps the file small."""
_LEAST_RATIO = 1.2
_STANDARD_ERRORS = 3


@dataclass
class _Frame:
    seconds: list[float] = field(default_factory=lambda: [0.0, 0.0])
    """Per execution and with callees: the baseline's, then the build's."""
    callees: dict[str, _Frame] = field(default_factory=dict)


def flame_graph(analysis: Analysis, profile: ProfileDifference) -> Json:
    builds = list(dict.fromkeys([profile.baseline, profile.build]))
    patched = _patched_functions(analysis, builds)
    frames = list(_frames(profile, patched))
    drawn = {frame[1] for frame in frames}
    return {
        "step": prose.profile_heading(analysis, profile),
        "place": "",
        "metric": profile.build if len(analysis.builds) > 2 else "",
        "size": abs(profile.seconds - profile.baseline_seconds) * bool(profile.functions),
        "builds": builds,
        "summary": prose.profile_summary(profile),
        "frames": frames,
        "patched": [name for name in patched if name in drawn],
        "unsampled": [name for name in patched if name not in drawn],
        "functions": [
            {
                "name": f.name,
                "times": [
                    figures.quantity(seconds, "s")
                    for pair in ((f.baseline_self, f.self), (f.baseline_total, f.total))
                    for seconds in pair[: len(builds)]
                ],
                "callers": f.callers,
            }
            for f in profile.functions[: prose.SHOWN_FUNCTIONS]
        ],
    }


def _patched_functions(analysis: Analysis, builds: Collection[str]) -> list[str]:
    """The manifest has the builds under their long names, so they are found by their code."""
    identities = {build.identity for build in analysis.builds if build.name in builds}
    if len(identities) < len(builds):
        return []
    manifest = analysis.manifest
    own = (build.name for build in manifest.builds if build.identity in identities)
    return sorted({name for build in own for name in manifest.changed_functions.get(build) or ()})


def _merged(profile: ProfileDifference) -> _Frame:
    root = _Frame()
    for side, stacks in enumerate((profile.baseline_stacks, profile.stacks)):
        for stack, seconds in stacks.items():
            frame = root
            frame.seconds[side] += seconds
            for name in stack.split(";"):
                if name not in frame.callees:
                    frame.callees[name] = _Frame()
                frame = frame.callees[name]
                frame.seconds[side] += seconds
    return root


def _frames(profile: ProfileDifference, patched: Collection[str]) -> Iterator[list[object]]:
    """Depth, name, both times and whether it changed; each frame comes before its callees.

    Only the functions that the analysis names, and their callees, are marked as changed. Among
    thousands of frames, a test of each alone would mark some by chance.
    """
    root = _merged(profile)
    least = max(root.seconds) * _LEAST_SHARE
    named = {function.name for function in profile.functions}
    waiting = [(0, "all", root, False)] if root.callees else []
    while waiting:
        depth, name, frame, is_named = waiting.pop()
        changed = is_named and _differs(profile, *frame.seconds)
        yield [depth, name, *map(rounded, frame.seconds), changed]
        waiting += [
            (depth + 1, callee, inner, is_named or callee in named)
            for callee, inner in sorted(frame.callees.items(), reverse=True)
            if max(inner.seconds) >= least or callee in patched
        ]


def _differs(profile: ProfileDifference, before: float, after: float) -> bool:
    """Beyond the error of counting samples, were both sides as costly as the costlier."""
    per_sample = (
        profile.baseline_seconds / profile.baseline_samples + profile.seconds / profile.samples
    )
    less, more = sorted((before, after))
    error = math.sqrt(more * per_sample)
    return more > less * _LEAST_RATIO and more - less > _STANDARD_ERRORS * error
