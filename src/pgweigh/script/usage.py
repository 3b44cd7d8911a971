"""Which variables a psql or pgbench script mentions, found without parsing it."""

from __future__ import annotations

import re
from pathlib import Path

from pgweigh.errors import BadInput
from pgweigh.script import meta
from pgweigh.script.variables import PLACEHOLDER
from pgweigh.textfile import open_text

_REFERENCE = re.compile(r"""::+|:(?:(['"]?)(\w+)\1|\{\?(\w+)\})""")
_INCLUDE = re.compile(r"\\(i|include|ir|include_relative)[ \t\u00a0]+([^\\\n]+)")
_SET = re.compile(r"\\set[ \t]+(\w+)[ \t]+([^\\\n]+)")
_BLOCK = 2**20


def variables_used(path: Path) -> set[str]:
    """The names in `${n}`, `:n`, `:'n'`, `:"n"` and `:{?n}`, here and in included files.

    Comments and strings are searched too, so this errs towards too many.
    """
    names: set[str] = set()
    values: dict[str, str] = {}
    seen = {path.resolve()}
    queue = [path]
    for file in queue:
        try:
            includes = _search(file, names, values)
        except BadInput:
            if file is path:
                raise
            continue  # Loading the script reports it, with the line.
        for command, argument in includes:
            base = path.parent if command in ("i", "include") else file.parent
            for target in _targets(base, argument, values):
                if target.resolve() not in seen:
                    seen.add(target.resolve())
                    queue.append(target)
    return names


def _search(path: Path, names: set[str], values: dict[str, str]) -> list[tuple[str, str]]:
    includes = []
    with open_text(path) as file:
        while text := file.read(_BLOCK) + file.readline(_BLOCK):
            names.update(PLACEHOLDER.findall(text))
            found = (plain or tested for _, plain, tested in _REFERENCE.findall(text))
            names.update(name for name in found if name and not name[0].isdigit())
            includes += _INCLUDE.findall(text)
            for name, argument in _SET.findall(text):
                values[name] = "".join(part or "" for part in meta.arguments(argument, {}))
    return includes


def _targets(base: Path, argument: str, values: dict[str, str]) -> list[Path]:
    """The files that an include may mean: a variable in the name matches anything."""
    known = next(iter(meta.arguments(argument, values)), "")
    name = (known or _REFERENCE.sub("*", "".join(argument.split()[:1]))).rstrip(";")
    name = re.sub(r"\*+", "*", PLACEHOLDER.sub("*", name))
    try:
        found = sorted(base.glob(name)) if "*" in name else [base / name]
        return [file for file in found if file.is_file() and (known or file.suffix == ".sql")]
    except (OSError, ValueError, NotImplementedError):
        return []
