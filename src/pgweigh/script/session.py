"""What is known of psql's state without running it, since where a statement ends depends on it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from pgweigh.model import Value
from pgweigh.script import meta
from pgweigh.script.branches import Block, Skipped
from pgweigh.script.classify import outer_words
from pgweigh.script.limits import Budget
from pgweigh.script.statement import Statement
from pgweigh.script.tokens import tokens
from pgweigh.script.variables import as_text

_STRINGS = "standard_conforming_strings"
_HIDDEN_COLUMNS = re.compile(r"^:|(?:select|returning|[.,])\s*\*")
_LONGEST_VALUE = 2**16
_MOST_VARIABLES = 500
"""Larger values and further variables are left to psql, which bounds time and memory here."""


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
        self.expects_utf8 = True
        """Until the script names another client encoding."""
        self.budget = Budget()
        self.notes: dict[str, str] = {}
        """Where each remark first applied."""
        self._default = self._on_commit = self._on_rollback = standard_strings
        self.blocks: list[Block] = []
        self.skipped = Skipped.NO
        """Whether the branch being read is known not to run."""

    def note(self, text: str, where: str) -> None:
        self.notes.setdefault(text, where)

    def overrides(self, command: str, argument: str) -> bool:
        """Whether this is the script's own `\\set` of a variable that the user gave."""
        if command not in ("set", "unset"):
            return False
        return next(iter(meta.arguments(argument, self.values)), None) in self.given

    def follow_meta(self, command: str, argument: str) -> None:
        if command in meta.CONDITIONALS:
            self._follow_conditional(command, argument)
        elif self.skipped:
            return
        elif command == "connect":
            self.in_transaction = False
            self._set_strings(self._default, local=False)
        elif command == "encoding" and argument:
            self._set_encoding(argument)
        elif command in ("set", "unset", "getenv") and not self.overrides(command, argument):
            target, *parts = meta.arguments(argument, self.values) or [None]
            known = [part for part in parts if part is not None]
            certain = command == "set" and known == parts and sum(map(len, known)) < _LONGEST_VALUE
            if target:
                self.guesses.pop(target, None)
                self._assign(target, "".join(known) if certain else None)

    def follow_sql(self, statement: Statement) -> None:
        if self.skipped:
            return
        if statement.is_transaction_control:
            self._follow_transaction(statement)
        if statement.terminator == "gset":
            for name in gset_targets(statement, self.guesses):
                self._assign(name, None)
        if _STRINGS in statement.settings_reset or "*" in statement.settings_reset:
            self._set_strings(self._default, local=False)
        for name, text, scope in statement.changes:
            if name == "client_encoding" and scope != "stored":
                self._set_encoding(text or "")
            if name == _STRINGS and scope != "stored" and text:
                value = meta.parse_boolean(self.values.get(text[1:], "") if ":" in text else text)
                if value is not None:
                    self._set_strings(value, local=scope == "transaction")

    def _follow_conditional(self, command: str, argument: str) -> None:
        if command == "if":
            self.blocks.append(Block(dict(self.values)))
        if not self.blocks:
            return
        block = self.blocks[-1]
        if command != "if" and not block.decided:
            self.values = dict(block.values_before)
        if command == "endif":
            self.blocks.pop()
            for name in block.changed:
                self._assign(name, self.values.get(name) if block.decided else None)
        else:
            given = {name: self.values[name] for name in self.given if name in self.values}
            block.enter("on" if command == "else" else argument, given)
        self.skipped = max((block.skipped for block in self.blocks), default=Skipped.NO)

    def _assign(self, name: str, value: str | None) -> None:
        if value is None or (name not in self.guesses and len(self.guesses) >= _MOST_VARIABLES):
            self.values.pop(name, None)
        else:
            self.values[name] = self.guesses[name] = value
        if self.blocks:
            self.blocks[-1].changed.add(name)

    def _set_encoding(self, name: str) -> None:
        self.expects_utf8 = re.sub(r"[\W_]", "", name.lower()) in ("utf8", "unicode")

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
            self.in_transaction = list(outer_words(statement.body))[-2:] == ["AND", "CHAIN"]


def gset_targets(statement: Statement, names: Iterable[str]) -> list[str]:
    """Those of `names` that a statement's `\\gset` may set."""
    prefix = "".join(statement.text.rpartition("\\gset")[2].split()[:1]).strip("'")
    body = statement.body.lower()
    names_columns = statement.command in ("SELECT", "WITH") and not _HIDDEN_COLUMNS.search(body)
    words = set(re.findall(r"\w+", body))
    return [
        name
        for name in names
        if name.startswith(prefix) and (not names_columns or name[len(prefix) :].lower() in words)
    ]


def ends_transaction(statement: Statement) -> bool:
    return (
        statement.is_transaction_control
        and statement.command in ("COMMIT", "END", "ROLLBACK", "ABORT", "PREPARE")
        and {"TO", "PREPARED"}.isdisjoint(outer_words(statement.body))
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
