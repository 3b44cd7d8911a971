"""Driving meson, or configure and make, in a work tree."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pgweigh import hardware, process
from pgweigh.builds import kept_assembly
from pgweigh.builds.cache import Entry, Say, cache_failure, digest, make_directory
from pgweigh.builds.meter import Meter, Status
from pgweigh.builds.recipe import Recipe, isolated, search_path
from pgweigh.builds.source_tree import SourceTree
from pgweigh.builds.worktree import WorkTree, open_work_tree
from pgweigh.errors import RunFailed

PREFIX = "/pgweigh/pgsql"
"""Exists nowhere. Installations are moved, and no path of the cache gets into a binary."""
_MAKE_SETUP = re.compile(r"(^|/)(GNU)?[Mm]akefile[^/]*$|\.(mk|in)$|^config|^src/template/")
_GENERATOR_MODULE = re.compile(r"^src/(?!test/).*\.pm$")
_COMPILED_BY_MAKE = re.compile(r"(src|contrib)/(?!test/|.*/test/|tools/).*\.c$")
_ERROR = re.compile(r"\berror\b[: ]|ERROR:|undefined reference|multiple definition")
_NOT_THE_SOURCES_FAULT = re.compile(r"No space left on device|Disk quota|Killed signal")


class CompileFailed(RunFailed):
    """The source does not compile, as opposed to the machine failing to compile it."""


@contextlib.contextmanager
def compiled_tree(
    source: SourceTree, recipe: Recipe, name: str, say: Say, status: Status
) -> Iterator[Compilation]:
    """A locked work tree in which `source` has been compiled."""
    description = f"work tree of {source.major}, {recipe.compiler} {recipe.cflags}"
    description = " ".join([description, *recipe.arguments()])
    with (
        open_work_tree(digest(recipe.key, kept_assembly.VERSION), source, description, say) as tree,
        kept_assembly.keeping_assembly(recipe.compiler) as keeping,
        Entry("logs-compile").use_as_folder("logs of compiling") as logs,
        Entry("ccache-objects").use_as_folder("objects kept by ccache") as ccache,
    ):
        log = logs / f"{digest(source.digest, recipe.key)[:12]}.log"
        compilation = Compilation(tree, recipe, name, log, ccache, status, keeping)
        try:
            compilation.compile(source, say)
        except OSError as error:
            raise cache_failure(error) from error
        yield compilation


@dataclass
class Compilation:
    tree: WorkTree
    recipe: Recipe
    name: str
    log: Path
    ccache: Path
    status: Status
    keeping: dict[str, str]
    """The environment in which the compiler keeps its assembly."""
    sources: int = 0
    """About how many files make will compile; 0 if that is not known."""

    @property
    def build_dir(self) -> Path:
        """Make builds in place, which keeps absolute paths out of the code."""
        return self.tree.root / "build" if self.recipe.system == "meson" else self.tree.source

    @property
    def env(self) -> dict[str, str]:
        return {
            "PATH": f"{self.tree.root / 'bin'}{os.pathsep}{search_path()}",
            "CC": self.recipe.compiler,
            "CFLAGS": self.recipe.cflags,
            "CXXFLAGS": self.recipe.cflags.replace(" -std=gnu17", ""),
            "CCACHE_DIR": os.environ.get("CCACHE_DIR") or str(self.ccache),
            "CCACHE_DEPEND": "1",
            "CCACHE_NOHASHDIR": "1",  # lets work trees share objects
            "CCACHE_IGNOREOPTIONS": "-fmacro-prefix-map=*",
            "CCACHE_BASEDIR": "",
            **self.keeping,
            **self.recipe.variables,
        }

    def compile(self, source: SourceTree, say: Say) -> None:
        tree = self.tree
        changed = tree.differences(source)
        if reason := self._reason_to_start_over(source, changed):
            tree.empty()
            changed = list(source.files)
            self.sources = sum(bool(_COMPILED_BY_MAKE.match(path)) for path in changed)
            say(f"compiling {self.name} in full, which can take minutes, since {reason}")
        elif changed:
            say(f"compiling {self.name}: {len(changed)} file{'s' * (len(changed) != 1)} changed")
        self.log.write_bytes(b"")
        tree.remember(running=True, new_because=None)
        tree.sync(source, changed)
        self._wrap_compiler()
        try:
            if self.recipe.system == "meson":
                self._compile_with_meson()
            else:
                self._compile_with_make()
        except CompileFailed:
            tree.remember(running=False)
            raise
        tree.remember(running=False)

    def _reason_to_start_over(self, source: SourceTree, changed: list[str]) -> str | None:
        if not self.tree.state["configured"]:
            return self.tree.state.get("new_because") or "an earlier attempt did not get far"
        uses_make = self.recipe.system == "make"
        if uses_make and self.tree.state.get("running"):
            return "a make that was killed may have left half-written objects"
        for path in changed:
            is_gone = path not in source.files and path.endswith((".c", ".h", ".y", ".l", ".dat"))
            unseen_by_make = uses_make and (is_gone or _MAKE_SETUP.search(path))
            if unseen_by_make or _GENERATOR_MODULE.search(path):
                return f"{self.recipe.system} would not follow the change of {path}"
        return None

    def _wrap_compiler(self) -> None:
        """Add ccache, and keep the tree's path out of the scanners, where flex puts it.

        The wrapper has the compiler's name because PostgreSQL compiles CC and CFLAGS into itself.
        """
        compiler = self.recipe.compiler
        if "/" in compiler:
            return
        command = [compiler, f"-fmacro-prefix-map={self.tree.root}=.."]
        if process.run([*command, "-E", "-xc", "/dev/null"], check=False).status:
            command.pop()  # before gcc 8
        if shutil.which("ccache"):
            command.insert(0, "ccache")
        wrapper = make_directory(self.tree.root / "bin") / compiler
        wrapper.unlink(missing_ok=True)
        wrapper.touch(0o700)
        script = f'#!/bin/sh\nPATH={shlex.quote(search_path())}\nexec {shlex.join(command)} "$@"\n'
        wrapper.write_bytes(os.fsencode(script))
        wrapper.chmod(0o755)

    def _compile_with_meson(self) -> None:
        setup = ["meson", "setup", "build", "source", f"--prefix={PREFIX}", "--libdir=lib"]
        setup += ["--buildtype=plain", "--auto-features=disabled", "-Dssl=none", "-Dzlib=enabled"]
        # The build directory names meson and its Python, which move when pgweigh does.
        meson = shutil.which("meson", path=search_path()) or "meson"
        identity = [meson, process.run([meson, "--version"]).text]
        if not self.tree.state["configured"] or self.tree.state.get("meson") != identity:
            again = ["--reconfigure"] if self.tree.state["configured"] else []
            self.tree.remember(configured=False)
            self._run([*setup, *again, *self.recipe.arguments()])
            self.tree.remember(configured=True, meson=identity)
        self._run(["ninja", "-C", "build", _jobs()])

    def _compile_with_make(self) -> None:
        if not self.tree.state["configured"]:
            plain = ["--enable-depend", "--without-readline", "--without-icu"]
            self._run(["sh", "configure", f"--prefix={PREFIX}", *plain, *self.recipe.arguments()])
            self.tree.remember(configured=True)
        for path in self._linked_by_make():  # so that the log shows how
            path.unlink()
        self._run(["make", _jobs()])
        self._run(["make", _jobs(), "-C", "contrib"])

    def install(self, prefix: Path) -> None:
        stage = prefix.with_name("stage")
        if self.recipe.system == "meson":
            self._run(
                ["meson", "install", "-Cbuild", "--no-rebuild", "--quiet", f"--destdir={stage}"]
            )
        else:
            for directory in (".", "contrib"):
                self._run(["make", "-s", _jobs(), "-C", directory, "install", f"DESTDIR={stage}"])
        (stage / PREFIX.lstrip("/")).rename(prefix)
        shutil.rmtree(stage)

    def link_commands(self) -> Iterator[tuple[str, list[str]]]:
        """How the server and its modules were linked, and in which part of the build directory."""
        if self.recipe.system == "make":
            log = self.log.read_text(errors="replace")
            commands = {m[1]: m[0] for m in re.finditer(r"^\S.* -o (\S+).*$", log, re.M)}
            for path in self._linked_by_make():
                if command := commands.get(path.name):
                    yield str(path.parent.relative_to(self.build_dir)), shlex.split(command)
            return
        argv = ["ninja", "-t", "compdb", "-x", "c_LINKER", "c_LINKER_RSP"]
        for step in json.loads(process.run(argv, cwd=self.build_dir, env=self.env).stdout):
            if re.fullmatch(
                r"src/backend/postgres|(contrib|src/pl|src/backend)/.*\.so", step["output"]
            ):
                yield ".", shlex.split(step["command"])

    def _linked_by_make(self) -> list[Path]:
        patterns = [
            "src/backend/postgres",
            "contrib/*/*.so",
            "src/pl/**/*.so",
            "src/backend/**/*.so",
        ]
        return [path for pattern in patterns for path in self.build_dir.glob(pattern)]

    def _run(self, argv: list[str]) -> None:
        with self.log.open("ab") as log:
            start = log.tell()
            child = process.spawn(
                ["sh", "-c", 'umask 022 && exec "$@"', "sh", *isolated(argv, self.env)],
                cwd=self.tree.root if self.recipe.system == "meson" else self.tree.source,
                stdout=log,
                pass_fds=[self.tree.lock],
                death_signal=signal.SIGTERM,  # which ninja and make pass on to the compilers
            )
        try:
            meter = Meter(self.name, self.log, self.sources if argv[0] == "make" else 0)
            size = -1
            while True:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    status = child.wait(1)
                    break
                if size != (
                    size := self.log.stat().st_size
                ):  # a queue ends a compile that is silent
                    self.status(*meter.reading())
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGTERM)
            child.wait()
            raise
        if status:
            output = self.log.read_bytes()[start:].decode(errors="replace")
            hint = f"The whole log is {self.log}."
            if status < 0 or "install" in argv or _NOT_THE_SOURCES_FAULT.search(output):
                raise RunFailed(f"compiling {self.name} was cut short", process.tail(output), hint)
            raise CompileFailed(f"{self.name} does not compile", first_errors(output), hint)


def _jobs() -> str:
    return f"-j{hardware.usable_cpus()}"


def first_errors(output: str, lines: int = 12) -> str:
    plain = re.sub(r"\x1b\[[0-9;]*[mK]|\.\./source/", "", output).splitlines()
    plain = [line for line in plain if not re.match(r"FAILED: |\[\d+/\d+\] |ninja: ", line)]
    plain = [line for line in plain if not re.search(r" -o \S", line)]  # the commands
    for index, line in enumerate(plain):
        if _ERROR.search(line):
            return "\n".join(line[:200] for line in plain[index : index + lines])
    return process.tail("\n".join(plain), lines)
