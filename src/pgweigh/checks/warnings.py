"""`warnings`: what gcc and clang newly say about the files that the patch can affect."""

from __future__ import annotations

import functools
import json
import re
import shlex
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pgweigh import process
from pgweigh.builds import Tree
from pgweigh.checks.bench import Bench, Subject
from pgweigh.checks.diagnostics import Diagnostic, added, distinct, parse_diagnostics
from pgweigh.checks.memory import each_remembered, remembered
from pgweigh.checks.sources import changed_files, name_of
from pgweigh.checks.verdict import Verdict, counted, listed
from pgweigh.deadline import Deadline
from pgweigh.errors import RunFailed
from pgweigh.study import WarningsCheck

COMPILERS = ("gcc", "clang")
_WITH_VALUE = ("-o", "-MF", "-MQ", "-MT")
_DROPPED = re.compile(r"-(c|MD|MMD|g\w*|O\w*|Werror|fdiagnostics-color.*|fpch-deps)")
_FOR_CLANG = (
    # The tree's flags may have been chosen for gcc.
    "-Wno-unknown-warning-option",
    "-Wno-ignored-optimization-argument",
    "-Wno-unused-command-line-argument",
    # PostgreSQL turns these off when it is configured with clang.
    "-Wno-compound-token-split-by-macro",
    "-Wno-cast-function-type-strict",
)


@dataclass(frozen=True)
class _Unit:
    file: str
    compiles: bool
    said: list[Diagnostic]


def check(bench: Bench, spec: WarningsCheck, subject: Subject) -> Verdict:
    present = [compiler for compiler in COMPILERS if shutil.which(compiler)]
    if not present:
        return Verdict(None, "neither gcc nor clang is installed")
    changed = sorted(changed_files(bench, subject))
    objects = remembered(
        list[str],
        ("affected objects", subject.twin_key, changed),
        lambda: _affected_objects(bench.tree(subject), set(changed)),
    )
    if not objects:
        return Verdict(True, "no compiled file changed")
    found = {compiler: _compile(bench, subject, compiler, objects) for compiler in present}
    new = {compiler: _new_in(bench, compiler, units) for compiler, units in found.items()}
    if any(new.values()):
        counts = ", ".join(f"{len(said)} with {compiler}" for compiler, said in new.items())
        files = listed(Path(each.file).name for said in new.values() for each in said)
        log = "".join(f"=== {c}\n{''.join(map(str, said))}" for c, said in new.items() if said)
        return Verdict(False, f"new: {counts}, in {files}", log)
    files = counted(len({unit.file for unit in found[present[0]].values()}), "file")
    detail = f"none new in {files} with {' and '.join(present)}"
    if missing := [compiler for compiler in COMPILERS if compiler not in present]:
        return Verdict(None, f"{missing[0]} is not installed; {detail}")
    return Verdict(True, detail)


def _new_in(bench: Bench, compiler: str, units: dict[str, _Unit]) -> list[Diagnostic]:
    noisy = [name for name, unit in units.items() if unit.said]
    before = _compile(bench, bench.baseline, compiler, noisy) if noisy else {}
    for unit in before.values():
        if not unit.compiles:
            raise RunFailed(
                f"{compiler} cannot compile {unit.file} of {bench.baseline.name}",
                detail="".join(map(str, unit.said)),
            )
    new = (
        each
        for name in noisy
        for each in added(before[name].said if name in before else [], units[name].said)
    )
    return distinct(new)


def _commands(tree: Tree) -> dict[str, tuple[str, str]]:
    """The source and the command of each object file that is made from C."""
    path = tree.build_dir / "compile_commands.json"
    if not path.exists():
        raise RunFailed("it needs a source that builds with meson")
    return {
        each["output"]: (each["file"], each["command"])
        for each in json.loads(path.read_bytes())
        if each["file"].endswith(".c")
    }


def _affected_objects(tree: Tree, changed: set[str]) -> list[str]:
    commands = _commands(tree)
    affected = {name for name, (file, _) in commands.items() if name_of(tree, file) in changed}
    is_changed = functools.cache(lambda path: name_of(tree, path) in changed)
    recorded = process.run(["ninja", "-t", "deps"], env=tree.env, cwd=tree.build_dir).text
    for block in recorded.split("\n\n"):
        name, _, rest = block.partition(": #deps")
        if name in commands and any(is_changed(line.strip()) for line in rest.split("\n")[1:]):
            affected.add(name)
    return sorted(affected)


def _compile(
    bench: Bench, subject: Subject, compiler: str, objects: Sequence[str]
) -> dict[str, _Unit]:
    """Those of the objects that the build has."""
    version = process.run([compiler, "--version"]).text
    with bench.directory("warnings") as folder:

        def prepare() -> Callable[[str, Deadline], _Unit | None]:
            tree = bench.tree(subject)
            variants = _variants(tree, compiler, folder)
            return functools.partial(_compile_one, tree, _commands(tree), compiler, variants)

        key = ("warnings", subject.twin_key, version)
        units = each_remembered(_Unit | None, key, objects, prepare)
    return {name: unit for name, unit in units.items() if unit}


def _compile_one(
    tree: Tree,
    commands: dict[str, tuple[str, str]],
    compiler: str,
    variants: list[list[str]],
    name: str,
    deadline: Deadline,
) -> _Unit | None:
    if name not in commands:
        return None
    file, command = commands[name]
    said = []
    compiles = True
    for variant in variants:
        argv = [compiler, *variant, *_own_flags(command), *_last_flags(compiler)]
        finished = process.run(argv, cwd=tree.build_dir, deadline=deadline, check=False)
        parsed = parse_diagnostics(tree, finished.errors)
        if finished.status != 0 and not parsed:
            raise RunFailed(f"{compiler} failed on {Path(file).name}", finished.errors)
        said += parsed
        compiles &= finished.status == 0
    return _Unit(name_of(tree, file), compiles, distinct(said))


def _own_flags(command: str) -> list[str]:
    """A compile command without its compiler, its outputs and its optimisation level."""
    words = shlex.split(command)
    words = words[next(i for i, word in enumerate(words) if word.startswith("-")) :]
    return [
        word
        for previous, word in zip(["", *words], words, strict=False)
        if not (word in _WITH_VALUE or previous in _WITH_VALUE or _DROPPED.fullmatch(word))
    ]


def _last_flags(compiler: str) -> list[str]:
    return ["-O2", *(_FOR_CLANG if compiler == "clang" else ())]


def _variants(tree: Tree, compiler: str, folder: Path) -> list[list[str]]:
    """Flags for a pass with assertions, and for one without, where variables fall unused."""
    config = (tree.build_dir / "src/include/pg_config.h").read_text()
    if compiler == "clang":
        config = config.replace("gnu_printf", "printf")  # else it would check no format
    for name, more in (("with", ""), ("without", "\n#undef USE_ASSERT_CHECKING\n")):
        (folder / name).mkdir()
        (folder / name / "pg_config.h").write_text(config + more)
    # Many of gcc's warnings come from its optimiser; clang's come from its front end.
    depth = ["-S", "-o", "/dev/null"] if compiler == "gcc" else ["-fsyntax-only"]
    return [[f"-I{folder}/with", *depth], [f"-I{folder}/without", "-fsyntax-only"]]
