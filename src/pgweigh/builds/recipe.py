"""How a source is compiled, and whether this machine has what that takes."""

from __future__ import annotations

import dataclasses
import difflib
import functools
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pgweigh import process
from pgweigh.builds.cache import digest
from pgweigh.builds.parts import PARTS
from pgweigh.builds.source_tree import SourceTree
from pgweigh.errors import BadInput

System = Literal["meson", "make"]
OLDEST_COMPILED = 11
_C23 = 202000
_SWITCHES = ("cassert", "injection_points", "spinlocks", "atomics", "rpath")
"""Meson's boolean options. Its other optional parts are enabled or disabled."""
_ENABLES = (*_SWITCHES, "nls", "dtrace", "tap_tests")
"""What configure spells --enable and not --with."""
_RENAMED = {"perl": "plperl", "python": "plpython", "tcl": "pltcl"}
_OFF = ("disabled", "false", "none")
_PASSED_ON = ("HOME", "TMPDIR", "LD_LIBRARY_PATH", "PERL5LIB", "PYTHONPATH", "PYTHONHOME")
"""What the build's programs need to start. No other variable reaches them but through a recipe."""
FIND_LIBRARIES = ("PKG_CONFIG_PATH", "LLVM_CONFIG", "CLANG")


@dataclass(frozen=True)
class Recipe:
    system: System
    compiler: str
    compiler_version: str
    cflags: str
    options: dict[str, str]
    """By meson's names and values, whichever system is used."""
    variables: dict[str, str]
    """Such as LDFLAGS."""

    @property
    def key(self) -> str:
        return digest(dataclasses.asdict(self))

    @property
    def enabled(self) -> set[str]:
        return {name for name, value in self.options.items() if value not in _OFF}

    def arguments(self) -> list[str]:
        """The options as its build system spells them."""
        if self.system == "meson":
            return [f"-D{name}={value}" for name, value in sorted(self.options.items())]
        return [_for_configure(name, value) for name, value in sorted(self.options.items())]


def make_recipe(
    source: SourceTree, cflags: str | None, build_options: Iterable[str], *, timed: bool = True
) -> Recipe:
    """`build_options` are meson's or configure's, or NAME=VALUE for CC, LDFLAGS and the like."""
    given, variables = {}, {}
    for option in build_options:
        if variable := re.fullmatch(r"([A-Z][A-Z0-9_]*)=(.*)", option):
            variables[variable[1]] = variable[2]
        elif option not in ("--enable-debug", "--enable-depend"):  # both always are
            given[option] = _parse_option(option)
    options = dict(given.values())
    system = _system(source, options, timed)
    for option, (name, value) in given.items():
        _check_option(source, system, option, name, value)
    if any(options.get(name, "none") not in _OFF for name in PARTS):
        variables = {n: os.environ[n] for n in FIND_LIBRARIES if n in os.environ} | variables
    compiler = variables.pop("CC", None) or default_compiler()
    version, standard = _probe(compiler)
    flags = _complete_flags(f"{variables.pop('CFLAGS', '')} {cflags or ''}")
    if standard > _C23 and (source.major or 0) <= 18 and "-std=" not in flags:
        flags += " -std=gnu17"  # older sources use C23's new keywords as names
    return Recipe(system, compiler, version, flags, options, variables)


def _system(source: SourceTree, options: Mapping[str, str], timed: bool) -> System:
    if "meson.build" not in source.files:
        return "make"
    # Only make installs the bitcode without which JIT cannot inline. Checks need meson.
    if timed and options.get("llvm", "none") not in _OFF:
        known = _known_options(source, "make")
        if all(_name_in("make", name, value) in known for name, value in options.items()):
            return "make"
    return "meson"


def named_options(build_options: Iterable[str]) -> set[str]:
    """By meson's names, whether they are turned on or off."""
    return {_parse_option(each)[0] for each in build_options if not each[:1].isupper()}


def part_options(source: SourceTree, parts: Iterable[str]) -> list[str]:
    """The build options for those of the parts that the source has."""
    system = _system(source, {}, timed=False)
    known = _known_options(source, system)
    wanted = [(name, "openssl" if name == "ssl" else "enabled") for name in sorted(parts)]
    return [f"-D{n}={value}" for n, value in wanted if _name_in(system, n, value) in known]


