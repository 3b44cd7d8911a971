"""What is known of psql's state without running it, since where a statement ends depends on it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

from pgweigh.model import Value
from pgweigh.script import meta
from pgweigh.script.limits import Budget
from pgweigh.script.statement import Statement
from pgweigh.script.tokens import tokens
from pgweigh.script.variables import as_text

_STRINGS = "standard_conforming_strings"
_LONGEST_VALUE = 2**20


class Session:
    """Shared by a script and the files that it includes."""

    def __init__(self, given: Mapping[str, Value], standard_strings: bool = True) -> None:
        self.given = given
        self.values = {name: as_text(value) for name, value in given.items()}
        """The psql variables whose values are certain here."""
        self.guesses = dict(self.values)
        """The latest value that any branch gave each variable."""
        self.standard_strings = standard_strings
        self.in_transaction = False
        self.budget = Budget()
        self.notes: dict[str, str] = {}
        """Where each remark first applied."""
        self._default = self._on_commit = self._on_rollback = standard_strings
        self._branches: list[tuple[dict[str, str], set[str]]] = []

    def note(self, text: str, where: str) -> None:
        self.notes.setdefault(text, where)

    def overrides(self, command: str, argument: str) -> bool:
        """Whether this is the script's own `\\set` of a variable that the user gave."""
        if command not in ("set", "unset"):
            return False
        return next(iter(meta.arguments(argument, self.values)), None) in self.given

    def follow_meta(self, command: str, argument: str) -> None:
        if command == "if":
            self._branches.append((dict(self.values), set()))
        elif command in meta.CONDITIONALS and self._branches:
            before, changed = self._branches[-1]
            self.values = dict(before)
            if command == "endif":
                self._branches.pop()
                for name in changed:
                    self._assign(name, None)
        elif command == "connect":
            self.in_transaction = False
            self._set_strings(self._default, local=False)
        elif command in ("set", "unset", "getenv") and not self.overrides(command, argument):
            target, *parts = meta.arguments(argument, self.values) or [None]
            known = [part for part in parts if part is not None]
            certain = command == "set" and known == parts and sum(map(len, known)) < _LONGEST_VALUE
            if target:
                self.guesses.pop(target, None)
                self._assign(target, "".join(known) if certain else None)

    def follow_sql(self, statement: Statement) -> None:
        if statement.is_transaction_control:
            self._follow_transaction(statement)
        if statement.terminator == "gset":
            prefix = "".join(statement.text.rpartition("\\gset")[2].split()[:1])
            for word in re.findall(r"\w+", statement.body):
                for name in (prefix + word, prefix + word.lower()):
                    if self.guesses.pop(name, None) is not None:
                        self._assign(name, None)
        if _STRINGS in statement.settings_reset or "*" in statement.settings_reset:
            self._set_strings(self._default, local=False)
        for name, text, scope in statement.changes:
            if name == _STRINGS and scope != "stored" and text:
                value = meta.parse_boolean(self.values.get(text[1:], "") if ":" in text else text)
                if value is not None:
                    self._set_strings(value, local=scope == "transaction")

    def _assign(self, name: str, value: str | None) -> None:
        if value is None:
            self.values.pop(name, None)
        else:
            self.values[name] = self.guesses[name] = value
        if self._branches:
            self._branches[-1][1].add(name)

    def _set_strings(self, value: bool, local: bool) -> None:
        if self.in_transaction or not local:
            self.standard_strings = value
        if not local:
            self._on_commit = value
        if not self.in_transaction:
            self._on_rollback = self._on_commit

    def _follow_transaction(self, statement: Statement) -> None:
        if statement.command in ("BEGIN", "START"):
            self.in_transaction = True
        elif ends_transaction(statement):
            undone = statement.command in ("ROLLBACK", "ABORT")
            self.in_transaction = False
            self._set_strings(self._on_rollback if undone else self._on_commit, local=False)
            self.in_transaction = bool(re.search(r"(?i)\band\s+chain", statement.body))


def ends_transaction(statement: Statement) -> bool:
    return (
        statement.is_transaction_control
        and statement.command in ("COMMIT", "END", "ROLLBACK", "ABORT", "PREPARE")
        and not re.search(r"(?i)\s(?:to|prepared)\s", statement.body)
    )


@lru_cache(maxsize=256)
def moves_statement_end(value: str) -> bool:
    """Whether a variable with this value may change where the statement that uses it ends."""
    depth = 0
    for kind, text, _ in tokens(value):
        depth += (text == "(") - (text == ")")
        if depth < 0 or text == ";" or kind in ("meta", "unclosed", "variable"):
            return True
    return depth > 0
