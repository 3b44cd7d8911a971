"""Reading the facts of an installation, and making a copy of it that works elsewhere."""

from __future__ import annotations

import dataclasses
import os
import re
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pgweigh import process
from pgweigh.builds.build import Build
from pgweigh.builds.cache import Record, digest, file_digest, make_directory, make_readable
from pgweigh.builds.parts import configured_in
from pgweigh.errors import BadInput, RunFailed
from pgweigh.model import BuildInfo
from pgweigh.study.build_model import BuildSpec

OLDEST_MAJOR = 10
_UNUSED = shutil.ignore_patterns("terminfo", "man", "locale")
"""Thousands of files in a prebuilt release, which no server reads."""


def environment(prefix: Path, spec: BuildSpec | None = None) -> dict[str, str]:
    """A moved installation would otherwise load some other libpq, or none."""
    env = dict(spec.env) if spec else {}
    if _is_conda(prefix):  # finds its own libraries, which would break the system's programs
        return env
    found = [*prefix.glob("lib*/libpq.so.5"), *prefix.glob("lib/*-linux-*/libpq.so.5")]
    if found:
        others = env.get("LD_LIBRARY_PATH", os.environ.get("LD_LIBRARY_PATH"))
        env["LD_LIBRARY_PATH"] = str(found[0].parent) + (f":{others}" if others else "")
    return env


def _is_conda(prefix: Path) -> bool:
    return (prefix / "conda-meta").is_dir()


def pg_config(prefix: Path) -> dict[str, str]:
    """Empty for an installation that was packaged without pg_config."""
    if not (prefix / "bin/pg_config").is_file():
        return {}
    lines = process.run([prefix / "bin/pg_config"], env=environment(prefix)).text.splitlines()
    return {name: value for name, _, value in (line.partition(" = ") for line in lines)}


def modules_directory(prefix: Path) -> Path:
    """What the server calls $libdir."""
    return _directory(prefix, "PKGLIBDIR", "lib", "plpgsql.so")


def share_directory(prefix: Path) -> Path:
    return _directory(prefix, "SHAREDIR", "share", "postgres.bki")


def _directory(prefix: Path, name: str, usual: str, landmark: str) -> Path:
    """As pg_config has it, or else where a file of every installation lies."""
    if named := pg_config(prefix).get(name):
        return Path(named)
    return next((found.parent for found in prefix.glob(f"{usual}*/**/{landmark}")), prefix / usual)


def control_files(prefix: Path) -> dict[str, Path]:
    """By the name of the extension."""
    return {path.stem: path for path in share_directory(prefix).glob("extension/*.control")}


def modules_of(prefix: Path, extensions: Collection[str]) -> list[Path]:
    """Of those of these extensions that are installed."""
    if not extensions:
        return []
    controls, folder = control_files(prefix), modules_directory(prefix)
    texts = (controls[name].read_text(errors="replace") for name in extensions if name in controls)
    named = (folder / f"{name}.so" for name in re.findall(r"\$libdir/([\w.-]+)", " ".join(texts)))
    return list(filter(Path.is_file, named))


def server_version(prefix: Path, env: dict[str, str]) -> str:
    postgres = prefix / "bin/postgres"
    finished = process.run([postgres, "--version"], env=env, check=False)
    found = re.search(r"\(PostgreSQL\) ((\d+)\S*)", finished.text)
    if not found:
        raise BadInput(f"{postgres} does not run", process.tail(finished.errors or finished.text))
    if int(found[2]) < OLDEST_MAJOR:
        raise BadInput(f"{postgres} is version {found[1]}", hint="pgweigh needs 10 or later.")
    return found[1]


def read_facts(prefix: Path, spec: BuildSpec | None = None) -> Record:
    """The fields of BuildInfo that the installed files tell."""
    env = environment(prefix, spec)
    version = server_version(prefix, env)
    binary = (prefix / "bin/postgres").read_bytes()
    compiler = re.search(rb", compiled by ([^\0]+), \d+-bit", binary)
    cflags = pg_config(prefix).get("CFLAGS", "")
    # Meson leaves the optimisation level out of pg_config; gcc puts it in the debug information.
    producer = re.search(rb"GNU C\d\d \d[^\0]* -fwrapv[^\0]*", binary)
    flags = producer[0].decode(errors="replace") if producer else cflags
    telling = re.findall(r"(?<!\S)-(?:O|m|flto|fsanitize)\S*", flags)
    level_is_known = bool(producer) or "-O" in cflags
    return {
        "version": version,
        "sha256": file_digest(prefix / "bin/postgres"),
        "compiler": compiler[1].decode(errors="replace") if compiler else None,
        "cflags": " ".join(dict.fromkeys(telling)) or None,
        "assertions": _has_assertions(prefix, env),
        "optimized": optimizes(flags) or not level_is_known,
        "notes": [] if level_is_known else ["its optimisation level is not recorded in it"],
    }


