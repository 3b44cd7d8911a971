"""Cases that are counted together in one session, and each of them on its own; pure."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from pgweigh.builds.cache import digest
from pgweigh.cases.statements import is_query, setting_of, words
from pgweigh.model import Case
from pgweigh.script import Statement

RECONNECT = "\\connect"


class Part(NamedTuple):
    sql: str
    title: str = ""
    """Empty for a part that is only set-up."""


@dataclass(frozen=True)
class Batch:
    origin: str
    parts: tuple[Part, ...]
    settings: dict[str, str] = field(default_factory=dict)
    common: tuple[str, ...] = ()
    """A set-up that many batches share, and that each build therefore runs only once."""
    builds_on_itself: bool = False
    """As in a test, a case may need all before it, and not only the set-up."""
    kind: Literal["suite", "derived", "user"] = "derived"
    answers_may_change: bool = False
    """The patch itself changes what this test expects."""

    @functools.cached_property
    def key(self) -> str:
        return digest(self.parts, self.settings, _digest_once(self.common))[:24]

    @property
    def size(self) -> int:
        return sum(bool(part.title) for part in self.parts)

    @property
    def is_derived(self) -> bool:
        return self.kind != "suite"

    @property
    def is_users(self) -> bool:
        return self.kind == "user"

    def up_to(self, index: int) -> Batch:
        return replace(self, parts=self.parts[: index + 1])

    def case(self, index: int, failed: Collection[int] = ()) -> Case:
        earlier = (
            part.sql
            for number, part in enumerate(self.parts[:index])
            if number not in failed and (self.builds_on_itself or not part.title)
        )
        setup = (
            _lasting([*self.common, RECONNECT, *earlier])
            if self.builds_on_itself
            else tuple(earlier)
        )
        return Case(
            self.origin, self.parts[index].title, setup, self.parts[index].sql, self.settings
        )


_digest_once = functools.cache(digest)


def as_written(statement: Statement) -> str:
    data = b"".join(statement.data.chunks()) if statement.data else b""
    return f"{statement.text}\n{data.decode(errors='surrogateescape')}".strip()


def _lasting(statements: Iterable[str]) -> tuple[str, ...]:
    """Those whose effect is still there at the end."""
    kept: list[str] = []
    marks: dict[str, int] = {}
    for statement in statements:
        verb, *rest = [word for word in words(statement)[:6] if word != ";"] or [""]
        if statement == RECONNECT:
            kept, marks = [each for each in kept if not setting_of(each)], {}
        elif verb in ("rollback", "abort") and "to" in rest:
            del kept[marks.get(rest[-1], len(kept) - 1) + 1 :]
        elif verb in ("rollback", "abort"):
            del kept[marks.pop("", len(kept)) :]
        elif verb in ("commit", "end"):
            start = marks.pop("", len(kept))
            kept[start:] = [each for each in kept[start + 1 :] if not _ends_with_transaction(each)]
        elif (name := setting_of(statement)) and "" not in marks:
            kept = [each for each in kept if setting_of(each) != name or name == "role"]
            kept += [statement] * (verb == "set" or name in ("role", "all"))
        elif not is_query(statement):
            if verb in ("begin", "start", "savepoint"):
                marks.setdefault("" if verb != "savepoint" else rest[0], len(kept))
            kept.append(statement)
    return tuple(kept)


def _ends_with_transaction(statement: str) -> bool:
    verb, second = (*words(statement), "", "")[:2]
    return verb in ("savepoint", "release", "declare", "fetch", "lock") or second == "local"
