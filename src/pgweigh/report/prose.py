"""The sentences around the tables, which the formats for people share."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePath

from pgweigh.analysis import Analysis, DisturbedRound, ProfileDifference
from pgweigh.model import BuildInfo, CheckResult, Machine, Point
from pgweigh.report import figures
from pgweigh.report.table import describe_place

SHOWN_FUNCTIONS = 10
_OWN_BUSINESS = ("--out", "--format", "--scheduler")
"""Options that change no figure."""
_FILE = re.compile(r"(?<![^=+:])(?:/[^/+,=\s]+)+/([^/+,=\s]+\.[A-Za-z]\w*)(?![^+,@])")
_SCHEDULES = {
    "duet": "CPU time, with the builds running at once on one CPU (duet)",
    "alternate": "elapsed time, with the builds taking turns (alternate)",
    "solo": "elapsed time, with one server up at a time (solo)",
}


def describe_point(point: Point) -> str:
    return describe_place(point.workload, point.params)


def check_outcome(check: CheckResult) -> str:
    return {True: "passed", False: "FAILED", None: "NOT RUN"}[check.passed]


def profile_heading(analysis: Analysis, profile: ProfileDifference) -> str:
    several = len(analysis.manifest.points) > 1
    step = f"{profile.step} ({profile.server})" if profile.server else profile.step
    return f"{describe_point(profile.point)}: {step}" if several else step


def profile_summary(profile: ProfileDifference) -> str:
    sides = {
        profile.baseline: (profile.baseline_seconds, profile.baseline_samples),
        profile.build: (profile.seconds, profile.samples),
    }
    parts = (
        f"{figures.quantity(seconds, 's')} on {name} ({samples} samples)"
        for name, (seconds, samples) in sides.items()
    )
    sentences = [f"CPU time per execution: {', '.join(parts)}.", *profile.notes]
    if not profile.functions and profile.samples and profile.baseline_samples:
        sentences.append("The samples show no function whose time changed.")
    return " ".join(sentences)


def all_disturbances(analysis: Analysis) -> Iterator[str]:
    several = len(analysis.manifest.points) > 1
    for round_ in analysis.disturbed:
        place = f"{describe_point(round_.point)}, " if several else ""
        fate = "counted" if round_.counted else "not counted"
        yield f"Disturbed, {fate}: {place}{_disturbance(round_)}"


def scripts(analysis: Analysis) -> dict[str, str]:
    """The run's short scripts; for a large query set, the queries that changed."""
    changed = {result.step: result.sql for result in analysis.results if result.changed}
    sets = any(outline.query_set for outline in analysis.outlines.values())
    queries = {step: sql for step, sql in changed.items() if sql and sets}
    return analysis.manifest.scripts or queries


def setup(analysis: Analysis) -> Iterator[tuple[str, str]]:
    """What a reader needs to repeat the run, as labelled lines."""
    manifest = analysis.manifest
    for place, build in enumerate(analysis.builds):
        yield "" if place else "Builds", f"{build.name} = {_build(build, manifest.settings)}"
    toolchains: dict[str, list[str]] = defaultdict(list)
    for build in analysis.builds:
        if toolchain := _toolchain(build):
            toolchains[toolchain].append(build.name)
    for place, (toolchain, names) in enumerate(toolchains.items()):
        owners = "" if len(names) == len(analysis.builds) else f"{', '.join(names)}: "
        yield "" if place else "Compiler", owners + toolchain
    if manifest.settings:
        yield "Settings", _assignments(manifest.settings)
    for place, machine in enumerate(analysis.machines):
        host = f"{machine.host}: " if len(analysis.machines) > 1 else ""
        yield "" if place else "Machine", host + _machine(machine)
    if method := _method(analysis):
        yield "Method", method
    if manifest.command:
        yield "Command", _command(manifest.command)
    if manifest.pgweigh_version:
        parts = [f"pgweigh {manifest.pgweigh_version}", f"seed {manifest.seed}"]
        yield "Run", ", ".join(filter(None, [*parts, manifest.created[:10]]))


