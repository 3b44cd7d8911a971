"""What a statement is about, going by its words; pure."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Sequence

from pgweigh.script.tokens import solid_tokens, unquote

_KINDS = {"table", "view", "function", "procedure", "type", "domain", "sequence", "aggregate"}
_KINDS |= {"role", "user", "collation", "dictionary", "configuration", "server", "wrapper"}
_KINDS |= {"class", "family", "method"}
_ON_A_TABLE = {"index", "trigger", "policy", "rule", "statistics"}
_CHANGE_ROWS = {"insert", "update", "delete", "merge"}
_TAKE_A_TABLE = {*_CHANGE_ROWS, "copy", "truncate", "vacuum", "analyze", "cluster", "refresh"}
_BEFORE_THE_NAME = {"if", "not", "exists", "only", "into", "from", "table", "concurrently"}
_BEFORE_THE_NAME |= {"analyze", "freeze", "full", "materialized", "view", ";"}
_BEFORE_A_PARENT = {"of", "partition", "references", "inherit", "inherits"}
_SHAPE_THE_SESSION = {"set", "reset", "begin", "start", "savepoint", "release", "load"}
_BOUND_TO_THE_SESSION = {*_SHAPE_THE_SESSION, "prepare", "declare", "listen", "temp", "temporary"}
_USE_THE_SESSION = {"select", "perform", "prepare", "cursor", "listen", "temp", "temporary"}
_MOST_CHARACTERS = 20_000


@functools.lru_cache(20_000)
def words(statement: str) -> tuple[str, ...]:
    """Its tokens in lower case, without the data of a COPY."""
    found = []
    for token in solid_tokens(statement[:_MOST_CHARACTERS]):
        found.append(unquote(token.text).lower() if token.text[0] == '"' else token.text.lower())
        if token.text == ";" and found[0] == "copy":
            break
    return tuple(found)


@functools.lru_cache(20_000)
def names_in(statement: str) -> frozenset[str]:
    """Also those in strings and in the bodies of functions."""
    text = " ".join(words(statement)) if words(statement)[:1] == ("copy",) else statement.lower()
    return frozenset(re.findall(r"\w+", text))


def is_query(statement: str) -> bool:
    """Whether it only reads, unless a function that it calls writes."""
    own = words(statement)
    if statement.startswith("\\"):
        return statement.startswith(("\\d", "\\s", "\\z")) and not statement.startswith("\\set")
    writes = not {*_CHANGE_ROWS, "into"}.isdisjoint(own) and (
        own[0] != "explain" or "analyze" in own
    )
    reads = own[:1] in [
        (verb,) for verb in ("select", "values", "table", "with", "show", "explain", "(")
    ]
    return reads and not writes and own.count(";") == 1 and own[-1] == ";"


def setting_of(statement: str) -> str | None:
    """The one that it sets or resets."""
    verb, *rest = words(statement)[:4] or ("",)
    names = [word for word in rest if word not in ("session", "local")]
    if verb not in ("set", "reset") or not names:
        return None
    return {"authorization": "role", "time": "timezone"}.get(names[0], names[0])


def needs_its_session(statement: str) -> bool:
    """Whether a restart of the server would lose its effect."""
    start = words(statement)[:4]
    temporary = start[:1] == ("create",) and not _BOUND_TO_THE_SESSION.isdisjoint(start)
    fills_caches = start[:1] == ("do",) and not _USE_THE_SESSION.isdisjoint(names_in(statement))
    is_bound = not start or start[0] in _BOUND_TO_THE_SESSION
    return is_bound or temporary or fills_caches or "\\g" in statement


def is_in_transaction(setup: Sequence[str]) -> bool:
    ends = {"begin": True, "start": True, "commit": False, "end": False, "abort": False}
    verbs = (words(statement)[:2] for statement in reversed(setup))
    states = (False if v == ("rollback", ";") else ends.get(v[0]) for v in verbs if v)
    return next((state for state in states if state is not None), False)


@functools.lru_cache(20_000)
def subjects(statement: str) -> tuple[str, ...]:
    """The objects that it makes or fills, the main one first. Empty if that is not plain to see."""
    if found := re.match(r"\\set (\w+)", statement):
        return (found[1].lower(),)
    verb, *rest = words(statement) or ("",)
    if verb in ("create", "alter", "drop"):
        at = next((n for n, word in enumerate(rest[:5]) if word in _KINDS | _ON_A_TABLE), None)
        if at is None:
            return ()
        names = [_name(rest[at + 1 :])]
        hosts = {"on", "to", "from"} if rest[at] in _ON_A_TABLE else set()
        for n, word in enumerate(rest):
            if word in hosts | _BEFORE_A_PARENT or (verb == "drop" and word == ","):
                names.append(_name([each for each in rest[n + 1 : n + 5] if each != "("]))
        return tuple(name for name in names if name and name not in ("on", "of", "by"))
    if verb in _TAKE_A_TABLE | {"prepare", "declare"}:
        if rest[:1] == ["("] and ")" in rest:
            del rest[: rest.index(")") + 1]
        return tuple(filter(None, [_name(rest)]))
    return (_name(rest[rest.index("into") :]),) if verb == "select" and "into" in rest else ()


def _name(following: Sequence[str]) -> str:
    name, dot, qualified = (
        *itertools.dropwhile(_BEFORE_THE_NAME.__contains__, following),
        *[""] * 3,
    )[:3]
    return qualified if dot == "." else name


def needed_setup(setup: Sequence[str], sql: str) -> tuple[str, ...]:
    """A guess, which a count must confirm."""
    mentioned, kept = set(names_in(sql)), set[int]()

    def is_needed(statement: str) -> bool:
        if about := subjects(statement):
            return not mentioned.isdisjoint(about)
        verb, kind = (*words(statement), "", "")[:2]
        whole = verb in ("vacuum", "analyze") or kind in ("extension", "schema")
        return whole or verb in _SHAPE_THE_SESSION or "\\gset" in statement

    while more := [n for n, each in enumerate(setup) if n not in kept and is_needed(each)]:
        kept.update(more)
        # VACUUM and DROP list tables that nothing else needs.
        makers = (setup[n] for n in more if words(setup[n])[:1] not in [("vacuum",), ("drop",)])
        mentioned.update(*map(names_in, makers))
    return tuple(setup[n] for n in sorted(kept))
