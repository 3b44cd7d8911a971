"""Which statements repeat one another, and what tells apart those that only look alike."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from pgweigh.script.classify import classify
from pgweigh.script.limits import MAX_ROWS
from pgweigh.script.session import ends_transaction, gset_targets
from pgweigh.script.statement import Category, Statement
from pgweigh.script.tokens import fold
from pgweigh.script.variables import psql_variables

_FEELS_DATA = ("SELECT", "WITH", "TABLE", "VALUES", "EXPLAIN", "EXECUTE", "COMMIT", "END")
_CHANGES_SCHEMA = ("CREATE", "ALTER")
_PHRASES = ("\\c", "after")


@dataclass
class Group:
    text: str
    circumstances: dict[str, str]
    """The settings and variables in force."""
    indexes: list[int] = field(default_factory=list)
    tag: str = ""


class _Circumstances:
    def __init__(self, variables: set[str]) -> None:
        self._of_interest = variables
        self.settings: dict[str, str] = {}
        self.local: dict[str, str] = {}
        self.variables: dict[str, tuple[int, str]] = {}
        """Where each was last set, and to what."""
        self.changed_at = -1

    def follow(self, index: int, statement: Statement) -> None:
        if statement.command in ("set", "unset", "getenv"):
            name, _, value = " ".join(statement.template.split()[1:]).partition(" ")
            if self.variables.get(name, (0, None))[1] != value or re.search("[:`]", value):
                self.variables[name] = index, value
        elif statement.terminator == "gset":
            for name in gset_targets(statement, self._of_interest):
                self.variables[name] = index, f"line {statement.line}"
        if statement.command == "connect":
            self.settings = {"\\c": statement.template.partition(" ")[2]}
            self.changed_at = index
        elif self.local and ends_transaction(statement):
            self.local, self.changed_at = {}, index
        for name in statement.settings_reset:
            self.changed_at = index
            for known in (self.settings, self.local):
                known.clear() if name == "*" else known.pop(name, None)
        if statement.changes:
            self._change(index, statement)

    def _change(self, index: int, statement: Statement) -> None:
        # Labels show values as written, so that they are the same at every point of a sweep.
        written = classify(statement.template, statement.standard_strings).changes
        if [change.name for change in written] != list(statement.settings_changed):
            written = tuple(c._replace(value=f"line {statement.line}") for c in statement.changes)
        for name, value, scope in written:
            self.local.pop(name, None)
            known = self.local if scope == "transaction" else self.settings
            known[name] = f"line {statement.line}" if value is None else value
        if not statement.is_query:  # A query that sets something itself still repeats itself.
            self.changed_at = index


class _Changes:
    """Statements that may make a repeat do other work than the one before it."""

    def __init__(self) -> None:
        self._made: list[Statement] = []
        self._lead_ins: dict[object, slice] = {}
        """By repeated statement, the part of `_made` that came just before its last execution."""

    def add(self, statement: Statement) -> None:
        self._made.append(statement)

    def news_for(self, repeated: object) -> Statement | None:
        """The first change since its last execution, less those that led up to that one too."""
        before = self._lead_ins.get(repeated)
        since = self._lead_ins[repeated] = slice(before.stop if before else 0, len(self._made))
        if before is None or since.start == since.stop:
            return None
        usual = {statement.body or statement.text for statement in self._made[before]}
        return next((s for s in self._made[since] if (s.body or s.text) not in usual), None)


def group_repeats(
    statements: Sequence[Statement], ran: Sequence[int], chosen: set[int]
) -> list[Group]:
    """Repeats of one text form a group, unless a setting, a variable or the database changed."""
    state = _Circumstances({n for i in chosen for n in psql_variables(statements[i].text)})
    groups: dict[object, Group] = {}
    of_schema, of_data = _Changes(), _Changes()
    parted_by: dict[object, Statement] = {}
    for index in ran:
        statement = statements[index]
        if index in chosen:
            text = _text(statement, statement.template)
            sent = statement.body or statement.text
            used = {n: state.variables[n] for n in psql_variables(sent) if n in state.variables}
            sent = text if statement.template == sent else _text(statement, sent)
            twin = text, sent, statement.data, state.changed_at, tuple(used.values())
            # A statement that writes is often repeated with some clearing up between.
            writes = statement.command not in _FEELS_DATA
            changes = of_schema if writes else of_data
            follows = len(groups) <= 2 * MAX_ROWS and statement.command not in _CHANGES_SCHEMA
            if follows and (news := changes.news_for(twin)):
                parted_by[twin] = news
            key = twin, id(parted_by.get(twin))
            if key not in groups:
                shown = {f":{name}": value for name, (_, value) in used.items()}
                if cause := parted_by.get(twin):
                    words = " ".join(cause.template.split()[:2])
                    shown["after"] = f"{words}, line {cause.line}"
                few = len(groups) <= 20 * MAX_ROWS  # Past that, the script is refused anyway.
                groups[key] = Group(text, state.settings | state.local | shown if few else {})
            groups[key].indexes.append(index)
        state.follow(index, statement)
        if statement.category in (Category.WORK, Category.HOUSEKEEPING):
            if statement.command != "SHOW":
                of_data.add(statement)
            if statement.command in _CHANGES_SCHEMA:
                of_schema.add(statement)
    _tag_twins(list(groups.values()))
    return list(groups.values())


def _text(statement: Statement, text: str) -> str:
    if statement.kind == "meta":
        return text
    folded = fold(text, statement.standard_strings)
    shows_sender = statement.terminator in ("gexec", "watch")
    return f"{folded} \\{statement.terminator}" if shows_sender else folded


def _tag_twins(groups: list[Group]) -> None:
    by_text = defaultdict(list)
    for group in groups:
        by_text[group.text].append(group)
    for twins in by_text.values():
        if len(twins) < 2:
            continue
        shared = set.intersection(*(set(twin.circumstances.items()) for twin in twins))
        before: dict[str, str] = {}
        for twin in twins:
            own = [item for item in twin.circumstances.items() if item not in shared]
            # The latest change comes first, since a long tag is cut at its end.
            own.sort(key=lambda item: before.get(item[0]) == item[1])
            twin.tag = ", ".join(
                f"{name} {value}".strip() if name in _PHRASES else f"{name.lstrip(':')}={value}"
                for name, value in own
            )
            before = twin.circumstances
