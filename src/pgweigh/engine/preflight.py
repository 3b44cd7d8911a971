"""All that can be refused before the first long build."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence

from pgweigh import process
from pgweigh.analysis.notes import listed
from pgweigh.builds import Build, BuildPlan, parts
from pgweigh.builds.installation import control_files, modules_directory
from pgweigh.builds.preloading import ByHand
from pgweigh.cluster import Server
from pgweigh.errors import BadInput
from pgweigh.model import Note, Point
from pgweigh.script import is_dump, substitute
from pgweigh.script.dumps import opening_of
from pgweigh.study import BuildSpec, Study, script_texts, settings_for, workload_at
from pgweigh.study import points as points_of
from pgweigh.study.kinds import workload_class

_INSPECTED = 200
"""Points of a workload differ only in values, so a spread of them stands for a huge sweep."""
_UNKNOWN = re.compile(r'unrecognized configuration parameter "([^"]+)"')


def spread_of_points(study: Study, points: Sequence[Point]) -> list[Point]:
    by_workload = ([p for p in points if p.workload == name] for name in study.workloads)
    return [point for own in by_workload for point in own[:: 1 + len(own) // _INSPECTED]]


def inspect_workloads(study: Study, points: Sequence[Point]) -> dict[Point, list[str]]:
    specs = {point: workload_at(study, point) for point in spread_of_points(study, points)}
    for point, spec in specs.items():
        if study.options.schedule == "duet" and not spec.may_duet:
            raise BadInput(
                f'workload "{point.workload}" cannot run as a duet',
                detail="Only psql scripts and steps in C can, and only without a standby.",
                hint="Use --schedule auto or alternate, which measure elapsed time.",
            )
    return {p: workload_class(spec.kind).inspect(spec, study, p) for p, spec in specs.items()}


def left_out_of_query_sets(study: Study) -> list[Note]:
    if not study.left_out:
        return []
    text = f"Not measured, since only names such as q1.sql are: {listed(study.left_out, most=8)}."
    return [Note(text, level="warning")]


def distinct_settings(
    study: Study, points: Sequence[Point], spec: BuildSpec
) -> list[dict[str, str]]:
    every = (settings_for(study, point, spec) for point in spread_of_points(study, points))
    return [dict(items) for items in dict.fromkeys(tuple(each.items()) for each in every)]


def needed_parts(study: Study, points: Sequence[Point]) -> set[str]:
    dumps = set(filter(is_dump, study.options.setup))
    texts = {" ".join(build.initdb) for build in study.builds}
    for build in study.builds:
        for settings in (build.settings, *distinct_settings(study, points, build)):
            texts |= {f"{name}={value}" for name, value in settings.items()}
    for point in spread_of_points(study, points):
        spec = workload_at(study, point)
        texts |= {f"extension {name}" for name in spec.extensions if isinstance(name, str)}
        texts |= {substitute(text, dict(point.params)) for text in script_texts(spec)}
        dumps |= set(filter(is_dump, spec.setups))
    needed = set[str]().union(*map(parts.needed_by, texts))
    # A dump may need ICU to be restored at all, but its settings are not what is compared.
    needed |= {name for dump in dumps for name in parts.needed_by(opening_of(dump))} - {"llvm"}
    # These outrank a script's own SET.
    jit = {(study.options.settings | b.settings).get("jit", "").lower() for b in study.builds}
    return needed - {"llvm"} if jit <= {"off", "false", "no", "0"} else needed


def loaded_by_hand(study: Study) -> ByHand:
    every = points_of(study)
    settings = [each for b in study.builds for each in distinct_settings(study, every, b)]
    specs = (workload_at(study, point) for point in spread_of_points(study, every))
    return ByHand.of(
        [*settings, study.options.settings, *(build.settings for build in study.builds)],
        {text for spec in specs for text in script_texts(spec)},
    )


def check_setting_names(study: Study, points: Sequence[Point], plan: BuildPlan) -> None:
    """For a build that is yet to be compiled, against its source."""
    names = {name for each in distinct_settings(study, points, plan.spec) for name in each}
    if unknown := plan.unknown_settings(sorted(names)):
        raise _unknown_setting(unknown[0], plan.spec.name, [])


def check_settings(server: Server) -> None:
    """Have the build's own postgres read its settings, without starting it."""
    build = server.build
    server.write_settings()
    finished = process.run(
        [build.program("postgres"), "-D", server.datadir, "-C", "max_connections"],
        env=build.env,
        user=process.server_user(),
        check=False,
    )
    if finished.status == 0:
        return
    if unknown := _UNKNOWN.search(finished.errors):
        raise _unknown_setting(unknown[1], build.name, build.setting_names())
    given = ", ".join(f"{name}={value}" for name, value in server.settings.items())
    complaints = re.findall(r"(?:LOG|HINT|DETAIL|ERROR): +(.*)", finished.errors)
    lacking = sorted(parts.needed_by(given) - {"llvm", *(build.info.parts or ())})
    advice = "".join(
        f" To compile builds with it, give --build-option=--with-{n}." for n in lacking
    )
    raise BadInput(
        f'build "{build.name}" does not accept its settings',
        detail="\n".join(complaints) or process.tail(finished.errors),
        hint=f"They are: {given}.{advice}",
    )


def _unknown_setting(name: str, build: str, known: Sequence[str]) -> BadInput:
    nearest = difflib.get_close_matches(name, known, n=1, cutoff=0.75)
    return BadInput(
        f'build "{build}" has no setting "{name}"',
        hint=f'Did you mean "{nearest[0]}"?'
        if nearest
        else "Check its spelling. A setting that only some builds have goes in their specs, "
        "and one of your own needs a dot, as in my.size.",
    )


def check_extensions(study: Study, build: Build) -> None:
    asked = [
        (name, extension)
        for name, workload in study.workloads.items()
        for extension in workload.extensions
        if isinstance(extension, str)
    ]
    if not asked:
        return
    known = set(control_files(build.prefix))
    for name, extension in asked:
        if known and extension not in known:
            raise BadInput(
                f'build "{build.name}" has no extension "{extension}"',
                detail=f'Workload "{name}" asks for it.',
                hint=_extension_hint(extension, known, build),
            )


def _extension_hint(name: str, known: set[str], build: Build) -> str:
    # In some layouts the modules lie among the libraries; only they have the magic block.
    module = modules_directory(build.prefix) / f"{name}.so"
    if module.is_file() and b"Pg_magic_func" in module.read_bytes():
        return f"It is only a module. Load it with the setting shared_preload_libraries={name}."
    if nearest := difflib.get_close_matches(name, known, n=1):
        return f'Did you mean "{nearest[0]}"?'
    return "Name one from contrib, or a directory with a PGXS makefile."
