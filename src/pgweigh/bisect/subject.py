"""What a bisection moves from commit to commit: the server, or an extension on a fixed one."""

from __future__ import annotations

from pathlib import Path

from pgweigh.bisect.history import Commit
from pgweigh.errors import BadInput
from pgweigh.study import BuildSpec, parse_build_spec
from pgweigh.study.build_model import Extension


def refuse_extension_alone(repository: Path) -> None:
    if any(repository.glob("*.control")):
        hint = f"Name the server that it runs on: -b 18+ext:{repository}."
        raise BadInput(f"{repository} holds an extension, and not PostgreSQL", hint=hint)


def with_moving_extension(text: str, repository: Path) -> BuildSpec:
    """The build, with that extension last. If it names none, the repository is the extension."""
    build = parse_build_spec(text, repo=repository)
    moving = [each for each in build.extensions if not each.commit]
    if not moving and not (repository / "src/backend").exists():
        moving = [Extension(name=repository.resolve().name, path=repository)]
    if len(moving) != 1:
        raise BadInput(
            "-b must name just one extension without a ref, whose history is searched",
            hint="Write it like -b 18+ext:./myext. To bisect PostgreSQL itself, leave out -b.",
        )
    fixed = (each for each in build.extensions if each.commit)
    return build.model_copy(update={"extensions": (*fixed, *moving)})


def at_commit(build: BuildSpec, commit: Commit) -> BuildSpec:
    update: dict[str, object] = {"name": commit.short}
    if build.extensions:
        *fixed, moving = build.extensions
        moved = Extension(name=f"{moving.name}@{commit.short}", path=moving.path, commit=commit.id)
        update["extensions"] = (*fixed, moved)
    else:
        update["source"] = build.source.model_copy(update={"ref": commit.id, "text": commit.short})
    return build.model_copy(update=update)
