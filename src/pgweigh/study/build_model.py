"""The typed description of a build."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    StrictBool,
)

from pgweigh.errors import BadInput
from pgweigh.study import fields
from pgweigh.study.fields import (
    Arguments,
    Settings,
    written,
)
from pgweigh.study.validation import Frozen, Written


class Source(Frozen):
    kind: Literal["release", "installation", "tree", "git", "tarball"]
    text: str
    """As the user wrote it; for a release, its number."""
    path: Path | None = None
    """The installation, tree, repository or tarball."""
    ref: str | None = None
    changes: Path | None = None
    """A diff on top of the ref: how a run keeps uncommitted or unpublished work."""


class Commit(Frozen):
    """A commit, or its reverse, as a patch. The diff is kept, so no repository is needed later."""

    name: str
    diff: str
    """A character for each byte."""


class Extension(Frozen):
    """A directory with a PGXS makefile, as it is or at a commit."""

    name: str
    """For reports, such as `myext@main`."""
    path: Path
    commit: str | None = None


def _flags(value: Any, key: str, _: Written) -> str:
    return " ".join(fields.text(each, key) for each in fields.as_list(value))


def _environment_value(value: Any, name: str) -> str:
    if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name):
        raise BadInput(f'"{name}" cannot be the name of an environment variable')
    return fields.word(value, name)


class BuildChoices(Frozen):
    """What a build has besides its code."""

    settings: Settings = {}
    cflags: Annotated[str, written(_flags)] | None = None
    build_options: Arguments = ()
    initdb: Arguments = ()
    env: Annotated[dict[str, str], written(fields.by_key(_environment_value))] = {}
    reference: StrictBool = False


class BuildSpec(BuildChoices):
    name: str
    source: Source
    patches: tuple[Path | Commit, ...] = ()
    """Files, directories, archives or commits, in order; globs are already expanded."""
    extensions: tuple[Extension, ...] = ()

    @property
    def asks_to_compile(self) -> bool:
        has_flags = bool(self.patches or self.cflags or self.build_options)
        return has_flags or self.source.kind not in ("release", "installation")


def parse_builds(value: Any, key: str, context: Written) -> tuple[BuildSpec, ...]:
    return context.parse_builds([fields.text(each, key) for each in fields.as_list(value)])


WrittenSpec = Annotated[
    BuildSpec, written(lambda value, key, context: parse_builds([value], key, context)[0])
]
