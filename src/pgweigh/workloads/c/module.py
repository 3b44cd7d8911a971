"""Compiling a microbenchmark for one build, with that build's own flags."""

from __future__ import annotations

import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from pgweigh import process
from pgweigh.builds import Build, CompileFailed
from pgweigh.builds.build import Link
from pgweigh.builds.compiling import first_errors
from pgweigh.builds.extensions import add_xlocale_header, server_config
from pgweigh.builds.recipe import default_compiler, require_programs
from pgweigh.cluster.psql import encode
from pgweigh.model import Value
from pgweigh.script import substitute
from pgweigh.textfile import read_text

_OWN = Path(__file__).parent
_INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"\n]+)"', re.MULTILINE)
_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_STEP = re.compile(r"\bPGWEIGH_STEP\s*\(\s*(\w+)")
_FLAGS = ("-g", "-fPIC", "-Werror=implicit-function-declaration")
_OF_ANOTHER_TOOLCHAIN = re.compile(r"-W(?![lp],)|-f\w+-prefix-map|-flto|-ffat-lto|-specs")


def _code(file: Path) -> str:
    return read_text(file, "C file", any_encoding=True)  # as the compiler does


def written_steps(source: Path) -> list[str]:
    """As far as the text shows; macros and #if may change them."""
    return _STEP.findall(_COMMENT.sub("", _code(source)))


def included_files(source: Path) -> list[Path]:
    """Those that lie beside it, and what they include in turn."""
    files = [source]
    for file in files:
        named = (file.parent / name for name in _INCLUDE.findall(_code(file)))
        files += [p for p in named if p.is_file() and not any(map(p.samefile, files))]
    return files[1:]


def compile_module(source: Path, variables: Mapping[str, Value], build: Build, work: Path) -> Link:
    """The objects stay in `work`, to be linked for each round."""
    config = server_config(build)
    compiler = shlex.split(config["CC"])
    if not shutil.which(compiler[0]):
        require_programs(compiler := [default_compiler()])
    # Meson does not tell pg_config the optimisation level.
    own = build.info.cflags if build.info.origin == "compiled" else ""
    words = shlex.split(f"-O2 {config['CPPFLAGS']} {config['CFLAGS']} {own or ''}")
    flags = [word for word in words if not _OF_ANOTHER_TOOLCHAIN.match(word)]
    folders = (_OWN, config["INCLUDEDIR-SERVER"], config["INCLUDEDIR"])
    flags += [*_FLAGS, "-D_GNU_SOURCE", *(f"-I{folder}" for folder in folders)]
    flags += [f"-iquote{source.parent}", f"-idirafter{work}"]
    add_xlocale_header(work)
    text = substitute(_code(source), variables)
    quoted = re.sub(r'["\\]', r"\\\g<0>", str(source))
    (work / "steps.c").write_bytes(encode(f'#line 1 "{quoted}"\n{text}\n'))
    magic = [] if "PG_MODULE_MAGIC" in _COMMENT.sub("", text) else ["-DPGWEIGH_ADD_MAGIC"]
    for file in (work / "steps.c", _OWN / "loop.c"):
        finished = process.run([*compiler, *flags, *magic, "-c", file], cwd=work, check=False)
        if finished.status:
            raise CompileFailed(
                f'{source.name} does not compile against build "{build.name}"',
                detail=first_errors(finished.errors),
                hint="Where the builds' headers differ, choose with #if PG_VERSION_NUM.",
            )
    # Without -Bsymbolic, a function of the server would replace a copy of it in the file.
    link = ["-shared", "-Wl,-Bsymbolic", "-o", "steps.so", "steps.o", "loop.o", "-lm"]
    return Link(work, [*compiler, *link], {})