def _command(command: str) -> str:
    """Without the directories of its files, unless they tell two apart."""
    try:
        given = shlex.split(command)
    except ValueError:
        return command
    words = [
        word
        for before, word in zip(["", *given], given, strict=False)
        if before not in _OWN_BUSINESS and word.partition("=")[0] not in _OWN_BUSINESS
    ]
    files = {found[0]: found[1] for word in words for found in _FILE.finditer(word)}
    if len(set(files.values())) == len(files):
        words = [_FILE.sub(r"\1", word) for word in words]
    return command if words == given else shlex.join(words)


def _disturbance(round_: DisturbedRound) -> str:
    kind = "round" if round_.purpose == "timing" else f"{round_.purpose} round"
    load = "" if round_.load_average is None else f" (load {round_.load_average:.1f})"
    return f"{kind} {round_.round + 1}: {round_.reason}{load}"


def _build(build: BuildInfo, shared: dict[str, str]) -> str:
    code = f"PostgreSQL {build.version}"
    if build.commit:
        code += f" at {build.commit[:11]}"
    own = {name: value for name, value in build.settings.items() if shared.get(name) != value}
    parts = [
        " + ".join([code, *(PurePath(patch).name for patch in build.patches), *build.extensions]),
        {"prebuilt": "prebuilt", "installation": "as installed"}.get(build.origin),
        _assignments(own),
        "initdb " + " ".join(build.initdb) if build.initdb else None,
        "env " + _assignments(build.env) if build.env else None,
        "for reference" if build.reference else None,
    ]
    return ", ".join(filter(None, parts))


def _toolchain(build: BuildInfo) -> str:
    flags = (build.cflags or "").split()
    options = build.options
    if build.origin != "compiled":
        # A packager's flags run to many lines; these are the ones that reviewers ask about.
        flags = [flag for flag in flags if flag.startswith(("-O", "-march", "-flto"))]
        options = ()
    words = dict.fromkeys(flag for flag in (*flags, *options) if not flag.startswith("-W"))
    return ", ".join(filter(None, [build.compiler, " ".join(words)]))


def _assignments(values: dict[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def _machine(machine: Machine) -> str:
    cpus = f"{machine.cpus} CPU{'s' * (machine.cpus != 1)}"
    memory = figures.quantity(machine.memory_bytes, "bytes")
    parts = [f"{machine.cpu}, {cpus}, {memory}, {machine.system}"]
    parts += [f"limited to {machine.limits}"] if machine.limits else []
    parts += [f"pinning to {machine.pinned_to}"] if machine.pinned_to else []
    return "; ".join(parts)


def _method(analysis: Analysis) -> str | None:
    measured = [result for result in analysis.results if result.rounds]
    # A review's counts are not taken in rounds.
    measured = [result for result in measured if result.observations] or measured
    if not measured:
        return None
    fewest, most = min(r.rounds for r in measured), max(r.rounds for r in measured)
    rounds = f"{fewest} to {most}" if fewest < most else str(most)
    timed = [result for result in measured if result.clock]
    schedules = dict.fromkeys(_SCHEDULES[r.schedule] for r in timed if r.schedule)
    parts = [f"{rounds} round{'s' * (most > 1)} on fresh servers", " and ".join(schedules)]
    if left_out := sum(not round_.counted for round_ in analysis.disturbed):
        parts[0] += f", besides {left_out} left out as disturbed"
    if relinked := sum(result.over_layouts for result in measured):
        some = "" if relinked == len(measured) else f" for {relinked} of {len(measured)} results"
        parts.append(f"relinked in each round to even out code layout{some}")
    parts.append("+- is the 95% interval")
    if len(analysis.builds) > 1:
        thresholds: dict[float, dict[str, None]] = defaultdict(dict)
        for result in measured:
            thresholds[result.threshold][result.metric] = None
        within = " or ".join(
            f"{threshold * 100:g}%" + (f" ({', '.join(metrics)})" if len(thresholds) > 1 else "")
            for threshold, metrics in thresholds.items()
        )
        parts.append(f'"same" is within {within}')
    if analysis.load_average:
        loads = dict.fromkeys(f"{load:.1f}" for load in analysis.load_average)
        parts.append(f"load average {' to '.join(loads)}")
    return "; ".join(filter(None, parts))
