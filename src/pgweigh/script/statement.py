"""The values that a script is made of."""

from __future__ import annotations

import bisect
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Literal, NamedTuple

from pgweigh.script.copydata import CopyData
from pgweigh.script.tokens import code_words


class Category(Enum):
    QUERY = auto()
    WORK = auto()
    HOUSEKEEPING = auto()
    SESSION = auto()
    """Changes the session or psql, and nothing else."""
    TRANSACTION = auto()
    OTHER = auto()
    """Never a row: PREPARE, SET LOCAL, `\\echo`."""


class Change(NamedTuple):
    """A setting given a value. The value is None where it is not a literal."""

    name: str
    value: str | None
    scope: Literal["session", "transaction", "stored"]


@dataclass(frozen=True, slots=True)
class Statement:
    """What psql is sent at once. After it, psql has nothing open or buffered."""

    kind: Literal["sql", "meta"]
    text: str
    """With its terminator, without a final newline."""
    path: Path
    line: int
    command: str
    """The first keyword in upper case, or the meta-command's full name without its backslash."""
    category: Category
    template: str
    """The body or meta-command as written, before `${name}` was replaced."""
    argument: str = ""
    """What follows a meta-command's name."""
    body: str = ""
    """The SQL without its terminator."""
    terminator: str = ""
    """`;`, or the name of the meta-command that sends it: g, gset, gexec, watch ..."""
    data: CopyData | None = None
    """To be sent after `text` and a newline."""
    changes: tuple[Change, ...] = ()
    settings_reset: tuple[str, ...] = ()
    """Lower-case names; `*` stands for all."""
    explain_from: int | None = None
    """Where in `body` the part begins that EXPLAIN accepts."""
    standard_strings: bool = True

    @property
    def where(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def is_drop(self) -> bool:
        return self.command == "DROP"

    @property
    def is_session_state(self) -> bool:
        """Whether it only sets up the session, and so can be replayed after a restart."""
        return self.category is Category.SESSION

    @property
    def is_transaction_control(self) -> bool:
        return self.category is Category.TRANSACTION

    @property
    def is_query(self) -> bool:
        return self.category is Category.QUERY

    @property
    def does_work(self) -> bool:
        """Whether it may read or change the database, and not only the session."""
        return self.category in (Category.QUERY, Category.WORK, Category.HOUSEKEEPING)

    @property
    def settings_changed(self) -> tuple[str, ...]:
        return tuple(change.name for change in self.changes)

    @property
    def stores_setting(self) -> bool:
        """As ALTER SYSTEM, ALTER DATABASE and ALTER ROLE do."""
        return any(change.scope == "stored" for change in self.changes)

    @property
    def is_explainable(self) -> bool:
        """Whether EXPLAIN can be put before `explained_body`."""
        return self.explain_from is not None

    @property
    def explained_body(self) -> str:
        """The statement inside an EXPLAIN; for any other, its body."""
        return self.body[self.explain_from or 0 :]


@dataclass(frozen=True, slots=True)
class Mark:
    """A `-- pgweigh:` comment."""

    verb: Literal["step", "end", "snapshot"]
    where: str
    name: str = ""
    repeat: int | None = None


@dataclass(frozen=True, slots=True)
class Step:
    name: str
    span: range
    repeat: int | None


@dataclass(frozen=True)
class Script:
    path: Path
    statements: tuple[Statement, ...]
    notes: tuple[str, ...] = ()
    snapshot_at: int | None = None
    """The index of the first statement after `-- pgweigh: snapshot`."""
    files: tuple[Path, ...] = ()
    """The script, all that it includes, and the files that its `\\copy` commands read."""
    steps: tuple[Step, ...] = ()
    parts: tuple[range, ...] = ()
    """In a query set, each file's statements. Those before `snapshot_at` serve all the others."""

    def mentions(self, *names: str) -> bool:
        """Whether one of these lower-case names is in its code, and not in data or comments."""
        suspects = (s for s in self.statements if any(name in s.body.lower() for name in names))
        return any(set(names) & set(code_words(s.body, s.standard_strings)) for s in suspects)

    def part_at(self, index: int) -> range:
        place = bisect.bisect(self.parts, index, key=lambda part: part.stop)
        return self.parts[place] if place < len(self.parts) else range(len(self.statements))
