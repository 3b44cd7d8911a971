"""Tells from the sources alone, before any compile, that there is nothing to review."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence

from pgweigh.analysis.notes import listed
from pgweigh.builds import BuildPlan, parts, plan_builds
from pgweigh.builds.source_tree import SourceTree
from pgweigh.counting.edits import find_edits
from pgweigh.engine.manifest import manifest_of
from pgweigh.engine.progress import Progress
from pgweigh.model import BuildInfo, Manifest, Note
from pgweigh.study import Study

_NOT_IN_THE_SERVER = re.compile(
    r"(?!src/|contrib/|config|meson)|src/(test|tutorial)/|.*/(sql|expected|specs|t|po)/|.*/README"
    r"|src/tools/(pgindent|ci|pg_bsd_indent)/|src/(bin/(?!initdb/)|interfaces/|(include/)?fe_utils/)"
)


def no_code_note(builds: Sequence[str]) -> Note:
    verb = "change" if len(builds) > 1 else "changes"
    return Note(f"{listed(builds)} {verb} no compiled code of the server or its modules.")


def manifest_if_no_code(study: Study, command: str, progress: Progress) -> Manifest | None:
    if not any(build.asks_to_compile for build in study.builds):
        return None
    baseline, *others = plans = plan_builds(
        study.builds,
        each_patch=study.options.each_patch,
        say=progress.say,
        follow_changes=False,
        compiles_here=False,
    )
    if not all(_leaves_code_alone(baseline, plan) for plan in others):
        return None
    names = [plan.spec.name for plan in others]
    return dataclasses.replace(
        manifest_of(study, tuple(map(_info, plans)), command),
        notes=(no_code_note(names),),
        changed_functions=dict.fromkeys(names, ()),
        is_review=True,
    )


def _leaves_code_alone(baseline: BuildPlan, plan: BuildPlan) -> bool:
    fields = ("settings", "initdb", "env", "cflags", "build_options", "extensions")
    if any(getattr(baseline.spec, name) != getattr(plan.spec, name) for name in fields):
        return False
    if not (baseline.compiled and plan.compiled):
        return False
    before, after = baseline.compiled.source, plan.compiled.source
    return before.files != after.files and not differ_in_code(before, after)


def differ_in_code(
    before: SourceTree, after: SourceTree, ignored: re.Pattern[str] = _NOT_IN_THE_SERVER
) -> bool:
    """In more than comments, white space and the paths that are `ignored`."""
    paths = {path for path, _ in before.files.items() ^ after.files.items()}
    if not (relevant := {path for path in paths if not ignored.match(path)}):
        return False
    if not parts.differ_by_a_patch(before, after):
        return True
    versions = [each for each in parts.versions(before, after) if each[0] in relevant]
    return len(versions) != len(relevant) or find_edits(versions).change_code


def _info(plan: BuildPlan) -> BuildInfo:
    assert plan.compiled
    source = plan.compiled.source
    return BuildInfo(
        name=plan.spec.name,
        version=str(source.major),
        sha256="",
        identity=f"{plan.compiled.identity} {plan.spec.name}",
        source=plan.spec.source.text,
        origin="compiled",
        commit=source.commit,
        patches=plan.compiled.patches,
    )