def _complete_flags(cflags: str) -> str:
    """-O2 and -g unless the flags say otherwise. -O0 is to compile fast, so it gets only lines."""
    try:
        flags = shlex.split(cflags)
    except ValueError:
        raise BadInput(f"cflags has an unclosed quote: {cflags.strip()}") from None
    level = ["-O2", *(flag for flag in flags if flag.startswith("-O"))][-1]
    debug = ["-g1" if level == "-O0" else "-g"] * all(not flag.startswith("-g") for flag in flags)
    return shlex.join([level, *debug, *(flag for flag in flags if not flag.startswith("-O"))])


def _parse_option(option: str) -> tuple[str, str]:
    if meson := re.fullmatch(r"(?:-D)?(\w+)=(.*)", option):
        return meson[1], meson[2]
    found = re.fullmatch(r"--(enable|with|disable|without)-([\w-]+)(?:=(.*))?", option)
    if not found:
        raise BadInput(
            f'build option "{option}" is not understood',
            hint="Write it like -Dcassert=true, --with-icu or CC=clang.",
        )
    name, on = found[2].replace("-", "_"), found[1] in ("enable", "with")
    if name in ("openssl", "ssl"):
        return "ssl", "openssl" if on else "none"
    if name in _SWITCHES:
        return name, str(on).lower()
    return _RENAMED.get(name, name), found[3] or ("enabled" if on else "disabled")


def _for_configure(name: str, value: str) -> str:
    name = {new: old for old, new in _RENAMED.items()}.get(name, name)
    if name == "ssl":
        name, value = "openssl", value if value in _OFF else "enabled"
    on, off = ("enable", "disable") if name in _ENABLES else ("with", "without")
    option = f"--{off if value in _OFF else on}-{name.replace('_', '-')}"
    return option if value in ("enabled", "true", *_OFF) else f"{option}={value}"


def _known_options(source: SourceTree, system: System) -> list[str]:
    if system == "meson":
        text = source.read("meson_options.txt") or source.read("meson.options") or b""
        return re.findall(r"option\(\s*'(\w+)'", text.decode(errors="replace"))
    text = source.read("configure") or b""
    return re.findall(r"--(?:with|enable)-([\w-]+) was given", text.decode(errors="replace"))


def _name_in(system: System, name: str, value: str) -> str:
    if system == "meson":
        return name
    return re.split("[-]+", _for_configure(name, value).partition("=")[0], maxsplit=2)[2]


def _check_option(source: SourceTree, system: System, option: str, name: str, value: str) -> None:
    """Configure only warns of an unknown option, and would build something else than was meant."""
    is_mesons_own = name.startswith(("b_", "c_", "cpp_")) and name not in ("c_args", "cpp_args")
    if system == "meson" and is_mesons_own:
        return
    known, name = _known_options(source, system), _name_in(system, name, value)
    if name not in known:
        nearest = difflib.get_close_matches(name, known, 1)
        raise BadInput(
            f'{source.label} has no build option "{option}"',
            hint=f'Did you mean "{nearest[0]}"?' if nearest else "Compiler flags go in cflags.",
        )


def default_compiler() -> str:
    chosen = os.environ.get("CC", "").removeprefix("ccache ").strip()
    return chosen or next((name for name in ("gcc", "clang", "cc") if shutil.which(name)), "gcc")


def compiler_version(build_options: Iterable[str]) -> str:
    chosen = [option.removeprefix("CC=") for option in build_options if option.startswith("CC=")]
    return _probe(chosen[-1] if chosen else default_compiler())[0]


@functools.cache
def _probe(compiler: str) -> tuple[str, int]:
    """Its version, and the C standard that it assumes."""
    require_programs([compiler])
    version = process.run([compiler, "--version"]).text.partition("\n")[0]
    macros = process.run([compiler, "-dM", "-E", "-xc", "/dev/null"]).text
    standard = re.search(r"__STDC_VERSION__ (\d+)", macros)
    return version, int(standard[1]) if standard else 0


def search_path() -> str:
    """Meson and ninja come with pgweigh, whose environment need not be active."""
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])


def isolated(argv: process.Argv, env: Mapping[str, str]) -> process.Argv:
    """The command, out of reach of variables that would change a build and not its key."""
    kept = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    variables = {**kept, "LC_ALL": "C", "PATH": search_path(), **env}
    return ["env", "-i", *(f"{name}={value}" for name, value in variables.items()), *argv]


def require_programs(programs: Iterable[str]) -> None:
    if missing := [name for name in programs if not shutil.which(name, path=search_path())]:
        packages = [{"ninja": "ninja-build", "ar": "binutils"}.get(name, name) for name in missing]
        raise BadInput(
            f"compiling needs {', '.join(missing)}",
            hint=f"Install the package{'s' * (len(missing) > 1)} {' '.join(packages)}.",
        )
