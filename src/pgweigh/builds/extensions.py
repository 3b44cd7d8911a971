"""Users' own modules, built with PGXS into a private copy of a build."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from pgweigh import hardware, process
from pgweigh.builds import git, installation
from pgweigh.builds.archives import stays_inside
from pgweigh.builds.build import Build, Link
from pgweigh.builds.cache import Say, digest, file_digest, make_readable
from pgweigh.builds.compiling import CompileFailed, first_errors
from pgweigh.builds.kept_assembly import keeping_assembly
from pgweigh.builds.recipe import default_compiler, require_programs
from pgweigh.errors import BadInput, RunFailed
from pgweigh.study.build_model import Extension
from pgweigh.study.inputs import BUILD_PRODUCTS

_EXECUTABLE = "100755"


def with_own_extensions(build: Build, scratch: Path, say: Say) -> Build:
    """With those that its spec adds, which are part of its identity."""
    if not (wanted := build.spec.extensions):
        return build
    say(f"compiling {', '.join(each.name for each in wanted)} for {build.name}")
    copy, digests = _private_copy(build, scratch), []
    for extension in wanted:
        source = installation.new_directory(scratch, "extension")
        export(extension, source)
        files = sorted(filter(Path.is_file, source.rglob("*")))
        shown = (file for file in files if "/." not in f"/{file.relative_to(source)}")
        digests.append([(str(file.relative_to(source)), file_digest(file)) for file in shown])
        copy = _install(copy, source, scratch, str(extension.path))
        copy = dataclasses.replace(copy, added_sources=(*copy.added_sources, source))
    info = dataclasses.replace(
        copy.info,
        identity=digest(build.info.identity, digests),
        server_identity=build.info.identity,
        extensions=tuple(map(described, wanted)),
    )
    names = (file.stem for file in copy.added_files if file.suffix == ".control")
    return dataclasses.replace(
        copy, info=info, extensions=tuple(name for name in names if "--" not in name)
    )


def described(extension: Extension) -> str:
    short = (extension.commit or "")[:10]
    return extension.name if short[:7] in extension.name else f"{extension.name} ({short})"


def with_extensions(build: Build, directories: Sequence[Path], scratch: Path) -> Build:
    """A copy of the build under `scratch` that also has these modules. Its identity is kept."""
    if not directories:
        return build
    copy = build = _private_copy(build, scratch)
    for directory in directories:
        source = installation.new_directory(scratch, "extension")
        export(Extension(name=directory.name, path=directory), source)
        copy = _install(copy, source, scratch, str(directory))
    return dataclasses.replace(copy, added_links=build.added_links)


def export(extension: Extension, target: Path) -> None:
    """Write its files into a directory; the user's own is only read."""
    if not extension.commit:
        try:
            leftovers = shutil.ignore_patterns(*BUILD_PRODUCTS, ".git", ".deps", ".venv")
            shutil.copytree(extension.path, target, ignore=leftovers, dirs_exist_ok=True)
        except OSError as error:
            where = str(extension.path)
            raise BadInput("cannot read extension", str(error)[:400], where=where) from None
        target.chmod(0o755)
        return
    listing = git.items(git.git(extension.path, "ls-tree", "-rz", extension.commit))
    entries = [(*facts.split(), name) for facts, _, name in (e.partition("\t") for e in listing)]
    files = [each for each in entries if each[0].startswith("100") and stays_inside(each[3])]
    contents = git.read_blobs(extension.path, [blob for _, _, blob, _ in files])
    for (mode, _, _, name), content in zip(files, contents, strict=True):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_bytes(content)
        (target / name).chmod(0o755 if mode == _EXECUTABLE else 0o644)


def server_config(build: Build) -> dict[str, str]:
    """What pg_config says, of a build that modules can be compiled for."""
    config = installation.pg_config(build.prefix)
    if not config or not Path(config["INCLUDEDIR-SERVER"], "postgres.h").is_file():
        raise BadInput(
            f'build "{build.name}" has no server headers, which modules need',
            hint=f"Install the package postgresql-server-dev-{build.major} or postgresql-devel.",
        )
    return config


def _private_copy(build: Build, scratch: Path) -> Build:
    config = server_config(build)
    require_programs(["make"])
    copy = installation.copy_build(build, scratch)
    if not shutil.which(config["CC"].split()[0]):
        _use_local_compiler(copy, scratch)

    def moved(path: Path) -> Path:
        return copy.prefix / os.path.relpath(path, build.prefix)

    return dataclasses.replace(
        copy,
        added_files=tuple(map(moved, build.added_files)),
        added_links=tuple((link, moved(path)) for link, path in build.added_links),
    )


