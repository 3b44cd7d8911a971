"""The files that a study reads, and the variables that its workloads use."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path

from pgweigh.errors import BadInput
from pgweigh.script import is_dump, script_files, variables_used
from pgweigh.study import paths
from pgweigh.study.build_model import BuildSpec
from pgweigh.study.checks import UpgradeCheck
from pgweigh.study.document import Place
from pgweigh.study.metrics import metrics_for
from pgweigh.study.model import BaseWorkload, Study
from pgweigh.study.substitution import fill, leaves, placeholders
from pgweigh.study.sweep import check_cell_count, combinations
from pgweigh.textfile import open_text

_SEARCHED_CHARACTERS = 4 << 20
BUILD_PRODUCTS = ("*.o", "*.so", "*.bc", "tmp_check")
"""Those of the user's own last `make` were built against some other server."""
_NOT_SCRIPTS = ("extensions", "dump", "log", "patches", "specs")


def _is_script(path: Path, place: Place) -> bool:
    return place.key not in _NOT_SCRIPTS and not (place.key == "setup" and is_dump(path))


def templates(study: Study, name: str, root: Place) -> list[tuple[object, Place]]:
    """All values that a workload's variables can reach."""
    return [
        (study.workloads[name], root / "workloads" / name),
        (study.settings, root / "settings"),
        (study.options.settings, Place()),
        *((build.settings, root / "builds" / build.name / "settings") for build in study.builds),
        *(
            (study.metrics[metric], root / "metrics" / metric)
            for metric in metrics_for(study, name)
            if metric in study.metrics
        ),
    ]


def _files(study: Study, name: str, root: Place) -> Iterator[tuple[Path, Place]]:
    workload = study.workloads[name]
    for leaf, place in leaves(workload, root / "workloads" / name):
        if isinstance(leaf, Path):
            for count, variables in enumerate(combinations(study, workload, placeholders(leaf))):
                check_cell_count(count)
                yield fill(leaf, variables, place), place


def variables_of(study: Study, name: str, root: Place) -> set[str]:
    """The variables that a workload uses. Its files must exist."""
    used = {
        variable
        for value, place in templates(study, name, root)
        for leaf, _ in leaves(value, place)
        for variable in placeholders(leaf)
    }
    for path, place in _files(study, name, root):
        with place.blamed():
            if _is_script(path, place):
                paths.check_file(path, "script")
                used |= variables_used(path)
            elif not paths.exists(path):
                raise paths.missing(path, place.key.removesuffix("s"))
    return used


def scripts_of(workload: BaseWorkload) -> list[Path]:
    """Of a workload whose variables are filled in."""
    in_order = sorted(leaves(workload, Place()), key=lambda leaf: leaf[1].key != "setup")
    return [
        file
        for leaf, place in in_order
        if isinstance(leaf, Path) and _is_script(leaf, place)
        for file in script_files(leaf)
    ]


def script_texts(workload: BaseWorkload) -> list[str]:
    """The start of each script, without its comments, to search for what it sets or uses."""
    files = (path for path in scripts_of(workload) if path.is_file())
    return [_uncommented(path, path.stat().st_mtime_ns) for path in files]


@functools.lru_cache(maxsize=256)
def _uncommented(path: Path, _modified: int) -> str:
    with contextlib.suppress(BadInput), open_text(path) as file:
        return re.sub(r"--.*", "", file.read(_SEARCHED_CHARACTERS))
    return ""  # data for \copy may be binary


def input_files(study: Study) -> list[Path]:
    """Scripts and what they read, patches, dumps, and the files of extensions."""
    builds: list[BuildSpec] = list(study.builds)
    named: list[Path] = []
    for name, workload in study.workloads.items():
        for path, place in _files(study, name, Place()):
            if _is_script(path, place):
                swept = combinations(study, workload, variables_used(path))
                named += script_files(path, points=swept)
            else:
                named.append(path)
        named += workload.other_files(study.directory)
        if old := workload.old_build():
            builds.append(old)
    named += (file for path in study.options.scripts for file in script_files(path))
    for path in study.options.setup:
        named += [path] if is_dump(path) else script_files(path)
    for check in study.checks.values():
        for leaf, place in leaves(dict(check), Place()):
            if isinstance(leaf, Path):
                named += script_files(leaf) if _is_script(leaf, place) else [leaf]
        if isinstance(check, UpgradeCheck):
            builds += check.old
    named += (patch for build in builds for patch in build.patches if isinstance(patch, Path))
    named += (each.path for build in builds for each in build.extensions if not each.commit)
    return list(dict.fromkeys(file for path in named for file in _within(path)))


def _within(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        unread = child.name.startswith(".") or any(map(child.match, BUILD_PRODUCTS))
        if not unread and not (child.is_symlink() and not child.is_file()):
            yield from _within(child)
