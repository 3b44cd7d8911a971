"""An earlier run's study, on the files that the run kept. Nothing of them is executed here."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pgweigh.builds import git
from pgweigh.builds.cache import file_digest
from pgweigh.engine.keeping import INPUTS, KEPT_SOURCES, SOURCES
from pgweigh.engine.manifest import refuse_changed_inputs
from pgweigh.errors import BadInput
from pgweigh.results import RunDirectory
from pgweigh.study import Source, Study
from pgweigh.study.model import rewritten
from pgweigh.study.unsaved import new_folder


def study_to_resume(directory: RunDirectory) -> Study:
    """Scripts run where they did, as long as they are unchanged."""
    try:
        refuse_changed_inputs(directory.manifest.inputs)
    except BadInput:
        return kept_study(directory)
    builds = kept_study(directory).builds
    return Study.model_validate(directory.manifest.study).model_copy(update={"builds": builds})


def kept_study(
    directory: RunDirectory,
    repo: Path | None = None,
    beside: Path | None = None,
    *,
    with_builds: bool = True,
) -> Study:
    """On copies, which its scripts may write beside. Large files are also looked for `beside`."""
    manifest = directory.manifest
    try:
        builds = manifest.kept_builds or manifest.study["builds"]
        study = Study.model_validate({**manifest.study, "builds": builds})
    except (ValidationError, KeyError, TypeError) as error:
        hint = "Upgrade pgweigh, or restore the manifest from a copy."
        raise BadInput("the run's study cannot be read", str(error)[:400], hint) from None
    if manifest.inputs_root is None:
        refuse_changed_inputs(manifest.inputs)
        return study
    root, folder = Path(manifest.inputs_root), new_folder()
    _lay_out(manifest.inputs, root, directory.path / INPUTS, folder / INPUTS, beside)
    if (directory.path / SOURCES).is_dir():
        shutil.copytree(directory.path / SOURCES, folder / SOURCES)

    def moved(value: Any) -> Any:
        if isinstance(value, Source):
            found = _on_this_machine(value, repo, beside) if with_builds else value
            return found.model_copy(update={"changes": moved(value.changes)})
        for old, new in ((KEPT_SOURCES, SOURCES), (root, INPUTS)):
            if isinstance(value, Path) and Path(os.path.normpath(value)).is_relative_to(old):
                return folder / new / os.path.relpath(value, old)
        return None

    restored: Study = rewritten(study, moved)
    working = moved(study.directory) or folder / INPUTS
    working.mkdir(parents=True, exist_ok=True)
    return restored.model_copy(update={"directory": working})


def _lay_out(
    digests: Mapping[str, str], root: Path, kept: Path, target: Path, beside: Path | None
) -> None:
    for name, digest in digests.items():
        original = Path(os.path.normpath(name))
        if not (original.is_absolute() and original.is_relative_to(root)) or original == root:
            raise BadInput(
                f"the run names a file outside its inputs: {name}",
                hint="pgweigh never writes such a run, so do not repeat it.",
            )
        relative = original.relative_to(root)
        (target / relative).parent.mkdir(parents=True, exist_ok=True)
        if not (kept / relative).is_file():
            (target / relative).symlink_to(find_by_digest(original, digest, beside))
        elif file_digest(kept / relative) == digest:
            shutil.copy(kept / relative, target / relative)
        else:
            hint = "Put it back as it was, or run that file as a new experiment."
            raise BadInput(
                "the run's copy of this file has changed", hint=hint, where=str(kept / relative)
            )


def _places(original: Path, beside: Path | None) -> list[Path]:
    folders = [Path.cwd(), *([beside] if beside else [])]
    tails = (original.name, Path(original.parent.name, original.name))
    return [original, *(folder.absolute() / tail for folder in folders for tail in tails)]


def find_by_digest(original: Path, digest: str, beside: Path | None) -> Path:
    present = [path for path in _places(original, beside) if os.path.isfile(path)]  # noqa: PTH113
    if found := next((path for path in present if file_digest(path) == digest), None):
        return found
    raise BadInput(
        f"this file {'has changed' if present else 'is gone'}, and the run kept only its digest",
        detail=f"Its SHA-256 is {digest}.",
        hint="Put a copy in the current directory. Bundles hold data only with --with-data.",
        where=str(original),
    )


def _on_this_machine(source: Source, repo: Path | None, beside: Path | None) -> Source:
    if source.path is None:
        return source
    places = _places(source.path, beside)
    if source.kind == "git":
        places = [*([repo.absolute()] if repo else []), source.path, Path.cwd()]
    for path in filter(os.path.exists, places):
        if source.kind != "git" or git.find_commit(path, source.ref or "HEAD"):
            return source.model_copy(update={"path": path})
    if source.kind == "git":
        raise BadInput(
            f'the run needs the commit {source.ref}, for "{source.text}"',
            hint="Name a checkout that has it with --repo, or other builds with -b.",
        )
    message = f'the run needs {source.path}, for "{source.text}"'
    raise BadInput(message, hint="Name other builds with -b.")