def _use_local_compiler(copy: Build, scratch: Path) -> None:
    """A prebuilt release names the tools that made it, and flags that only they may know."""
    require_programs([default_compiler()])
    config = installation.pg_config(copy.prefix)
    settings = Path(config["PGXS"]).parents[1] / "Makefile.global"
    if not settings.resolve().is_relative_to(scratch.resolve()):
        raise RunFailed(f'build "{copy.name}" cannot be moved, so extensions cannot be added')
    text = settings.read_text(errors="surrogateescape")
    for name, tool in {"CC": default_compiler(), "CXX": "c++", "AR": "ar", "LD": "ld"}.items():
        text = re.sub(rf"(?m)^{name} = .*", f"{name} = {tool}", text)
    text = re.sub(r"(?m)^C(XX)?FLAGS = .*", lambda line: _usable_flags(line[0]), text)
    settings.write_text(text, errors="surrogateescape")
    add_xlocale_header(Path(config["INCLUDEDIR-SERVER"]))


def add_xlocale_header(folder: Path) -> None:
    """A prebuilt release was configured against a C library that still had it."""
    (folder / "xlocale.h").write_text("#include <locale.h>\n")


def _usable_flags(line: str) -> str:
    """Makefiles pass the C flags to the C++ compiler too, so each must suit both."""
    line = re.sub(r" -W(?![lp],)\S+", "", line)
    flags = re.findall(r"(?<= )-f[\w+=-]+(?!\S)", line)
    for compiler, language in ((default_compiler(), "c"), ("c++", "c++")):
        if shutil.which(compiler) and not _accepts(compiler, language, *flags):
            for flag in (each for each in flags if not _accepts(compiler, language, each)):
                line = re.sub(rf" {re.escape(flag)}(?!\S)", "", line)
    return line


@functools.cache
def _accepts(compiler: str, language: str, *flags: str) -> bool:
    argv = [compiler, *flags, "-S", "-o", os.devnull, "-x", language, os.devnull]
    return process.run(argv, check=False).status == 0


def _install(build: Build, source: Path, scratch: Path, where: str) -> Build:
    if not any((source / name).is_file() for name in ("Makefile", "GNUmakefile")):
        hint = "Name a directory with a PGXS makefile."
        raise BadInput("extension has no makefile", hint=hint, where=where)
    make = ["make", f"-j{hardware.usable_cpus()}", "USE_PGXS=1", "with_llvm=no", "autodepend="]
    make.append(f"PG_CONFIG={build.program('pg_config')}")
    # Meson does not pass the optimisation level to PGXS. Coverage and profiles need the lines.
    make.append(f"COPT={build.info.cflags if build.info.origin == 'compiled' else '-g'}")
    path = f"{build.bindir}:{os.environ.get('PATH', os.defpath)}"
    env = {**build.env, "MAKEFLAGS": "", "MAKELEVEL": "", "PATH": path}
    # Installing into a stage first means that a makefile with fixed paths cannot write there.
    stage, commands = installation.new_directory(scratch, "stage"), ""
    for goal in (["all"], ["install", f"DESTDIR={stage}"]):
        with keeping_assembly(server_config(build)["CC"].split()[0]) as keeping:
            finished = process.run([*make, *goal], cwd=source, env=env | keeping, check=False)
        commands += finished.text
        if finished.status:
            raise CompileFailed(
                f'extension does not compile against build "{build.name}"',
                detail=first_errors(finished.errors),
                where=where,
            )
    copies = scratch.resolve()
    staged = stage / copies.relative_to("/")
    files = sorted(copies / f.relative_to(staged) for f in staged.rglob("*") if f.is_file())
    if not files:
        raise RunFailed(
            f'extension was not built for build "{build.name}"',
            hint="Its makefile must find PGXS through $(PG_CONFIG).",
            where=where,
        )
    earlier = {file.name for file in build.added_files}
    for file in files:
        if file.suffix in (".control", ".so") and file.name in earlier:
            raise BadInput(
                f'build "{build.name}" has two extensions named "{file.stem}"',
                hint="Give each version a build of its own, with -b.",
                where=where,
            )
    for installed in staged.iterdir():
        shutil.copytree(installed, copies / installed.name, dirs_exist_ok=True)
        make_readable(copies / installed.name)
    shutil.rmtree(stage)
    return dataclasses.replace(
        build,
        added_files=(*build.added_files, *files),
        added_links=(*build.added_links, *_links(commands, source, files)),
    )


def _links(commands: str, source: Path, files: Sequence[Path]) -> Iterator[tuple[Link, Path]]:
    """Those that make printed, and that can be run again from the top of the source."""
    modules = {file.name: file for file in files if file.suffix == ".so"}
    for line in commands.replace("\\\n", " ").splitlines():
        with contextlib.suppress(ValueError, IndexError, KeyError):
            argv = shlex.split(line)
            objects = [source / word for word in argv if word.endswith(".o")]
            if "-shared" in argv and objects and all(map(Path.is_file, objects)):
                installed = modules.pop(Path(argv[argv.index("-o") + 1]).name)
                yield Link(source, argv, {}), installed
