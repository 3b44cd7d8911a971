"""Users' own modules, built with PGXS into a private copy of a build."""

from __future__ import annotations

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from pgweigh import hardware, process
from pgweigh.builds import installation
from pgweigh.builds.build import Build
from pgweigh.builds.cache import make_readable
from pgweigh.builds.compiling import CompileFailed, first_errors
from pgweigh.builds.recipe import default_compiler, require_programs
from pgweigh.errors import BadInput, RunFailed

_LEFTOVERS = shutil.ignore_patterns("*.o", "*.so", "*.bc", ".deps", ".git", "tmp_check")
"""Objects of the user's own last `make` were built against some other server."""


def with_extensions(build: Build, directories: Sequence[Path], scratch: Path) -> Build:
    """A copy of the build under `scratch` that also has these modules. Its identity is kept."""
    if not directories:
        return build
    for directory in directories:
        if not any((directory / name).is_file() for name in ("Makefile", "GNUmakefile")):
            hint = "Name a directory with a PGXS makefile."
            raise BadInput("extension has no makefile", hint=hint, where=str(directory))
    config = installation.pg_config(build.prefix)
    if not config or not Path(config["INCLUDEDIR-SERVER"], "postgres.h").is_file():
        raise BadInput(
            f'build "{build.name}" has no server headers, which extensions need',
            hint=f"Install the package postgresql-server-dev-{build.major} or postgresql-devel.",
        )
    require_programs(["make"])
    copy = installation.copy_build(build, scratch)
    if not shutil.which(config["CC"].split()[0]):
        _use_local_compiler(copy, scratch)
    for directory in directories:
        _install(copy, directory, scratch)
    return copy


def _use_local_compiler(copy: Build, scratch: Path) -> None:
    """A prebuilt release names the tools that made it, and warnings that only they may know."""
    require_programs([default_compiler()])
    config = installation.pg_config(copy.prefix)
    settings = Path(config["PGXS"]).parents[1] / "Makefile.global"
    if not settings.resolve().is_relative_to(scratch.resolve()):
        raise RunFailed(f'build "{copy.name}" cannot be moved, so extensions cannot be added')
    text = settings.read_text(errors="surrogateescape")
    for name, tool in {"CC": default_compiler(), "CXX": "c++", "AR": "ar", "LD": "ld"}.items():
        text = re.sub(rf"(?m)^{name} = .*", f"{name} = {tool}", text)
    text = re.sub(r"(?m)^C(XX)?FLAGS = .*", lambda m: re.sub(r" -W(?![lp],)\S+", "", m[0]), text)
    settings.write_text(text, errors="surrogateescape")
    # It was configured against a C library that still had this header.
    Path(config["INCLUDEDIR-SERVER"], "xlocale.h").write_text("#include <locale.h>\n")


def _install(build: Build, directory: Path, scratch: Path) -> None:
    work = installation.new_directory(scratch, "extension")
    try:
        shutil.copytree(directory, work / "source", ignore=_LEFTOVERS)
    except OSError as error:
        raise BadInput("cannot read extension", str(error)[:400], where=str(directory)) from None
    make = ["make", f"-j{hardware.usable_cpus()}", "USE_PGXS=1", "with_llvm=no", "autodepend="]
    make.append(f"PG_CONFIG={build.program('pg_config')}")
    if build.info.origin == "compiled":  # meson does not pass the optimisation level to PGXS
        make.append(f"COPT={build.info.cflags}")
    env = {**build.env, "MAKEFLAGS": "", "MAKELEVEL": ""}
    # Installing into a stage first means that a makefile with fixed paths cannot write there.
    stage = work / "stage"
    for goal in (["all"], ["install", f"DESTDIR={stage}"]):
        finished = process.run([*make, *goal], cwd=work / "source", env=env, check=False)
        if finished.status:
            raise CompileFailed(
                f'extension does not compile against build "{build.name}"',
                detail=first_errors(finished.errors),
                where=str(directory),
            )
    copies = scratch.resolve()
    staged = stage / copies.relative_to("/")
    if not staged.is_dir():
        raise RunFailed(
            f'extension was not built for build "{build.name}"',
            hint="Its makefile must find PGXS through $(PG_CONFIG).",
            where=str(directory),
        )
    for installed in staged.iterdir():
        shutil.copytree(installed, copies / installed.name, dirs_exist_ok=True)
        make_readable(copies / installed.name)
    shutil.rmtree(work)
