"""The variables and files that a psql or pgbench script mentions, found without parsing it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pgweigh.errors import BadInput
from pgweigh.model import Value
from pgweigh.script import meta
from pgweigh.script.variables import PLACEHOLDER, PSQL_VARIABLE, as_text, psql_variables, substitute
from pgweigh.textfile import open_text

_INCLUDE = re.compile(r"\\(i|include|ir|include_relative)[ \t\u00a0]+([^\\\n]+)")
_SET = re.compile(r"\\set[ \t]+(\w+)[ \t]+([^\\\n]+)")
_COPY = re.compile(r"\\copy\s([^\n]+)", re.IGNORECASE)
_COMMENT_LINE = re.compile(r"^[ \t]*--.*", re.MULTILINE)
_BLOCK = 2**20


def variables_used(path: Path) -> set[str]:
    """The names in `${n}`, `:n`, `:'n'`, `:"n"` and `:{?n}`, here and in included files.

    Comments and strings are searched too, so this errs towards too many.
    """
    return _Survey(path).names


def script_files(
    path: Path, directory: Path | None = None, points: Iterable[Mapping[str, Value]] = ()
) -> list[Path]:
    """The script, all that it may include, and the files that its `\\copy` commands read.

    With `directory`, as if the script lay there. `points` give the variables in files' names.
    """
    surveys = [_Survey(path, directory)]
    if surveys[0].guessed:
        surveys = [_Survey(path, directory, each) for each in points] or surveys
    return list(dict.fromkeys(file for s in surveys for file in s.scripts + s.data_files))


class _Survey:
    def __init__(
        self, path: Path, directory: Path | None = None, given: Mapping[str, Value] | None = None
    ) -> None:
        self.guessed = False
        """Some file's name holds a variable."""
        self._given = {name: as_text(value) for name, value in (given or {}).items()}
        self.names: set[str] = set()
        self.scripts = [path]
        self.data_files: list[Path] = []
        self._values: dict[str, str] = {}
        self._seen = {path.resolve()}
        self._directory = directory or path.parent
        self._search(path)
        for included in islice(self.scripts, 1, None):
            with suppress(BadInput):  # Loading the script reports it, with the line.
                self._search(included)

    def _search(self, path: Path) -> None:
        with open_text(path) as file:
            while text := file.read(_BLOCK) + file.readline(_BLOCK):
                self.names.update(PLACEHOLDER.findall(text))
                self.names.update(psql_variables(text))
                text = substitute(_COMMENT_LINE.sub("", text), self._given)
                for name, argument in _SET.findall(text):
                    parts = meta.arguments(argument, {})
                    self._values[name] = "".join(part or "" for part in parts)
                for command, argument in _INCLUDE.findall(text):
                    beside_main = command in ("i", "include") or path == self.scripts[0]
                    base = self._directory if beside_main else path.parent
                    self.guessed |= ":" in argument or "${" in argument
                    self._include(_targets(base, argument, self._values | self._given))
                for source in filter(None, map(meta.copy_source, _COPY.findall(text))):
                    self.guessed |= "${" in source
                    self.data_files += _targets(self._directory, source, {})

    def _include(self, files: list[Path]) -> None:
        for file in files:
            if file.resolve() not in self._seen:
                self._seen.add(file.resolve())
                self.scripts.append(file)


def _targets(base: Path, argument: str, values: dict[str, str]) -> list[Path]:
    """The files that an include may mean: a variable in the name matches anything."""
    known = next(iter(meta.arguments(argument, values)), "")
    name = (known or PSQL_VARIABLE.sub("*", "".join(argument.split()[:1]))).rstrip(";")
    name = re.sub(r"\*+", "*", PLACEHOLDER.sub("*", name))
    try:
        found = sorted(base.glob(name)) if "*" in name else [base / name]
        return [file for file in found if file.is_file() and (known or file.suffix == ".sql")]
    except (OSError, ValueError, NotImplementedError):
        return []