def optimizes(cflags: str) -> bool:
    levels = [flag for flag in cflags.split() if flag.startswith("-O")]
    return bool(levels) and levels[-1] not in ("-O0", "-Og")


def _has_assertions(prefix: Path, env: dict[str, str]) -> bool:
    with tempfile.TemporaryDirectory() as empty:
        Path(empty, "postgresql.conf").touch()
        argv: process.Argv = [prefix / "bin/postgres", "-C", "debug_assertions", "-D", empty]
        return process.run(argv, env=env).text.strip() == "on"


def code_identity(prefix: Path) -> str:
    """A digest of the programs, modules and catalog scripts, any of which a patch may change."""
    programs = ("postgres", "initdb", "psql", "pg*", "*db")
    places = [
        (prefix / "bin", programs),
        (prefix / "lib", ("libpq.so.5",)),
        (modules_directory(prefix), ("*.so",)),
        (share_directory(prefix), ("*.bki", "*.sql", "extension/*")),
    ]
    files = {path for place, globs in places for glob in globs for path in place.glob(glob)}
    return digest(sorted((path.name, file_digest(path)) for path in files if path.is_file()))


def _optional_parts(prefix: Path) -> tuple[str, ...] | None:
    header = prefix / "include/pg_config.h"
    if not header.is_file():
        header = Path(pg_config(prefix).get("INCLUDEDIR-SERVER", prefix), "pg_config.h")
    return configured_in(header.read_text(errors="replace")) if header.is_file() else None


def make_build(spec: BuildSpec, prefix: Path, facts: Record, **more: Any) -> Build:
    fields = {**facts, **more, "notes": (*facts["notes"], *more.get("notes", ()))}
    info = BuildInfo(
        name=spec.name,
        source=spec.source.text,
        settings=dict(spec.settings),
        initdb=spec.initdb,
        env=dict(spec.env),
        reference=spec.reference,
        parts=_optional_parts(prefix),
        **fields,
    )
    major = int(re.split(r"\D", info.version)[0])
    return Build(spec, prefix, major, info, environment(prefix, spec))


def within_reach(build: Build, scratch: Path) -> Build:
    """The build, or a copy under `scratch` if the user who runs servers cannot read it."""
    if process.server_user_can_read(build.bindir / "postgres"):
        return build
    return copy_build(build, scratch)


def new_directory(scratch: Path, kind: str) -> Path:
    path = Path(tempfile.mkdtemp(prefix=f"{kind}-", dir=scratch))
    path.chmod(0o755)
    return path


def copy_build(build: Build, scratch: Path) -> Build:
    """PostgreSQL finds its files relative to its binary, so the copy keeps their arrangement."""
    config = pg_config(build.prefix)
    named = ("PKGLIBDIR", "SHAREDIR", "INCLUDEDIR-SERVER", "PKGINCLUDEDIR")
    parts = [Path(config[name]) for name in named if name in config]
    if all(part.is_relative_to(build.prefix) for part in parts):
        parts = [build.prefix / name for name in ("lib", "lib64", "share", "include", "conda-meta")]
    parts = [part for part in (build.bindir, *parts) if part.is_dir()]
    parts = [part for part in set(parts) if not set(part.parents) & set(parts)]
    top = Path(os.path.commonpath([build.prefix, *parts]))
    root = new_directory(scratch, "build")
    try:
        for part in parts:
            target = root / part.relative_to(top)
            make_directory(target.parent)
            shutil.copytree(part, target, symlinks=True, ignore=_UNUSED)
        make_readable(root)
        prefix = root / build.prefix.relative_to(top)
        if _is_conda(prefix):
            for program in (prefix / "bin").iterdir():
                _repoint(program, os.fsencode(build.prefix), os.fsencode(prefix))
    except OSError as error:
        raise RunFailed(f'cannot copy build "{build.name}" to {scratch}', str(error)) from error
    return moved(build, prefix)


def moved(build: Build, prefix: Path) -> Build:
    info = dataclasses.replace(build.info, sha256=file_digest(prefix / "bin/postgres"))
    return dataclasses.replace(build, prefix=prefix, info=info, env=environment(prefix, build.spec))


def _repoint(program: Path, old: bytes, new: bytes) -> None:
    """Conda bakes its prefix into programs' strings, and pads them so that they can grow."""

    def replace(string: re.Match[bytes]) -> bytes:
        text = string[1].replace(old, new)
        return text.ljust(len(string[0]), b"\0") if len(text) < len(string[0]) else string[0]

    if program.is_file() and not program.is_symlink():
        binary = program.read_bytes()
        if binary.startswith(b"\x7fELF") and old in binary:
            program.write_bytes(re.sub(rb"(%s[^\0]*)\0+" % re.escape(old), replace, binary))
