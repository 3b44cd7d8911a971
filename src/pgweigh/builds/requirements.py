"""Name what a compile needs and the machine lacks now, and not minutes into it."""

from __future__ import annotations

import shlex
import shutil

from pgweigh import process
from pgweigh.builds.parts import PARTS
from pgweigh.builds.recipe import Recipe, isolated, require_programs
from pgweigh.errors import BadInput

_ALWAYS = {"stdio.h": "libc6-dev glibc-devel", "zlib.h": "zlib1g-dev zlib-devel"}
_PKG_CONFIG_NAMES = {
    "icu": "icu-uc",
    "lz4": "liblz4",
    "zstd": "libzstd",
    "liburing": "liburing",
    "libxml": "libxml-2.0",
    "libxslt": "libxslt",
    "libnuma": "numa",
    "ssl": "openssl",
}


def check_machine(recipe: Recipe) -> None:
    drivers = ["meson", "ninja"] if recipe.system == "meson" else ["make"]
    require_programs([*drivers, "ar", "bison", "flex", "perl"])
    if (finished := _preprocess(recipe)).status:
        detail = process.tail(finished.errors)
        raise BadInput(f'{recipe.compiler} refuses the flags "{recipe.cflags}"', detail)
    if recipe.options.keys() & {"extra_include_dirs", "includes"}:
        return
    for header, packages in _ALWAYS.items():
        is_wanted = header != "zlib.h" or "zlib" in recipe.enabled or "zlib" not in recipe.options
        if is_wanted and _preprocess(recipe, "-include", header).status:
            raise BadInput(f"compiling needs the header {header}", hint=_install(packages))
    for name in sorted(recipe.enabled & PARTS.keys()):
        _check_part(recipe, name)


def _check_part(recipe: Recipe, name: str) -> None:
    part, variables = PARTS[name], recipe.variables
    finder: list[str] = []
    if name == "llvm":
        finder = [variables.get("LLVM_CONFIG", "llvm-config"), "--cflags"]
    elif name in _PKG_CONFIG_NAMES and shutil.which("pkg-config"):
        finder = ["pkg-config", "--cflags", _PKG_CONFIG_NAMES[name]]
    flags = process.run(isolated(finder, variables), check=False).text.split() if finder else []
    if part.header and _preprocess(recipe, *flags, "-include", part.header).status:
        off = "none" if name == "ssl" else "disabled"
        without = f"--build-option=-D{name}={off}" + " or -c jit=off" * (name == "llvm")
        raise BadInput(
            f"compiling with {part.title} needs the header {part.header}",
            hint=f"{_install(part.packages)} To do without, give {without}.",
        )
    if name == "llvm":
        require_programs([variables.get("CLANG", "clang"), variables.get("CXX", "g++")])
    elif name in _PKG_CONFIG_NAMES:
        require_programs(["pkg-config"])


def _preprocess(recipe: Recipe, *more: str) -> process.Finished:
    flags = [*shlex.split(recipe.cflags), *recipe.variables.get("CPPFLAGS", "").split()]
    argv = [recipe.compiler, *flags, *more, "-E", "-xc", "/dev/null"]
    return process.run(isolated(argv, recipe.variables), check=False)


def _install(packages: str) -> str:
    debian, red_hat = packages.split()
    return f"Install the package {debian} (Debian, Ubuntu) or {red_hat} (Red Hat)."
