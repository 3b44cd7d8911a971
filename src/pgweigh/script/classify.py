"""What an SQL statement does, as far as its text tells."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from pgweigh.script.statement import Category, Change
from pgweigh.script.tokens import Token, solid_tokens, tokens, unquote

_CATEGORIES = {
    word: category
    for category, words in (
        (Category.QUERY, "SELECT WITH VALUES TABLE EXPLAIN EXECUTE DO CALL"),
        (Category.HOUSEKEEPING, "DROP TRUNCATE ALTER CREATE"),
        (Category.SESSION, "SET RESET DISCARD LOAD"),
        (Category.TRANSACTION, "BEGIN START COMMIT END ROLLBACK ABORT SAVEPOINT RELEASE"),
        (Category.OTHER, "PREPARE DEALLOCATE"),
    )
    for word in words.split()
}
_EXPLAINABLE = {"SELECT", "WITH", "VALUES", "TABLE", "EXECUTE"}
_EXPLAINABLE |= {"INSERT", "UPDATE", "DELETE", "MERGE"}
_TABLE_MODIFIERS = {"GLOBAL", "LOCAL", "TEMP", "TEMPORARY", "UNLOGGED", "UNIQUE"}
_SPECIAL_SETTINGS = {
    ("TIME", "ZONE"): "timezone",
    ("SCHEMA",): "search_path",
    ("NAMES",): "client_encoding",
    ("XML", "OPTION"): "xmloption",
    ("SESSION", "AUTHORIZATION"): "session_authorization",
}
_FIRST_WORD = re.compile(r"[A-Za-z]++(?=[\s(]|$)")
_SET_CONFIG = re.compile("set_config", re.IGNORECASE)

Scope = Literal["session", "transaction", "stored"]


class Traits(NamedTuple):
    command: str
    category: Category
    changes: tuple[Change, ...] = ()
    resets: tuple[str, ...] = ()
    explain_from: int | None = None


def classify(body: str, standard_strings: bool = True) -> Traits:
    if "\\;" not in body:
        return _classify_one(body, standard_strings)
    parts = [_classify_one(part, standard_strings) for part in _parts(body, standard_strings)]
    if len(parts) == 1:
        return parts[0]
    parts = [part for part in parts if part.command] or parts
    weightiest = min(parts, key=lambda part: (part.category is not Category.WORK, part[1].value))
    return Traits(
        parts[0].command,
        weightiest.category,
        tuple(change for part in parts for change in part.changes),
        tuple(name for part in parts for name in part.resets),
    )


def outer_words(body: str, standard_strings: bool = True) -> Iterator[str]:
    """The keywords and names outside parentheses, in upper case."""
    depth = 0
    for token in solid_tokens(body, standard_strings):
        depth += (token.text == "(") - (token.text == ")")
        if not depth and token.kind == "word":
            yield token.text.upper()


def _parts(body: str, standard_strings: bool) -> Iterator[str]:
    start = 0
    for token in tokens(body, standard_strings):
        if token.text == "\\;":
            yield body[start : token.start]
            start = token.start + 2
    yield body[start:]


def _command(body: str, standard_strings: bool) -> str:
    if match := _FIRST_WORD.match(body):
        return match[0].upper()
    first = next((t for t in solid_tokens(body, standard_strings) if t.text != "("), None)
    return first.text.upper() if first and first.kind == "word" else ""


def _classify_one(body: str, standard_strings: bool) -> Traits:
    command = _command(body, standard_strings)
    category = _CATEGORIES.get(command, Category.WORK)
    if command in ("SET", "RESET", "DISCARD", "ALTER"):
        return _setting(command, list(islice(solid_tokens(body, standard_strings), 40)))
    if command == "CREATE":
        return _creation(outer_words(body, standard_strings))
    if command == "EXPLAIN":
        return Traits(command, category, explain_from=_explained(body, standard_strings))
    if command == "PREPARE":
        words = list(islice(outer_words(body, standard_strings), 3))
        if words[1:] == ["TRANSACTION"]:
            category = Category.TRANSACTION
    changes: tuple[Change, ...] = ()
    if category is Category.QUERY and _SET_CONFIG.search(body):
        changes, nothing_else = _set_config_calls(list(solid_tokens(body, standard_strings)))
        if nothing_else:
            lasting = any(change.scope == "session" for change in changes)
            return Traits(command, Category.SESSION if lasting else Category.OTHER, changes)
    return Traits(command, category, changes, (), 0 if command in _EXPLAINABLE else None)


def _creation(words: Iterator[str]) -> Traits:
    what = next((word for word in islice(words, 1, None) if word not in _TABLE_MODIFIERS), "")
    if what == "INDEX":
        return Traits("CREATE", Category.WORK)
    if what in ("TABLE", "MATERIALIZED") and "AS" in words:
        return Traits("CREATE", Category.WORK, explain_from=0)
    return Traits("CREATE", Category.HOUSEKEEPING)


def _explained(body: str, standard_strings: bool) -> int | None:
    rest = solid_tokens(body, standard_strings)
    next(rest)
    token = next(rest, None)
    if token and token.text == "(" and _command(body[token.start :], True) not in _EXPLAINABLE:
        next((t for t in rest if t.text == ")"), None)
        token = next(rest, None)
    while token and token.text.upper() in ("ANALYZE", "ANALYSE", "VERBOSE"):
        token = next(rest, None)
    if token and _command(body[token.start :], True) in {*_EXPLAINABLE, "CREATE", "DECLARE"}:
        return token.start
    return None


def _setting(command: str, found: list[Token]) -> Traits:
    words = [token.text.upper() for token in found]
    category = _CATEGORIES[command]
    scope: Scope = "session"
    if command == "DISCARD":
        return Traits(command, category, resets=("*",) if words[1:] == ["ALL"] else ())
    at = 0
    if command == "ALTER":
        at = next((i for i, word in enumerate(words) if word in ("SET", "RESET")), 0)
        stores = at and words[1] in ("SYSTEM", "DATABASE", "ROLE", "USER")
        if not stores or words[at + 1 : at + 2] == ["TABLESPACE"] or "MAPPING" in words[:3]:
            return Traits(command, category)
        scope = "stored"
    resets = words[at] == "RESET"
    at += 1
    if words[at : at + 1] == ["LOCAL"]:
        at, scope, category = at + 1, "transaction", Category.OTHER
    elif words[at : at + 1] == ["SESSION"] and words[at + 1 : at + 2] != ["AUTHORIZATION"]:
        at += 1
    if at >= len(words) or words[at] == "CHARACTERISTICS":
        return Traits(command, category)
    if words[at] in ("TRANSACTION", "CONSTRAINTS"):
        return Traits(command, Category.TRANSACTION)
    name, at = _setting_name(found, words, at)
    at += words[at : at + 1] in (["TO"], ["="])
    if resets or words[at:] == ["DEFAULT"]:
        if scope == "stored":
            return Traits(command, category)
        return Traits(command, category, resets=("*" if name == "all" else name,))
    value = "".join(unquote(token.text) for token in found[at:])
    return Traits(command, category, (Change(name, value, scope),))


def _setting_name(found: list[Token], words: list[str], at: int) -> tuple[str, int]:
    for phrase, name in _SPECIAL_SETTINGS.items():
        end = at + len(phrase)
        if tuple(words[at:end]) == phrase and words[end : end + 1] != ["."]:
            return name, end
    end = at + 1
    while words[end : end + 1] == ["."]:
        end += 2
    return "".join(unquote(token.text) for token in found[at:end]).lower(), end


def _set_config_calls(found: list[Token]) -> tuple[tuple[Change, ...], bool]:
    """The calls with a literal name, and whether the statement does nothing else."""
    texts = [token.text.lower() for token in found]
    changes = []
    for at, text in enumerate(texts):
        call = texts[at + 1 : at + 7]
        if text == "set_config" and len(call) == 6 and call[0] == "(" and call[1][0] == "'":
            literal = call[3][0] == "'" and call[4] == ","
            value = unquote(found[at + 4].text) if literal else None
            local = literal and unquote(call[5]) in ("true", "t", "on")
            changes.append(Change(unquote(call[1]), value, "transaction" if local else "session"))
    depth, outer = 0, set()
    for text in texts:
        depth += (text == "(") - (text == ")")
        if not depth:
            outer.add(text)
    return tuple(changes), bool(changes) and outer <= _ONLY_SET_CONFIG


_ONLY_SET_CONFIG = {"select", "pg_catalog", ".", "set_config", ")", ","}
