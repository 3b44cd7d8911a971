"""An installed PostgreSQL that is ready to run."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from pgweigh import process
from pgweigh.errors import RunFailed
from pgweigh.model import BuildInfo
from pgweigh.study.build_model import BuildSpec


@dataclass(frozen=True)
class Link:
    directory: Path
    argv: list[str]
    env: dict[str, str]


@dataclass(frozen=True)
class Build:
    spec: BuildSpec
    prefix: Path
    major: int
    info: BuildInfo
    env: dict[str, str]
    """What its programs need in their environment, and the spec's own variables."""
    link_kit: Path | None = None
    """The object files of its server and modules, if pgweigh compiled it."""
    extensions: tuple[str, ...] = ()
    """The names for CREATE EXTENSION of those that its spec adds."""
    added_files: tuple[Path, ...] = ()
    """What users' extensions have installed."""
    added_sources: tuple[Path, ...] = ()
    """The directories in which its spec's extensions were compiled."""
    added_links: tuple[tuple[Link, Path], ...] = ()
    """How to link each of their modules again, and where it is installed."""

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def bindir(self) -> Path:
        return self.prefix / "bin"

    @property
    def can_relink(self) -> bool:
        return self.link_kit is not None or bool(self.added_links)

    def setting_names(self) -> list[str]:
        described = process.run([self.program("postgres"), "--describe-config"], env=self.env)
        return [line.partition("\t")[0].lower() for line in described.text.splitlines()]

    def program(self, name: str) -> Path:
        path = self.bindir / name
        if not path.is_file():
            raise RunFailed(f'build "{self.name}" has no program "{name}"', f"Looked for {path}.")
        return path
